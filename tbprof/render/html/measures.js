// What the figures of functions and stacks measure, and how to spell them.

import { byteSize, count, duration } from "./format.js";

const UNITS = {
  nanoseconds: { noun: "time", spell: duration },
  bytes: { noun: "bytes", spell: byteSize },
};

/** `short` goes on a button or above a column, and `noun` after "own" or "total". */
export function readMeasure({ name, unit, title }) {
  const { noun, spell } = UNITS[unit] ?? { noun: title, spell: count };
  return { name, title, short: name.replace(`_${unit}`, ""), noun, spell, isTime: noun === "time" };
}
