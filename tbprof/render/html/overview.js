// What is slow, what to beware of, and where the time went.

import { action, byId, fill, heading, make, minor, notice, numberCell, table, warningList } from "./dom.js";
import { findingsCard } from "./findings.js";
import { UNKNOWN, byteSize, count, duration, percent } from "./format.js";
import { DURATION, START } from "./items.js";
import { toFunction, toUnit, toView } from "./links.js";
import { holderCard } from "./memory.js";
import { revealStatement, statementTable } from "./queries.js";
import { distribution, latencyAxis, routeName, routeTable, slowestOf } from "./routes.js";
import { costliestLines } from "./source.js";
import { change, linkTo } from "./state.js";

function headline({ data, measure }) {
  const sumOf = (parts) => parts.reduce((sum, part) => sum + part[measure.name], 0);
  const busy = data.activities.filter((part) => part.name !== "idle");
  const figures = [
    data.elapsed !== null && ["elapsed", duration(data.elapsed)],
    busy.length && [measure.name === "wall" ? "busy, wall time" : measure.title, measure.spell(sumOf(busy))],
    data.processes.length && [data.unitsTitle, count(data.requests)],
    data.requests && ["failed", count(data.errors), data.errors > 0],
    data.calls !== null && ["calls", count(data.calls)],
    data.sampleInterval && ["samples", count(Math.round(sumOf(data.activities) / data.sampleInterval))],
    data.listings.length && ["functions timed by line", count(data.listings.length)],
  ];
  const tile = ([name, value, bad]) => make("div.card", make("dt", name), make(bad ? "dd.bad" : "dd", value));
  return make("dl.headline", figures.filter(Boolean).map(tile));
}

function activityCard({ data, measures, measure, scope, pick }) {
  const busy = data.activities.filter((part) => part.name !== "idle");
  const whole = busy.reduce((sum, part) => sum + part[measure.name], 0);
  const rows = data.activities.map((part) => {
    const idle = part.name === "idle";
    const chosen = scope.kind === "activity" && scope.name === part.name;
    const pickable = data.scopes.some((other) => other.kind === "activity" && other.name === part.name);
    return make(
      `tr${pickable ? ".pickable" : ".muted"}${chosen ? ".chosen" : ""}`,
      { onclick: () => pickable && pick(chosen ? null : { kind: "activity", name: part.name }) },
      make(
        "td.wide",
        make(`i.swatch.${part.name}`),
        pickable ? action(`activity ${part.name}`, null, part.title) : part.title,
      ),
      measures.map(({ name, spell }) => numberCell(spell(part[name]))),
      numberCell(idle ? UNKNOWN : percent(part[measure.name] / whole)),
    );
  });
  const slices = busy.map((part) =>
    make(`i.${part.name}`, { title: part.title, style: { flex: part[measure.name] / whole } }),
  );
  return make(
    "div.card.flush",
    { id: "activities" },
    measure.isTime
      ? heading("Where the time went", "Summed over threads. Pick a row to filter every view.")
      : heading(`Where the ${measure.noun} went`, "Pick a row to filter every view."),
    make("div.stacked", slices),
    table([make("th", "activity"), ...measures.map(({ short }) => short), "share"], rows),
  );
}

function shareList(page, scope, title, shares) {
  const row = ([number, name, share]) => {
    const open = () => change(toFunction(page, number, scope, page.measure.name));
    const style = { "--share": `${share * 100}%` };
    return make(
      "li",
      { style, title: page.functions[number].key },
      action(`${title} ${number}`, open, name),
      make("span", percent(share)),
    );
  };
  return shares.length > 0 && make("div", make("h3", title), make("ol.shares", shares.map(row)));
}

function slowestLinks(page, route) {
  const link = (item) =>
    make("a", { href: linkTo(toUnit(page, item)), "data-key": item[START] }, duration(item[DURATION]));
  const links = slowestOf(page, route).map(link);
  return links.length > 0 && make("p.slowest", make("span.muted", "See what the slowest did:"), links);
}

/** About the chosen route or activity, or else about the costliest. */
function explanation(page) {
  const { data, measure } = page;
  const explained = data.scopes.filter((scope) => scope.causes[measure.name]);
  const routes = explained.filter((scope) => scope.kind === "route");
  const amountIn = (scope) => scope.causes[measure.name].whole;
  const largest = (scopes) => scopes.filter(amountIn).sort((a, b) => amountIn(b) - amountIn(a))[0];
  // Routes come in the order of their latencies, which are known even where no function was measured.
  const topRoute = measure.name === "wall" ? routes[0] : largest(routes);
  const usual = (measure.isTime && topRoute) || largest(explained);
  const scope = page.scope.kind === "all" ? usual : page.scope;
  if (!scope) return null;
  const route = measure.isTime && scope.kind === "route" && data.routes.find(({ name }) => name === scope.name);
  const causes = scope.causes[measure.name];
  const link = (view, text) => page.hasView(view, scope) && make("a", { href: linkTo(toView(view, scope)) }, text);
  const lead =
    scope === page.scope
      ? `Chosen ${scope.kind}`
      : `The ${scope.kind} with the most ${measure.name === "cpu" ? measure.title : measure.noun}`;
  return make(
    "div.card",
    { id: "explanation" },
    make("h2", lead, make("span.links", link("flame", "Flame graph"), link("functions", "Functions"))),
    make("p.subject", routeName(scope.title)),
    route && make("div.large", distribution(page, route), latencyAxis(data.latencyEdges, 6)),
    route && slowestLinks(page, route),
    causes
      ? make(
          "div.pair",
          shareList(page, scope, causes.chained ? "Costliest chain of calls" : "Slowest imports", causes.chain),
          shareList(page, scope, `Most own ${measure.noun}`, causes.own),
        )
      : null,
  );
}

function processCard({ data }) {
  const rows = data.processes.map((process) =>
    make(
      "tr",
      make(
        "td.name",
        { title: process.command },
        !process.profiled && make("span.badge", "not profiled"),
        process.command,
      ),
      minor(numberCell(String(process.pid))),
      [duration(process.cpu), byteSize(process.memory)].map(numberCell),
    ),
  );
  const headings = [make("th", "command"), minor("pid"), "cpu", "peak memory"];
  return make("div.card.flush", heading("Processes", "With the profiler's own share."), table(headings, rows));
}

function threadCard({ data, measures }) {
  const shown = data.activities.length ? measures : [];
  const rows = data.threads.map((row) =>
    make(
      "tr",
      make("td.name", row.role),
      [count(row.threads || null), ...shown.map(({ name, spell }) => spell(row[name]))].map(numberCell),
    ),
  );
  return make(
    "div.card.flush",
    heading("Threads by role"),
    table([make("th", "role"), "threads", ...shown.map(({ short }) => short)], rows),
  );
}

function pointerToFunctions() {
  const link = make("a", { href: linkTo(toView("functions", null)) }, "function table");
  return notice("Most of this profile is in the ", link, ".");
}

export function drawOverview(page) {
  const { data } = page;
  const whole = page.scope.kind === "all";
  fill(
    byId("overview"),
    data.only !== "" && notice(`This report was made with a filter: ${data.only}.`),
    warningList([...data.vitalWarnings, ...(page.measure.name === "wall" ? data.wallWarnings : [])]),
    findingsCard(page),
    costliestLines(page),
    warningList(data.warnings),
    headline(page),
    !data.processes.length && page.hasView("functions", data.scopes[0]) && pointerToFunctions(),
    holderCard(page),
    make("div.pair", data.activities.length > 0 && activityCard(page), explanation(page)),
    data.routes.length > 0 && routeTable(page),
    statementTable(page),
    whole &&
      make("div.pair", data.processes.length > 0 && processCard(page), data.threads.length > 0 && threadCard(page)),
  );
  revealStatement();
}
