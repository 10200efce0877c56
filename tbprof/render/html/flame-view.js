// The report's flame graph: coloured by where code comes from, on the chosen clock.

import { action, byId, fill, make } from "./dom.js";
import { drawFlame } from "./flame.js";
import { count, duration, hashOf, percent } from "./format.js";
import { matchedTotal, sumUp } from "./frames.js";
import { bindCheckbox, change, setting } from "./state.js";

const LEGEND = { program: "the program", package: "other packages", standard: "standard library", builtin: "built-in" };

function rootOf({ tree, scope }) {
  return tree.frames.findIndex((frame) => frame.key === `${scope.kind} ${scope.name}`);
}

const ownTimes = ({ flame }, clock) =>
  (clock === "wall" && setting("idle") !== "1" && flame.own.busy) || flame.own[clock];

/** The time in all of a function's frames under the filter, with recursion counted once. */
export function totalUnder(page, frame) {
  const { tree, data, clock } = page;
  const root = rootOf(page);
  if (root < 0) return 0;
  return matchedTotal({ tree, totals: sumUp(tree, data.flame.own[clock]) }, root, (other) => other === frame);
}

export function whyNoFlame(page) {
  if (rootOf(page) >= 0) return null;
  if (page.tree.frames.length) return "No time was measured under this filter.";
  if (page.data.live) return "No stacks yet. `tbprof both` saves them as it goes, and the other modes at the end.";
  return "This recording has no stacks. `tbprof both` and `tbprof sample` record them.";
}

export function drawFlameView(page) {
  const { data, tree, clock } = page;
  byId("flame-idle-field").hidden = !(clock === "wall" && data.flame.own.busy);
  bindCheckbox(byId("flame-idle"), "idle");
  const totalsOn = Object.fromEntries(data.clocks.map((name) => [name, sumUp(tree, ownTimes(data, name))]));
  const totals = totalsOn[clock];
  const root = rootOf(page);

  function facts(node) {
    const isFunction = !["heading", "pruned"].includes(tree.frames[node].origin);
    const about = data.flame.estimate && tree.frames[node].origin !== "heading" ? "≈ " : "";
    const others = data.clocks.filter((name) => name !== clock);
    return [
      ["total", `${about}${duration(totals[node])} (${percent(totals[node] / totals[root])})`],
      isFunction && ["own", about + duration(ownTimes(data, clock)[node])],
      ...others.map((name) => [`total ${name}`, duration(totalsOn[name][node])]),
      isFunction && data.flame.own.calls && ["calls", count(data.flame.own.calls[node])],
      data.sampleInterval && ["samples", count(Math.round(totals[node] / data.sampleInterval))],
    ].filter(Boolean);
  }

  function paint(node, element) {
    const frame = tree.frames[node];
    element.style.setProperty("--shade", (hashOf(frame.file || frame.key) % 100) / 100);
  }

  function actions(node) {
    const { origin, key } = tree.frames[node];
    const open = () => change({ view: "functions", function: key });
    return Object.hasOwn(LEGEND, origin) && action("open", open, make("span.link", "Callers and callees"));
  }

  fill(
    byId("flame-legend"),
    Object.entries(LEGEND).map(([origin, title]) => make("span", make(`i.${origin}`), title)),
  );
  drawFlame({ tree, totals, root, estimate: data.flame.estimate, paint, facts, actions });
}
