// Where on the page a finding can be checked.

import { sumUp } from "./frames.js";
import { DURATION, START, around } from "./items.js";
import { toView } from "./links.js";

/** The frame that best matches a stack. Pruning may have taken its end, and estimated stacks may differ higher up. */
function frameOf({ data, tree, functions }, stack, scope, measure) {
  const totals = sumUp(tree, data.flame.own[measure] ?? []);
  for (let depth = stack.length; depth > 0; depth--) {
    const matches = [];
    tree.frames.forEach((frame, node) => {
      if (frame !== functions[stack[depth - 1]] || !(totals[node] > 0)) return;
      const above = [];
      for (let at = node; at >= 0; at = tree.parents[at]) above.push(tree.frames[at]);
      const agreeing = above.findIndex((caller, up) => caller !== functions[stack[depth - 1 - up]]);
      matches.push({ node, agreeing, inScope: above.some(({ key }) => key === `${scope?.kind} ${scope?.name}`) });
    });
    matches.sort((a, b) => b.inScope - a.inScope || b.agreeing - a.agreeing || totals[b.node] - totals[a.node]);
    if (matches.length) return { ...matches[0], depth, measure, total: totals[matches[0].node] };
  }
  return null;
}

/** Memory that was only borrowed shows under another measure than memory that is kept. */
function bestFrame(page, { stack, size }, scope) {
  const measures = new Set([page.data.measure, ...(size ? page.measures.map(({ name }) => name) : [])]);
  const frames = [...measures].map((measure) => frameOf(page, stack, scope, measure)).filter(Boolean);
  return frames.sort((a, b) => b.depth - a.depth || (b.total >= size / 2) - (a.total >= size / 2))[0];
}

/** The unit that the finding cites, or that ran at its moment, or else the one that spent longest in its function. */
function exampleOf({ data, units }, finding) {
  const all = units.get(finding.route) ?? [];
  if (finding.unit !== null) return all.find((item) => item[START] === finding.unit);
  if (finding.moment) {
    const middle = finding.moment[0] + finding.moment[1] / 2;
    return all.findLast((item) => item[START] <= middle && middle <= item[START] + item[DURATION]);
  }
  if (!finding.time) return undefined;
  const kept = all.filter((item) => data.breakdowns[item[START]]);
  const later = kept.filter((item) => !data.breakdowns[item[START]].first);
  const timeIn = (item) =>
    data.breakdowns[item[START]].steps.find(([, number]) => number === finding.function)?.[2] ?? 0;
  return (later.length ? later : kept).sort((a, b) => timeIn(b) - timeIn(a))[0] ?? all[0];
}

/** Pairs of a title and the settings that show it. */
export function evidenceOf(page, finding) {
  const { data, functions, tree } = page;
  const scope = data.scopes.findLast(({ kind, name }) => finding[kind] === name);
  const frame = bestFrame(page, finding, scope);
  const clock = frame?.measure === data.measure ? null : (frame?.measure ?? null);
  const fresh = { clock, from: null, to: null };
  // The function that holds the GIL or sets off the collector may have run for something else.
  const opening = (isWithin, view) => ({ ...fresh, ...toView(view, isWithin ? scope : null) });
  const hasRow = (other) => other?.functions.some(([number]) => number === finding.function);
  const key = functions[finding.function]?.key;
  const unit = exampleOf(page, finding);
  const hasLines = finding.source || data.listings.some((listing) => listing.function === finding.function);
  const hasMemory = finding.size > 0 && data.timeline.tracks.some(({ kind }) => kind === "memory");
  const range = finding.moment ?? unit;
  const hasStatement = data.queries.some(({ statement }) => statement === finding.statement);
  return [
    frame && ["Flame graph", { ...opening(frame.inScope, "flame"), zoom: tree.ids[frame.node].toString(36) }],
    hasLines && ["Source", { ...opening(false, "source"), function: key, line: finding.line }],
    [scope, data.scopes[0]].some(hasRow) && ["Callers", { ...opening(hasRow(scope), "functions"), function: key }],
    hasStatement && ["Statement", { ...opening(true, "overview"), statement: finding.statement }],
    (range || hasMemory) && [
      "Timeline",
      { ...opening(false, "timeline"), unit: unit?.[START] ?? null, ...(range && around(range)) },
    ],
  ].filter(Boolean);
}
