// The table of functions, and the tree of stacks that refers to it.

import { hashOf } from "./format.js";

const ORIGINS = ["program", "package", "standard", "builtin", "pruned"];

export function readFunctions({ files, rows }) {
  return rows.map(([name, fileNumber, line, origin]) => {
    const file = files[fileNumber];
    const place = file && `${file}:${line}`;
    const key = place ? `${place}(${name})` : name;
    // Every module's body has the same name.
    const title = name === "<module>" ? `<module> ${file}` : name;
    return { name, title, file, line, place, key, origin: ORIGINS[origin], text: key.toLowerCase() };
  });
}

/** A node's id comes from the names on its stack, so it stays the same while a live run grows. */
export function readTree({ parents, frames: numbers, headings }, functions) {
  const titled = headings.map((entry) => ({
    ...entry,
    place: "",
    key: `${entry.kind} ${entry.name}`,
    origin: "heading",
    text: entry.kind === "route" ? entry.title.toLowerCase() : "",
  }));
  const frames = numbers.map((number) => (number < 0 ? titled[~number] : functions[number]));
  const children = parents.map(() => []);
  const ids = [];
  parents.forEach((parent, node) => {
    children[parent]?.push(node);
    ids.push(hashOf(frames[node].key, ids[parent]));
  });
  return { parents, frames, children, ids };
}

/** Whether a frame's figures are not exact. */
export const isRough = ({ sampled, estimate }, frame) => sampled || (estimate && frame.origin !== "heading");

export function sumUp({ parents }, own) {
  const totals = Float64Array.from(own);
  for (let node = parents.length - 1; node > 0; node--) totals[parents[node]] += totals[node];
  return totals;
}

/** The total of the frames from `top` down that match. A match below another match is already counted in it. */
export function matchedTotal({ tree, totals }, top, matches) {
  let total = 0;
  const pending = [top];
  while (pending.length) {
    const node = pending.pop();
    if (matches(tree.frames[node])) total += totals[node];
    else for (const child of tree.children[node]) pending.push(child);
  }
  return total;
}
