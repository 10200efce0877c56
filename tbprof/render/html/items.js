// The items on the timeline's tracks, and the units of work among them.

import { byteSize, count, duration, moment } from "./format.js";
import { linkTo } from "./state.js";

export const [START, DURATION, LANE, NAME, VALUE] = [0, 1, 2, 3, 4];
const [STATUS, SIZE, FLAGS, SPLIT] = [4, 5, 6, 7];
const FLAG_NAMES = ["failed", "unfinished", "interrupted", "long-lived"];

// A unit that is less than this much slower than usual has nothing to explain.
export const NOTABLY_SLOWER = 1.5;

export const hasFailed = (item) => (item[FLAGS] & 1) === 1;

export const unitNoun = (kind) => (kind === "http" ? "request" : kind);

/** The parts of a unit's latency, which add up to it, or null where the mode cannot tell. */
export function splitOf(item) {
  if (item.length <= SPLIT) return null;
  const [work, wait, cost, gil, gc] = item.slice(SPLIT);
  const other = Math.max(wait - gil, 0);
  if (gc <= work) return { work: work - gc, wait: other, gil, gc, cost };
  // A collection is timed by the wall. On a busy machine it waits for a core, in the same measure as the rest.
  const share = Math.min(gc / (work + other), 1);
  return { work: work * (1 - share), wait: other * (1 - share), gil, gc: (work + other) * share, cost };
}

/** Each route's units, the slowest first. */
export function unitsByRoute({ tracks, names }) {
  const units = tracks.filter((track) => track.kind === "request").flatMap((track) => track.items);
  const byRoute = new Map();
  for (const item of units.sort((a, b) => b[DURATION] - a[DURATION])) {
    if (!byRoute.has(names[item[NAME]])) byRoute.set(names[item[NAME]], []);
    byRoute.get(names[item[NAME]]).push(item);
  }
  return byRoute;
}

/** The range of the timeline in which to look at an item. */
export const around = ([start, length]) => ({ from: start - length, to: start + 2 * length });

/** A unit goes by its start. */
export const linkToUnit = (item) => linkTo({ view: "timeline", unit: item[START], from: null, to: null });

/** How a unit ended, as pairs of a name and a value. */
export function outcomeOf(item, kind) {
  const flags = FLAG_NAMES.filter((_, bit) => item[FLAGS] & (1 << bit));
  if (kind !== "http") return flags.length ? [["status", flags.join(", ")]] : [];
  return [
    ["status", [item[STATUS] || "none", ...flags].join(", ")],
    ["size", byteSize(item[SIZE])],
  ];
}

export function itemFacts(track, item, { kinds }) {
  const at = ["at", moment(item[START], 1e6)];
  if (track.kind === "rate") return [at, ["begun", count(item[VALUE])]];
  if (track.kind === "counter") return [at, ["value", count(item[VALUE])]];
  if (track.kind === "memory") return [at, ["resident", byteSize(item[VALUE])]];
  if (track.kind === "marker") return [at];
  const facts = [at, ["took", duration(item[DURATION])]];
  if (track.kind === "gc") facts.push(["objects freed", count(item[VALUE])]);
  if (track.kind === "request") facts.push(...outcomeOf(item, kinds[item[NAME]]));
  return facts;
}
