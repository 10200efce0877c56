// The report's frame: which view, filter and measure are chosen.

import { setClock } from "./clock.js";
import { byId, fill, make, notice, prose, switchButtons } from "./dom.js";
import { drawFlameView, flameRange, whyNoFlame } from "./flame-view.js";
import { zoomOut } from "./flame.js";
import { keepingFocus } from "./focus.js";
import { follow } from "./follow.js";
import { readFunctions, readTree } from "./frames.js";
import { closeFunction, drawFunctions, whyNoFunctions } from "./functions.js";
import { unitsByRoute } from "./items.js";
import { under } from "./links.js";
import { readMeasure } from "./measures.js";
import { drawOverview } from "./overview.js";
import { drawSource, whyNoSource } from "./source.js";
import { change, linkTo, setting, start } from "./state.js";
import { chosenRange, drawTimeline, escapeTimeline, rangeText, whyNoTimeline } from "./timeline.js";

const VIEWS = [
  { id: "overview", title: "Overview", draw: drawOverview, whyNot: () => null },
  { id: "flame", title: "Flame graph", draw: drawFlameView, whyNot: whyNoFlame, escape: zoomOut, search: "search" },
  {
    id: "functions",
    title: "Functions",
    draw: drawFunctions,
    whyNot: whyNoFunctions,
    escape: closeFunction,
    search: "match",
  },
  { id: "source", title: "Source", draw: drawSource, whyNot: whyNoSource },
  { id: "timeline", title: "Timeline", draw: drawTimeline, whyNot: whyNoTimeline, escape: escapeTimeline },
];

const CORRECTION = { true: "times corrected for tracing", false: "raw times, with the cost of tracing" };

let loaded;
let shownView;
const scrolledTo = new Map();

const pick = (scope) => change(under(scope));

/** A search that is in sight stays, as the reader can see what it hides. */
const refilter = (view, scope) => ({ ...under(scope), ...(view.search && { [view.search]: setting(view.search) }) });

function listScopes(scopes) {
  const options = (kind) =>
    scopes.filter((scope) => scope.kind === kind).map(({ name, title }) => new Option(title, `${kind} ${name}`));
  const group = (label, kind) => options(kind).length > 0 && make("optgroup", { label }, options(kind));
  fill(byId("scope"), options("all"), group("Activities", "activity"), group("Routes", "route"));
  byId("scope-field").hidden = scopes.length === 1;
}

/** In a dashboard, the activity that serves requests also runs its reruns and callbacks. */
function nameUnits({ activities, scopes, flame, unitsTitle }) {
  for (const part of [...activities, ...scopes, ...flame.headings]) {
    if (part.name === "requests" && part.kind !== "route") part.title = unitsTitle;
  }
}

function load(data) {
  nameUnits(data);
  setClock(data);
  const functions = readFunctions(data.functions);
  const names = ({ scopes }) => JSON.stringify(scopes.map((scope) => scope.name).sort());
  // Listing them again would close the menu if it is open.
  if (!loaded || names(loaded.data) !== names(data)) listScopes(data.scopes);
  const tree = readTree(data.flame, functions);
  loaded = { data, functions, tree, measures: data.measures.map(readMeasure), units: unitsByRoute(data.timeline) };
  document.title = `tbprof ${data.mode}: ${data.target}`;
  for (const name of ["mode", "target", "span", "recording"]) fill(byId(name), data[name]);
  byId("target").title = data.target;
  fill(byId("correction"), CORRECTION[data.corrected] ?? null);
  byId("live").hidden = !data.live;
  byId("urls").hidden = !data.keepsUrls;
}

function showConnection(connected) {
  const following = connected ? "live" : "no answer from tbprof view, retrying";
  fill(byId("live"), loaded.data.version ? following : "taken while running");
  byId("live").classList.toggle("lost", !connected);
}

function drawControls(page, view) {
  const { data, scope, measures, measure } = page;
  const filter = (other) => change(refilter(view, other));
  const tab = ({ id, title }) =>
    make(
      "a",
      { href: linkTo({ view: id }), "data-key": `view ${id}`, "aria-current": id === view.id ? "page" : null },
      title,
    );
  fill(byId("views"), VIEWS.filter((other) => other === view || page.hasView(other.id, data.scopes[0])).map(tab));
  // Setting it would move the highlight in an open menu.
  if (byId("scope").value !== `${scope.kind} ${scope.name}`) byId("scope").value = `${scope.kind} ${scope.name}`;
  byId("scope").onkeydown = ({ key, target }) => {
    if (key !== "Escape") return;
    if (scope.kind !== "all") filter(null);
    target.blur();
  };
  byId("scope").onchange = ({ target }) =>
    filter(data.scopes.find(({ kind, name }) => `${kind} ${name}` === target.value));
  byId("clear-scope").hidden = scope.kind === "all";
  byId("clear-scope").onclick = () => filter(null);
  byId("measures").hidden = !data.statesClock;
  const named = (short) => measures.find((other) => other.short === short);
  const choices = measure.isTime ? ["wall", "cpu"] : measures.map(({ short }) => short);
  switchButtons(byId("measures"), choices, measure.short, (short) => change({ clock: named(short).name }));
  for (const button of byId("measures").children) {
    button.disabled = !named(button.textContent);
    button.title = named(button.textContent)?.title ?? "This run has one clock. tbprof both records the two.";
  }
}

/** What the link asks for and this view does not give. */
function notices({ data, scope }, view) {
  const undo = (changes, text) => make("a", { href: linkTo(changes) }, text);
  const lacking = ["route", "activity"].find((kind) => setting(kind) !== null && scope.kind === "all");
  const range = ["flame", "functions", "source"].includes(view.id) && chosenRange(data.timeline);
  const followed = view.id === "flame" && flameRange(data);
  const whole = data.isWindow ? "window" : "run";
  return [
    lacking &&
      notice(
        `This page has no ${lacking} `,
        make("code", setting(lacking)),
        `${data.live ? " yet" : ""}, so it shows everything. `,
        undo(refilter(view, null), "Clear the filter"),
      ),
    range &&
      notice(
        followed
          ? `This graph follows the timeline's zoom, in whole steps of the recording: ${rangeText(followed)}. `
          : `This view covers the whole ${whole}, and not just ${rangeText(range)}. `,
        undo({ from: null, to: null }, "Clear the range"),
      ),
  ].filter(Boolean);
}

function drawReport(retraced = false) {
  const { data } = loaded;
  const scope = data.scopes.findLast(({ kind, name }) => setting(kind) === name) ?? data.scopes[0];
  const named = (wanted) => loaded.measures.find(({ name }) => name === wanted);
  const measure = named(setting("clock")) ?? named(data.measure) ?? loaded.measures[0];
  const view = VIEWS.find(({ id }) => id === setting("view")) ?? VIEWS[0];
  const switched = shownView && shownView !== view;
  const hasView = (id, within) => !VIEWS.find((other) => other.id === id).whyNot({ ...loaded, scope: within, measure });
  const page = { ...loaded, scope, measure, pick, hasView, arrived: switched && !retraced };
  scrolledTo.set(shownView, scrollY);
  drawControls(page, view);

  fill(byId("notices"), notices(page, view));
  if (switched) scrollTo(0, 0);
  shownView = view;

  const reason = view.whyNot(page);
  byId("nothing").hidden = !reason;
  fill(byId("nothing"), prose(reason ?? ""));
  for (const { id } of VIEWS) byId(id).hidden = id !== view.id || Boolean(reason);
  const remarks = data.pruned.filter(([about]) => about === view.id);
  fill(
    byId("pruned"),
    remarks.map(([, text]) => make("p", prose(text))),
  );
  if (!reason) view.draw(page);
  if (switched && retraced) scrollTo(0, scrolledTo.get(view) ?? 0);
}

load(JSON.parse(byId("data").textContent));
showConnection(true);
start(drawReport, {
  ...Object.fromEntries(VIEWS.map(({ id }, index) => [index + 1, () => change({ view: id })])),
  Escape: () => byId(shownView.id).hidden || shownView.escape?.(),
  f: () => byId("scope").focus(),
  c: () => byId("measures").querySelector("[aria-pressed=false]")?.click(),
});
follow(
  loaded.data,
  (data) => {
    load(data);
    keepingFocus(drawReport);
  },
  showConnection,
);
