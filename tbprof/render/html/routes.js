// The table of routes, and their latency distributions.

import { action, barCell, heading, make, minor, numberCell, table } from "./dom.js";
import { byteSize, count, counted, duration } from "./format.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** Routes differ most at their ends, so it is the middle that gives way in a narrow column. */
export function routeName(name) {
  const [, method, folders, end] = /^([A-Z]+ )(.*?)(\/[^/]*)?$/.exec(name) ?? [];
  return method ? make("span.route", make("span.method", method), make("span.folders", folders), end ?? "") : name;
}

function positionOn(edges, latency) {
  const fraction = Math.log(Math.max(latency, edges[0]) / edges[0]) / Math.log(edges.at(-1) / edges[0]);
  return `${fraction * 100}%`;
}

export function distribution(route, edges) {
  const tallest = Math.max(...route.histogram);
  const bins = route.histogram.map((requests, bin) => {
    const range = `${duration(edges[bin])} to ${duration(edges[bin + 1])}`;
    const onpointermove = (event) => showTooltip(event, range, "", [["requests", count(requests)]]);
    const style = { left: positionOn(edges, edges[bin]), height: `${(requests / tallest) * 100}%` };
    return requests > 0 && make("i", { style, onpointermove, onpointerleave: hideTooltip });
  });
  const first = make("b", {
    style: { left: positionOn(edges, route.first) },
    title: `first: ${duration(route.first)}`,
  });
  const label = `Latencies of ${counted(route.count, "request")}`;
  return make("div.histogram", { role: "img", "aria-label": label, style: { "--bins": bins.length } }, bins, first);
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

export function routeTable({ data, scope, pick }) {
  const rows = data.routes.map((route) => {
    const chosen = scope.kind === "route" && scope.name === route.name;
    const name = action(`route ${route.name}`, null, routeName(route.name));
    name.setAttribute("aria-pressed", chosen);
    return make(
      chosen ? "tr.pickable.chosen" : "tr.pickable",
      { onclick: () => pick(chosen ? null : { kind: "route", name: route.name }) },
      make("td.name", { title: route.name }, name),
      barCell(duration(route.total), route.total / data.routes[0].total),
      numberCell(count(route.count)),
      minor(make(route.errors ? "td.number.bad" : "td.number.muted", count(route.errors))),
      minor(numberCell(byteSize(route.bytes))),
      ["first", "p50", "p95", "p99", "max"].map((figure) => minor(numberCell(duration(route[figure])))),
      make("td.distribution", distribution(route, data.latencyEdges)),
    );
  });
  const figures = ["total", "count", ...["errors", "bytes", "first", "p50", "p95", "p99", "max"].map(minor)];
  const axis = make("th.distribution", { "aria-label": "latency distribution" }, latencyAxis(data.latencyEdges, 4));
  const caveat = "Latencies include the profiler's overhead. The bars and p50 to max leave out the first call (○).";
  return make(
    "div.card.flush",
    { id: "routes" },
    heading("Routes", caveat),
    table([make("th", "route"), ...figures, axis], rows),
  );
}
