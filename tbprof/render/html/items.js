// The items on the timeline's tracks, and the units of work among them.

import { moment } from "./clock.js";
import { byteSize, count, duration } from "./format.js";

export const [START, DURATION, LANE, NAME, VALUE] = [0, 1, 2, 3, 4];
const [STATUS, SIZE, FLAGS, QUEUEING, SPLIT] = [4, 5, 6, 7, 8];
const FLAG_NAMES = ["failed", "unfinished", "interrupted", "long-lived"];

// A unit that is less than this much slower than usual has nothing to explain.
export const NOTABLY_SLOWER = 1.5;
// A shorter share of a latency in a queue is not worth a mention.
export const NOTABLE_WAIT = 0.05;

export const hasFailed = (item) => (item[FLAGS] & 1) === 1;

export const unitNoun = (kind) => (kind === "http" ? "request" : kind);

/** The queues that a unit waited in, the longest wait first, each as its name and that time. */
export function waitsOf(item, { queues }) {
  const [, ...figures] = item[QUEUEING] ?? [];
  const waits = [];
  for (let at = 0; at < figures.length; at += 2) waits.push([queues[figures[at]], figures[at + 1]]);
  return waits.filter(([, time]) => time > 0).sort((a, b) => b[1] - a[1]);
}

/** Null if the unit's arrival went unseen. */
export const queuedTime = (item) =>
  item[QUEUEING] && item[QUEUEING].reduce((sum, figure, at) => (at > 0 && at % 2 === 0 ? sum + figure : sum), 0);

/** How much of its bar is drawn as waiting. The delay also has the queueing that counts as the profiler's cost. */
export const waitingPart = (item) => (item[QUEUEING] ? Math.max(item[QUEUEING][0], queuedTime(item)) : 0);

/** The parts of a unit's latency, which add up to it, or null where the mode cannot tell. */
export function splitOf(item) {
  if (item.length <= SPLIT) return null;
  const [work, wait, cost, gil, gc] = item.slice(SPLIT);
  const queue = queuedTime(item);
  const other = Math.max(wait - gil - queue, 0);
  if (gc <= work) return { queue, work: work - gc, wait: other, gil, gc, cost };
  // A collection is timed by the wall clock. On a busy machine part of it is a wait for a core, so it comes off both.
  const share = Math.min(gc / (work + other), 1);
  return { queue, work: work * (1 - share), wait: other * (1 - share), gil, gc: (work + other) * share, cost };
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

/** How a unit ended, as pairs of a name and a value. */
export function outcomeOf(item, kind) {
  const flags = FLAG_NAMES.filter((_, bit) => item[FLAGS] & (1 << bit));
  if (kind !== "http") return flags.length ? [["status", flags.join(", ")]] : [];
  return [
    ["status", [item[STATUS] || "none", ...flags].join(", ")],
    ["size", byteSize(item[SIZE])],
  ];
}

export function itemFacts(track, item, { kinds, queues }) {
  const at = ["at", moment(item[START], 1e6)];
  if (track.kind === "rate") return [at, ["begun", count(item[VALUE])]];
  if (track.kind === "counter") return [at, ["value", count(item[VALUE])]];
  if (track.kind === "memory") return [at, ["resident", byteSize(item[VALUE])]];
  if (track.kind === "marker") return [at];
  if (track.kind === "hanging") return [at, ["so far", duration(item[DURATION])]];
  const facts = [at, ["took", duration(item[DURATION])]];
  if (track.kind === "gc") facts.push(["objects freed", count(item[VALUE])]);
  if (track.kind !== "request") return facts;
  const waits = waitsOf(item, { queues }).filter(([, time]) => time >= NOTABLE_WAIT * item[DURATION]);
  const queued = waits.map(([name, time]) => [`queued for ${name}`, duration(time)]);
  return [...facts, ...queued, ...outcomeOf(item, kinds[item[NAME]])];
}
