// The table of routes, and their latency distributions.

import { action, barCell, heading, make, minor, numberCell, table } from "./dom.js";
import { UNKNOWN, byteSize, count, duration } from "./format.js";
import { DURATION, NOTABLE_WAIT, NOTABLY_SLOWER, START } from "./items.js";
import { toUnit } from "./links.js";
import { linkTo } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const SLOWEST_MARKED = 3;

/** A narrow column cuts the middle of the name, as routes differ most at their ends. */
export function routeName(name) {
  const [, method, folders, end] = /^([A-Z]+ |rerun |callback )(.*?)(\/[^/]*)?$/.exec(name) ?? [];
  return method ? make("span.route", make("span.method", method), make("span.folders", folders), end ?? "") : name;
}

function positionOn(edges, latency) {
  const fraction = Math.log(Math.max(latency, edges[0]) / edges[0]) / Math.log(edges.at(-1) / edges[0]);
  return `${fraction * 100}%`;
}

/** A route's slowest unit after its first, and the next slowest where they stand out. */
export function slowestOf({ units }, route) {
  const later = (units.get(route.name) ?? [])
    .slice(0, SLOWEST_MARKED + 1)
    .filter((item) => item[DURATION] !== route.first);
  return later.slice(0, SLOWEST_MARKED).filter((item, rank) => !rank || item[DURATION] > NOTABLY_SLOWER * route.p50);
}

/** The Tab key skips this picture. The route's card has links to the same units. */
export function distribution(page, route) {
  const edges = page.data.latencyEdges;
  const units = page.units.get(route.name) ?? [];
  const tallest = Math.max(...route.histogram);
  const mark = (selector, item, style, title, facts) =>
    make(selector, {
      style,
      href: item ? linkTo(toUnit(page, item)) : null,
      tabindex: -1,
      onclick: (event) => item && event.stopPropagation(),
      onpointermove: (event) => showTooltip(event, title, "", facts),
      onpointerleave: hideTooltip,
    });
  const bins = route.histogram.map((requests, bin) => {
    if (!requests) return null;
    const inside = units.filter((item) => edges[bin] <= item[DURATION] && item[DURATION] < edges[bin + 1]);
    const example = inside.find((item) => page.data.breakdowns[item[START]]) ?? inside[0];
    const style = { left: positionOn(edges, edges[bin]), height: `${(requests / tallest) * 100}%` };
    const range = `${duration(edges[bin])} to ${duration(edges[bin + 1])}`;
    return mark("a.bin", example, style, range, [["count", count(requests)]]);
  });
  const dot = (selector, title, latency, item) =>
    mark(selector, item, { left: positionOn(edges, latency) }, title, [["took", duration(latency)]]);
  const first = units.find((item) => item[DURATION] === route.first);
  const slowest = slowestOf(page, route).reverse();
  return make(
    "div.histogram",
    { "aria-hidden": true, style: { "--bins": bins.length } },
    bins,
    route.first !== null && dot("a.dot.first", "The first", route.first, first),
    slowest.map((item) => dot("a.dot.slow", "One of the slowest", item[DURATION], item)),
  );
}

export function latencyAxis(edges, mostLabels) {
  const decades = Math.round(Math.log10(edges.at(-1) / edges[0]));
  const labels = [];
  for (let decade = 0; decade <= decades; decade += Math.ceil((decades + 1) / mostLabels)) {
    const latency = edges[0] * 10 ** decade;
    labels.push(make("span", { style: { left: positionOn(edges, latency) } }, duration(latency).replace(/\.0+/, "")));
  }
  return make("div.axis", labels);
}

/** The table's first columns, led by the one that ranks it. */
function leadingColumns({ data, measures, measure }) {
  const time = (title, figure) => ({ title, of: (route) => route[figure], text: (route) => duration(route[figure]) });
  const held = ({ name, short, spell }) => {
    const of = (route) => route.held && (route.held.amounts[name] ?? 0);
    return { title: short, of, text: (route) => (route.held?.atLeast ? "≥ " : "") + spell(of(route)) };
  };
  if (!measure.isTime) return [measure, ...measures.filter((other) => other !== measure)].map(held);
  const isCorrected = data.routes.some((route) => route.corrected !== null);
  const hasQueued = data.routes.some((route) => route.queued > NOTABLE_WAIT * route.total);
  const columns = [
    isCorrected && time("corrected", "corrected"),
    time("total", "total"),
    hasQueued && time("queue", "queued"),
  ];
  return columns.filter(Boolean);
}

export function routeTable(page) {
  const { data, scope, pick, measure } = page;
  const [lead, ...others] = leadingColumns(page);
  const routes = measure.isTime ? data.routes : [...data.routes].sort((a, b) => lead.of(b) - lead.of(a));
  // Nobody waits for the end of a stream.
  const weight = (route) => (route.stream && measure.isTime ? 0 : lead.of(route));
  const largest = Math.max(...routes.map(weight));
  const rows = routes.map((route) => {
    const chosen = scope.kind === "route" && scope.name === route.name;
    const name = action(`route ${route.name}`, null, routeName(route.name));
    name.setAttribute("aria-pressed", chosen);
    return make(
      chosen ? "tr.pickable.chosen" : "tr.pickable",
      { onclick: () => pick(chosen ? null : { kind: "route", name: route.name }) },
      make("td.name", { title: route.name }, name, route.stream && make("span.badge", "stream")),
      barCell(lead.text(route), weight(route) / largest),
      others.map((other) => minor(numberCell(other.text(route)))),
      numberCell(count(route.count)),
      minor(make(route.errors ? "td.number.bad" : "td.number.muted", count(route.errors))),
      minor(numberCell(route.kind === "http" || route.bytes ? byteSize(route.bytes) : UNKNOWN)),
      ["first", "p50", "p95", "p99", "max"].map((figure) => minor(numberCell(duration(route[figure])))),
      make("td.distribution", distribution(page, route)),
    );
  });
  const totals = [lead.title, ...others.map(({ title }) => minor(title))];
  const figures = [...totals, "count", ...["errors", "sent", "first", "p50", "p95", "p99", "max"].map(minor)];
  const axis = make("th.distribution", { "aria-label": "latency distribution" }, latencyAxis(data.latencyEdges, 4));
  const correction = lead.title === "corrected" ? "; the corrected total and the findings do not" : "";
  const caveat =
    `Latencies include the profiler's cost${correction}. ` +
    "The bars and p50 to max leave out the first call (○). Click a bar or a slow one (●) to see what it did.";
  return make(
    "div.card.flush",
    { id: "routes" },
    heading("Routes", caveat),
    table([make("th", "route"), ...figures, axis], rows),
  );
}
