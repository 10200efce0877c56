// The function table, and the callers and callees of the chosen function.

import { action, barCell, byId, fill, make, minor, numberCell, table } from "./dom.js";
import { focusRow } from "./focus.js";
import { count, counted, duration } from "./format.js";
import { totalUnder } from "./flame-view.js";
import { toFrames, under } from "./links.js";
import { listingTable } from "./source.js";
import { bindCheckbox, bindSearch, change, linkTo, setting } from "./state.js";

const ROWS_AT_ONCE = 100;
const MOST_NEIGHBOURS = 200;
const MARKS = [
  [1, "unfinished", "At least one call was still running at the end, and is timed up to then."],
  [2, "resumptions", "yappi counts each resumption of this function as a call."],
  [4, "rough", "Tracing took longer than the time shown, so that is an estimate. tbprof sample measures it."],
];

let rowsShown = ROWS_AT_ONCE;
let shownKey = null;

/** Rows of functions and of edges both end in the counts, and then the own and the total amount of each measure. */
function figuresOf({ measures, measure }, row) {
  const at = 4 + 2 * measures.indexOf(measure);
  return { calls: row[2], primitive: row[3], own: row[at], total: row[at + 1], ownWall: row[4], ownCpu: row[6] };
}

const callCount = ({ calls, primitive }) =>
  calls === primitive ? count(calls) : `${count(calls)} / ${count(primitive)}`;

function columnsOf({ data, measures, measure }) {
  const samples = (time) => Math.round(time / data.sampleInterval);
  const own = { id: "tottime", title: `own ${measure.noun}`, value: (row) => row.own, bar: true };
  const total = { id: "cumtime", title: `total ${measure.noun}`, value: (row) => row.total, bar: true };
  for (const column of [own, total]) column.text = (row) => measure.spell(column.value(row));
  if (data.sampleInterval) {
    const sampled = (id, title, time) => ({ id, title, value: time, text: (row) => count(samples(time(row))) });
    return [
      sampled("samples", "own samples", own.value),
      own,
      sampled("cumsamples", "total samples", total.value),
      total,
    ];
  }
  if (!data.countsCalls) return [own, total];
  return [
    { id: "ncalls", title: "calls", value: (row) => row.calls, text: callCount },
    own,
    { id: "tottime-percall", title: "own per call", value: (row) => (row.calls ? row.own / row.calls : null) },
    total,
    {
      id: "cumtime-percall",
      title: "total per call",
      value: (row) => (row.primitive ? row.total / row.primitive : null),
    },
    measures.length > 1 && { id: "waiting", title: "own waiting", value: (row) => row.ownWall - row.ownCpu },
  ].filter(Boolean);
}

const cellText = (column, row) => column.text?.(row) ?? duration(column.value(row));

function functionCell(about, list, marks = 0) {
  const badges = MARKS.filter(([bit]) => marks & bit).map(([, name, title]) => make("span.badge", { title }, name));
  const name = action(`${list} ${about.key}`, null, about.name);
  return make(
    "td.name",
    { title: about.key },
    make(`i.swatch.${about.origin}`),
    name,
    badges,
    make("span.place", about.place),
  );
}

function sortedTable(page, rows) {
  const isKept = (column, index) => index === 0 || column.bar || column.id === setting("sort");
  const sorts = columnsOf(page);
  // The chosen function's panel has its other figures, and names need the room.
  const columns = byId("function-detail").hidden ? sorts : sorts.filter(isKept);
  const byName = { id: "name", title: "function" };
  const sort = [byName, ...columns].find(({ id }) => id === setting("sort")) ?? columns.find(({ bar }) => bar);
  const reversed = setting("reverse") === "1";
  rows.sort(
    sort === byName ? (a, b) => a.about.name.localeCompare(b.about.name) : (a, b) => sort.value(b) - sort.value(a),
  );
  if (reversed) rows.reverse();

  const ranked = (column, cell) => (column === byName || column === sort || column.bar ? cell : minor(cell));
  const headings = [byName, ...columns].map((column) => {
    const order = (column === byName) === reversed ? "descending" : "ascending";
    const resort = () => change({ sort: column.id, reverse: column === sort && !reversed ? "1" : null });
    const properties = { "aria-sort": column === sort ? order : null, title: column.id };
    const button = action(`sort ${column.id}`, resort, column.title);
    return ranked(column, make(column === byName ? "th" : "th.number", properties, button));
  });
  const largest = columns.map((column) => rows.reduce((most, row) => Math.max(most, column.value(row)), 0));
  const chosen = setting("function");
  const shown = rows.filter((row, rank) => rank < rowsShown || row.about.key === chosen);
  const lines = shown.map((row) =>
    make(
      row.about.key === chosen ? "tr.pickable.chosen" : "tr.pickable",
      { onclick: () => change({ function: row.about.key === chosen ? null : row.about.key }) },
      functionCell(row.about, "function", row.marks),
      columns.map((column, index) =>
        column.bar
          ? barCell(cellText(column, row), column.value(row) / largest[index])
          : ranked(column, numberCell(cellText(column, row))),
      ),
    ),
  );
  const showMore = () => {
    const firstNew = rowsShown;
    rowsShown *= 3;
    change({}, { replace: true });
    focusRow("#function-table tbody tr", firstNew);
  };
  const more = action(
    "more",
    showMore,
    make("span.link", `Show more of the other ${count(rows.length - shown.length)}`),
  );
  return [table(headings, lines), rows.length > shown.length && make("p.more", more)];
}

/** `end` is 0 to list callers and 1 to list callees. */
function neighbours(page, edges, number, end) {
  const title = end ? "Callees" : "Callers";
  const amounts = columnsOf(page)
    .slice(0, 1)
    .filter(({ bar }) => !bar);
  const rows = edges
    .filter((edge) => edge[1 - end] === number)
    .map((edge) => ({ about: page.functions[edge[end]], ...figuresOf(page, edge) }))
    .sort((a, b) => b.total - a.total);
  const lines = rows.slice(0, MOST_NEIGHBOURS).map((row) =>
    make(
      "tr.pickable",
      { onclick: () => change({ function: row.about.key, match: null }) },
      functionCell(row.about, title),
      amounts.map((amount) => numberCell(cellText(amount, row))),
      barCell(page.measure.spell(row.total), row.total / rows[0].total),
    ),
  );
  const list = rows.length
    ? table([make("th", title), ...amounts.map((amount) => amount.title), `total ${page.measure.noun}`], lines)
    : make("p.muted", `No ${title.toLowerCase()}.`);
  const rest = rows.length > MOST_NEIGHBOURS && make("p.muted", `And ${count(rows.length - MOST_NEIGHBOURS)} more.`);
  return make("div", { id: title.toLowerCase() }, list, rest);
}

/** A call belongs to the route or activity in force when it began, and a handler may be the one to name its route. */
function whyNoRow(page, number) {
  const { scope, data } = page;
  const whole = make("a", { href: linkTo(under(null)) }, "See its figures for the whole run");
  const link = scope.kind !== "all" && data.scopes[0].functions.some((row) => row[0] === number) && whole;
  const callees = scope.edges.filter((edge) => edge[0] === number).map((edge) => figuresOf(page, edge).total);
  const total = totalUnder(page, page.functions[number]) || callees.reduce((sum, time) => sum + time, 0);
  const pruned = scope.functionsLeftOut ? ", or was pruned" : "";
  if (!total) return [`It has no calls under this filter${pruned}. `, link];
  const cause = `It began before the ${scope.kind} was known${pruned}, so it has no row here.`;
  return [make("b", page.measure.spell(total)), ` of this ${scope.kind} ran inside it. ${cause} `, link];
}

export function closeFunction() {
  if (!setting("function")) return;
  const row = byId("function-table").querySelector(".chosen button");
  change({ function: null });
  (row?.isConnected ? row : byId("function-table").querySelector("tbody [tabindex='0']"))?.focus();
}

/** The row of the function, its callers and its callees, with idle waits or without them as the table has them. */
function figuresInPanel(page, number, hideIdle) {
  const { scope, measure } = page;
  const rowIn = (rows) => rows.find((row) => row[0] === number);
  const whole = { row: rowIn(scope.functions), callers: scope.edges, callees: scope.edges, remark: null };
  if (!hideIdle || !scope.idlers.includes(number)) return whole;
  const show = make("a", { href: linkTo({ idle: "1" }), "data-key": "idle" }, "Show idle waits");
  if (!rowIn(scope.busy)) return { ...whole, remark: ["This is mostly idle waiting, so the table hides it. ", show] };
  const remark = [`With its idle waits, the total is ${measure.spell(figuresOf(page, whole.row).total)}. `, show];
  return { row: rowIn(scope.busy), callers: scope.busyCallers, callees: scope.busyCallees, remark };
}

function drawDetail(page, hideIdle) {
  const panel = byId("function-detail");
  const key = setting("function");
  const number = page.functions.findIndex((about) => about.key === key);
  const hadFocus = panel.contains(document.activeElement);
  const isNew = key !== shownKey;
  shownKey = key;
  panel.hidden = number < 0;
  if (panel.hidden) return;
  const about = page.functions[number];
  const { row, callers, callees, remark } = figuresInPanel(page, number, hideIdle);
  const listing = page.data.listings.find((entry) => entry.function === number);
  const figure = (column) => make("div", make("dt", column.title), make("dd", cellText(column, figuresOf(page, row))));
  const close = action("close", closeFunction, make("span.link", "Close"));
  const frames = toFrames(page, about);
  const search = frames && make("a", { href: linkTo(frames) }, "Find in flame graph");
  fill(
    panel,
    make("h2", make("span.subject", about.name), make("span.links", search, close)),
    make("code.muted", about.place || "built-in"),
    row ? make("dl.figures", columnsOf(page).map(figure)) : make("p.muted", whyNoRow(page, number)),
    remark && make("p.muted.idle", remark),
    neighbours(page, callers, number, 0),
    neighbours(page, callees, number, 1),
    make(
      "p.muted",
      "Each row has the calls between the two",
      page.scope.edgesLeftOut ? ". The smallest are pruned." : ".",
    ),
    listing ? listingTable(page, listing) : null,
  );
  if (!isNew) return;
  panel.scrollTop = 0;
  if (hadFocus) panel.focus({ preventScroll: true });
  // On a narrow screen it stands above the table.
  if (getComputedStyle(panel).position !== "sticky") panel.scrollIntoView({ block: "start" });
}

export function whyNoFunctions({ data, scope }) {
  if (scope.functions.length) return null;
  if (data.scopes[0].functions.length) return "No function was measured under this filter.";
  if (data.live) return "No function times yet. `tbprof both` saves them as it goes, and the other modes at the end.";
  return "This recording has no function times. `tbprof wall`, `cpu`, `both` and `sample` record them.";
}

export function drawFunctions(page) {
  const { scope } = page;
  const query = bindSearch(byId("function-search"), "match");
  const matches = (row) => !query || query(page.functions[row[0]]);
  // Whoever names a function wants to see it, idle or not.
  const hasIdlers = page.measure.name === "wall" && scope.idlers.length > 0;
  const hasIdle = hasIdlers && !query;
  byId("function-idle-field").hidden = !hasIdle;
  const idlers = new Set(scope.idlers);
  const hideIdle = !bindCheckbox(byId("function-idle"), "idle") && hasIdle;
  const all = hideIdle ? [...scope.functions.filter((row) => !idlers.has(row[0])), ...scope.busy] : scope.functions;
  const rows = all
    .filter(matches)
    .map((row) => ({ about: page.functions[row[0]], marks: row[1], ...figuresOf(page, row) }));
  const pruned = scope.functionsLeftOut ? `, and ${count(scope.functionsLeftOut)} small ones pruned` : "";
  const found =
    (query ? `${count(rows.length)} of ` : "") +
    counted(all.length, "function") +
    pruned +
    (query && hasIdlers ? ", with idle waits" : "");
  const elsewhere = query && !rows.length && page.data.scopes[0].functions.some(matches);
  const widen = make("a", { href: linkTo({ ...under(null), match: setting("match") }) }, "Search the whole run");
  fill(byId("function-count"), found, elsewhere ? [". ", widen] : null);
  drawDetail(page, hideIdle);
  fill(byId("function-table"), sortedTable(page, rows));
}
