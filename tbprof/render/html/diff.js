// The page of a diff: a flame graph coloured by change, and the largest changes. A change is a pair, old and new.

import {
  action,
  byId,
  fill,
  heading,
  make,
  minor,
  notice,
  numberCell,
  prose,
  switchButtons,
  table,
  warningList,
} from "./dom.js";
import { findingItem } from "./findings.js";
import { drawFlame, zoomOut } from "./flame.js";
import { UNKNOWN, count } from "./format.js";
import { isRough, matchedTotal, readFunctions, readTree, sumUp } from "./frames.js";
import { exactly } from "./links.js";
import { readMeasure } from "./measures.js";
import { routeName } from "./routes.js";
import { change, matcher, setting, start } from "./state.js";

const SIDES = ["old", "new"];
// The same code often takes this much more or less time in another run, so it gets no colour.
const FAINTEST_CHANGE = 0.05;
const LATENCIES =
  "Median latency, with the profiler's cost. “first”: a run had only one request, so both are first requests.";
const LONE_ROUTES = "A route that only one run served is left out of the graph and of the figures above.";

const data = JSON.parse(byId("data").textContent);
const measure = readMeasure(data.measure);
const functions = readFunctions(data.functions);
const tree = readTree(data.flame, functions);
const totalsOf = SIDES.map((side) => sumUp(tree, data.flame.own[side]));

const arrow = ([before, after], spell) => (before === after ? spell(after) : `${spell(before)} → ${spell(after)}`);
const signed = ([before, after], text) => (after > before ? "+" : after < before ? "−" : "") + text;
const direction = ([before, after]) => (after > before ? ".up" : after < before ? ".down" : "");

/** Always in whole percent, as in the text. Only what has gone may say 100% less. */
function relative([before, after]) {
  if (!before) return after ? "new" : "0%";
  const points = Math.round(100 * Math.abs(Math.max(after / before - 1, after ? -0.99 : -1)));
  return points ? signed([before, after], `${count(points)}%`) : "0%";
}

function changeCells(pair, spell) {
  const isKnown = !pair.includes(null);
  const cell = (text) => make(`td.number${isKnown ? direction(pair) : ""}`, text);
  const [before, after] = pair.map(spell);
  const difference = isKnown ? signed(pair, spell(Math.abs(pair[1] - pair[0]))) : UNKNOWN;
  return [
    minor(numberCell(before)),
    minor(numberCell(after)),
    cell(difference),
    minor(cell(isKnown ? relative(pair) : UNKNOWN)),
  ];
}

const changeHeadings = (name) => [...SIDES.map((side) => minor(`${side} ${name}`)), `${name} change`, minor("%")];

const each = data.perRequest ? ` per ${data.noun}` : "";

/** The settings that mark a route or a function, in a run in which it has a width. Null if the graph lacks it. */
function marking(name) {
  const [before, after] = totalsOf.map((totals) => matchedTotal({ tree, totals }, 0, matcher(exactly(name))));
  return before || after ? { search: exactly(name), zoom: null, widths: after ? null : "old" } : null;
}

/** A row that leads into the graph, if the graph has `name`. `label(control)` gives the cell with its title. */
function rowOf(list, name, title, label, ...cells) {
  const settings = marking(name);
  if (!settings) return make("tr", label(title), cells);
  return make("tr.pickable", { onclick: () => change(settings) }, label(action(`${list} ${name}`, null, title)), cells);
}

function culpritCard() {
  const rows = data.culprits.map(({ function: number, line, cost, remarks }) => {
    const { key, name, file } = functions[number];
    const label = (title) =>
      make(
        "td.name.whole",
        title,
        make("span.place", file && `${file}:${line}`),
        make("div.muted", remarks.join("; ")),
      );
    return rowOf("culprit", key, name, label, changeCells(cost, measure.spell));
  });
  return make(
    "div.card.flush",
    { id: "culprits" },
    heading("What changed", `Each function with the library code that it calls${each && `,${each}`}.`),
    rows.length
      ? table([make("th", "function"), ...SIDES.map(minor), "change", minor("%")], rows)
      : make("p.more.muted", "No function's cost changed by more than runs vary."),
  );
}

function findingsOnlyIn(side, title) {
  const items = data.findings[side].map((one, place) => {
    const settings = one.frame !== null && marking(functions[one.frame].key);
    const links = settings ? [["Flame graph", { ...settings, widths: side === "old" ? side : null }]] : [];
    return findingItem(functions, one, place + 1, links);
  });
  return items.length > 0 && make("div.card.flush.findings", { id: `only-${side}` }, heading(title), make("ol", items));
}

function drawSummary() {
  const tile = (name, pair, spell, judged = true) =>
    make(
      "div.card",
      make("dt", name),
      make("dd", arrow(pair, spell), judged && make(`small${direction(pair)}`, relative(pair))),
    );
  document.title = `tbprof diff: ${data.runs.join(" → ")}`;
  byId("target").textContent = data.runs.join(" → ");
  fill(
    byId("summary"),
    make(
      "dl.headline",
      data.waited && tile(each ? `latency${each}` : `latency of all ${data.noun}s`, data.waited, measure.spell),
      tile(data.timeTitle + (data.clock ? `, ${data.clock} clock` : ""), data.time, measure.spell),
      data.calls && tile(`calls${each}`, data.calls.map(Math.round), count),
      data.requests.some(Boolean) && tile(`${data.noun}s`, data.requests, count, false),
    ),
    data.only !== "" && notice(`This diff was made with a filter: ${data.only}.`),
    data.perRequest && notice(data.perRequest),
    warningList(data.warnings),
    culpritCard(),
    findingsOnlyIn("new", "Findings that came"),
    findingsOnlyIn("old", "Findings that went"),
  );
  fill(
    byId("pruned"),
    data.remarks.map((remark) => make("p", prose(remark))),
  );
  const keys = { faster: "less", heading: "about the same", slower: "more" };
  fill(
    byId("flame-legend"),
    Object.entries(keys).map(([kind, title]) => make("span", make(`i.${kind}`), title)),
  );
}

function drawTables() {
  const routes = data.routes.map(([name, figures, requests, firstOnly]) => {
    const mark = requests.includes(0) ? `only in ${requests[0] ? "old" : "new"}` : firstOnly && "first";
    const label = (title) => make("td.name", { title: name }, title, mark && make("span.badge", mark));
    const served = minor(numberCell(arrow(requests, count)));
    return rowOf("route", name, routeName(name), label, changeCells(figures, measure.spell), served);
  });
  const hasLoneRoute = data.perRequest && data.routes.some(([, , requests]) => requests.includes(0));
  const changes = data.changes.map(([number, own, calls, total]) => {
    const { key, name, place } = functions[number];
    return rowOf(
      "function",
      key,
      name,
      (title) => make("td.name", { title: key }, title, make("span.place", place)),
      changeCells(own, measure.spell),
      changeCells(total, measure.spell),
      minor(numberCell(calls ? arrow(calls, count) : UNKNOWN)),
    );
  });
  const card = (title, aside, headings, rows) =>
    rows.length > 0 && make("div.card.flush", heading(title, aside), table(headings, rows));
  fill(
    byId("changes"),
    card(
      `Functions by change in own ${measure.noun}`,
      "Totals include callees. Pick one to find it in the graph.",
      [make("th", "function"), ...changeHeadings("own"), ...changeHeadings("total"), minor("calls")],
      changes,
    ),
    card(
      `Routes by change in ${measure.noun}`,
      [measure.isTime && LATENCIES, hasLoneRoute && LONE_ROUTES].filter(Boolean).join(" "),
      [make("th", "route"), ...changeHeadings(measure.isTime ? "latency" : measure.short), minor(`${data.noun}s`)],
      routes,
    ),
  );
}

function frameFacts(node) {
  const about = isRough(data.flame, tree.frames[node]) ? "≈ " : "";
  const fact = (name, pair) => [name, `${about}${arrow(pair, measure.spell)} (${relative(pair)})`];
  const own = SIDES.map((side) => data.flame.own[side][node]);
  return [
    fact(
      "total",
      totalsOf.map((totals) => totals[node]),
    ),
    ...(own.some(Boolean) ? [fact("own", own)] : []),
  ];
}

function paintChange(node, element) {
  const [before, after] = totalsOf.map((totals) => totals[node]);
  const share = Math.abs(after - before) / Math.max(before, after);
  element.classList.add(after > before ? "slower" : "faster");
  element.style.setProperty("--change", share < FAINTEST_CHANGE ? 0 : share);
}

let shownSearch = setting("search");

function drawDiff() {
  const side = setting("widths") === "old" ? "old" : "new";
  switchButtons(byId("widths"), SIDES, side, (name) => change({ widths: name }));
  const totals = totalsOf[SIDES.indexOf(side)];
  drawFlame({
    tree,
    totals,
    root: 0,
    spell: measure.spell,
    estimate: data.flame.estimate,
    paint: paintChange,
    facts: frameFacts,
  });
  if (setting("search") !== shownSearch && document.activeElement !== byId("flame-search")) {
    (document.querySelector(".frame.match") ?? byId("flame")).scrollIntoView({ block: "center" });
  }
  shownSearch = setting("search");
}

drawSummary();
drawTables();
start(drawDiff, { Escape: zoomOut, w: () => byId("widths").querySelector("[aria-pressed=false]").click() });
