// Where on the page a finding can be checked. A link is offered only if it leads to that finding's own figures.

import { sumUp } from "./frames.js";
import { DURATION, START, around } from "./items.js";
import { exactly, toFunction, toView } from "./links.js";

// These name what held the GIL or a queue, or set off the collector, which may have run for anything.
const CAUSED_BY_OTHERS = ["gil", "queue", "gc"];
const NEARLY_ALL = 0.95;

function upwards(tree, node) {
  const nodes = [];
  for (let at = node; at >= 0; at = tree.parents[at]) nodes.push(at);
  return nodes;
}

/** The outermost frames of a function under a scope, the widest first. In a recursion, those have all its time. */
function framesOf({ data, tree }, about, scope, measure) {
  const totals = sumUp(tree, data.flame.own[measure] ?? []);
  const isWanted = (node) => {
    const callers = upwards(tree, tree.parents[node]).map((above) => tree.frames[above]);
    return !callers.includes(about) && callers.some(({ key }) => key === `${scope.kind} ${scope.name}`);
  };
  const nodes = [...tree.frames.keys()].filter((node) => tree.frames[node] === about && totals[node] > 0);
  return nodes
    .filter(isWanted)
    .map((node) => ({ node, total: totals[node] }))
    .sort((a, b) => b.total - a.total);
}

const sumOf = (frames) => frames.reduce((sum, { total }) => sum + total, 0);

/** Zooms to the function's one frame. If its time is spread over several, marks them all, which adds them up. */
function toItsFrames(page, number, scope, measure) {
  const { tree, functions } = page;
  const frames = framesOf(page, functions[number], scope, measure);
  if (!frames.length) return null;
  const isInOne = frames[0].total >= NEARLY_ALL * sumOf(frames);
  const stacks = (isInOne ? frames.slice(0, 1) : frames).map(({ node }) => upwards(tree, node));
  const shared = stacks[0].find((node) => stacks.every((stack) => stack.includes(node)));
  return {
    ...toView("flame", scope),
    zoom: tree.ids[shared].toString(36),
    search: isInOne ? null : exactly(functions[number].key),
  };
}

/** Memory that was only borrowed shows under another measure than memory that is kept. */
function measureOf(page, finding, number, scope) {
  if (page.measure.isTime) return page.data.measure;
  const hasIt = (name) => sumOf(framesOf(page, page.functions[number], scope, name)) >= finding.size / 2;
  return [page.data.measure, ...page.measures.map(({ name }) => name)].find(hasIt) ?? page.data.measure;
}

/** The route or activity that the function ran for, or else the whole run. */
function scopeOf({ data }, finding, number) {
  const labels = CAUSED_BY_OTHERS.includes(finding.kind) ? { route: finding.holder } : finding;
  const own = data.scopes.findLast(({ kind, name }) => labels[kind] === name);
  return own?.functions.some(([other]) => other === number) ? own : data.scopes[0];
}

/** The unit that the finding cites, or one that lasted through its moment, or one that spent long in its function. */
function exampleOf({ data, units }, finding, number) {
  const all = units.get(finding.route) ?? [];
  if (finding.unit !== null) return all.find((item) => item[START] === finding.unit);
  const timeIn = (item) => data.breakdowns[item[START]]?.steps.find(([, other]) => other === number)?.[2] ?? 0;
  const longestIn = (items) => items.filter(timeIn).sort((a, b) => timeIn(b) - timeIn(a))[0];
  if (finding.moment) {
    const [start, length] = finding.moment;
    const overlap = (item) => Math.min(item[START] + item[DURATION], start + length) - Math.max(item[START], start);
    const during = all.filter((item) => overlap(item) >= NEARLY_ALL * length);
    return longestIn(during) ?? during.at(-1);
  }
  // A route's first unit has costs of its own, which would distract from this one.
  return longestIn(all.filter((item) => !data.breakdowns[item[START]]?.first)) ?? longestIn(all);
}

function toTimeline(page, finding, number) {
  const view = toView("timeline", null);
  if (!finding.time) return page.data.timeline.tracks.some(({ kind }) => kind === "memory") && view;
  const unit = exampleOf(page, finding, number);
  const range = finding.moment ?? unit;
  const step = CAUSED_BY_OTHERS.includes(finding.kind) ? null : (page.functions[number]?.key ?? null);
  return range && { ...view, unit: unit?.[START] ?? null, step, ...around(range) };
}

/** Pairs of a title and the settings that show it. */
export function evidenceOf(page, finding) {
  const { data, functions } = page;
  // The time is at the end of the stack. The finding's function differs where that has no line of the user's.
  const number = finding.stack.at(-1);
  const scope = scopeOf(page, finding, number);
  const measure = measureOf(page, finding, number, scope);
  const route = data.scopes.findLast(({ kind, name }) => finding[kind] === name);
  const hasLines = finding.source || data.listings.some((listing) => listing.function === finding.function);
  const hasStatement = data.queries.some(({ statement }) => statement === finding.statement);
  // An answer is encoded in one call and sent in another, so no one function may have that time.
  const isSpread =
    finding.kind === "payload" && sumOf(framesOf(page, functions[number], scope, measure)) < NEARLY_ALL * finding.time;
  const isInScope = !isSpread && scope.functions.some(([other]) => other === number);
  const links = {
    "Flame graph": !isSpread && toItsFrames(page, number, scope, measure),
    Source: hasLines && { ...toView("source", null), function: functions[finding.function].key, line: finding.line },
    Callers: isInScope && toFunction(page, number, scope, measure),
    Statement: hasStatement && { ...toView("overview", route), statement: finding.statement },
    Timeline: toTimeline(page, finding, number),
  };
  const afresh = { clock: measure === data.measure ? null : measure, from: null, to: null };
  return Object.entries(links).flatMap(([title, settings]) => (settings ? [[title, { ...afresh, ...settings }]] : []));
}
