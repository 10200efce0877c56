// The report's flame graph: coloured by where code comes from, by the chosen measure.

import { action, byId, fill, make } from "./dom.js";
import { drawFlame } from "./flame.js";
import { count, hashOf, percent } from "./format.js";
import { isRough, matchedTotal, sumUp } from "./frames.js";
import { toFunction } from "./links.js";
import { bindCheckbox, change, setting } from "./state.js";
import { chosenRange } from "./timeline.js";

const LEGEND = { program: "the program", package: "other packages", standard: "standard library", builtin: "built-in" };
const PARTS_OF_WALL = { gil: "waiting for the GIL", gc: "in the collector" };

function rootOf({ tree, scope }) {
  return tree.frames.findIndex((frame) => frame.key === `${scope.kind} ${scope.name}`);
}

/** The slices of the run that the timeline's zoom touches, as one range. Null if the graph covers the whole run. */
export function flameRange({ flame, timeline }) {
  const range = chosenRange(timeline);
  if (!range || !flame.slices.length) return null;
  const slices = flame.slices.filter(({ start, end }) => start < range.to && end > range.from);
  if (slices.length === flame.slices.length) return null;
  if (!slices.length) return { ...range, slices };
  const [starts, ends] = [slices.map(({ start }) => start), slices.map(({ end }) => end)];
  return { from: Math.min(...starts), to: Math.max(...ends), slices };
}

/** The page's data, with the flame graph's own times in that range. Slices have no call counts. */
function inRange(data) {
  const range = flameRange(data);
  if (!range) return data;
  const own = {};
  for (const name of ["wall", "cpu", "busy"].filter((measure) => data.flame.own[measure])) {
    own[name] = new Float64Array(data.flame.parents.length);
    for (const slice of range.slices)
      slice.nodes.forEach((node, place) => (own[name][node] += 1000 * slice.own[name][place]));
  }
  return { ...data, flame: { ...data.flame, own } };
}

const ownAmounts = ({ flame }, { name }) =>
  (name === "wall" && setting("idle") !== "1" && flame.own.busy) || flame.own[name];

/** The amount in all of a function's frames under the filter, with recursion counted once. */
export function totalUnder(page, frame) {
  const { tree, data, measure } = page;
  const [root, own] = [rootOf(page), data.flame.own[measure.name]];
  return root < 0 || !own ? 0 : matchedTotal({ tree, totals: sumUp(tree, own) }, root, (other) => other === frame);
}

export function whyNoFlame(page) {
  if (rootOf(page) >= 0 && ownAmounts(page.data, page.measure)) return null;
  if (page.tree.frames.length) return `No ${page.measure.title} was measured under this filter.`;
  if (page.data.live)
    return "No stacks yet. `tbprof both` and `sample` save them as they go, and the other modes at the end.";
  return "This recording has no stacks. `tbprof wall`, `cpu`, `both` and `sample` record them.";
}

export function drawFlameView(page) {
  const { tree, measure } = page;
  const data = inRange(page.data);
  const { spell } = measure;
  byId("flame-idle-field").hidden = !(measure.name === "wall" && data.flame.own.busy);
  bindCheckbox(byId("flame-idle"), "idle");
  const totals = sumUp(tree, ownAmounts(data, measure));
  const others = page.measures
    .filter((other) => other !== measure && ownAmounts(data, other))
    .map((other) => [other, sumUp(tree, ownAmounts(data, other))]);
  const parts = Object.entries(measure.name === "wall" ? PARTS_OF_WALL : {})
    .filter(([name]) => data.flame.own[name])
    .map(([name, title]) => [title, sumUp(tree, data.flame.own[name])]);
  const root = rootOf(page);

  function facts(node) {
    const isFunction = !["heading", "pruned"].includes(tree.frames[node].origin);
    const about = isRough(data.flame, tree.frames[node]) ? "≈ " : "";
    return [
      ["total", `${about}${spell(totals[node])} (${percent(totals[node] / totals[root])})`],
      isFunction && ["own", about + spell(ownAmounts(data, measure)[node])],
      ...others.map(([other, amounts]) => [`total ${other.short}`, other.spell(amounts[node])]),
      ...parts.map(([title, amounts]) => amounts[node] > totals[node] / 100 && [title, spell(amounts[node])]),
      isFunction && data.flame.own.calls && ["calls", count(data.flame.own.calls[node])],
      data.sampleInterval && ["samples", count(Math.round(totals[node] / data.sampleInterval))],
    ].filter(Boolean);
  }

  function paint(node, element) {
    const frame = tree.frames[node];
    element.style.setProperty("--shade", (hashOf(frame.file || frame.key) % 100) / 100);
  }

  function actions(node) {
    const frame = tree.frames[node];
    const open = () => change(toFunction(page, page.functions.indexOf(frame), page.scope, measure.name));
    return Object.hasOwn(LEGEND, frame.origin) && action("open", open, make("span.link", "Callers and callees"));
  }

  fill(
    byId("flame-legend"),
    Object.entries(LEGEND).map(([origin, title]) => make("span", make(`i.${origin}`), title)),
  );
  drawFlame({ tree, totals, root, spell, estimate: data.flame.estimate, paint, facts, actions });
}
