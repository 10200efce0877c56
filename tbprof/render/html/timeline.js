// The timeline: its tracks, zooming and panning, and a list of what is in view.

import { moment, ticks } from "./clock.js";
import { action, byId, fill, heading, make, numberCell, table } from "./dom.js";
import { UNKNOWN, byteSize, count, duration } from "./format.js";
import { DURATION, NAME, NOTABLE_WAIT, START, VALUE, itemFacts, waitingPart } from "./items.js";
import { routeName } from "./routes.js";
import { change, setting } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { itemAt, paintTrack, palette, trackHeight } from "./tracks.js";
import { chosenUnit, closeUnit, drawUnit } from "./unit.js";

const TRACK_TITLES = {
  phase: "Phases",
  hanging: "Still running",
  stall: "Event loop held",
  span: "Spans",
  marker: "Markers",
  counter: "Counter",
  gc: "Garbage collection",
  memory: "Resident memory",
};
const SHORTEST_RANGE = 1000;
const SHORTEST_DRAG = 4;
const MOST_LISTED = 15;
// Browsers limit how often a page may rewrite its URL, and a wheel turns far more often.
const WHEEL_SETTLES = 150;
const FEWEST_IN_A_STEP = 4;

/** Steps are joined until each holds several units. A rate of 0 or 1 would only repeat the track of the units. */
function rateTrack({ timeline: { rate, start, end }, requests }) {
  const joined = [1, 2, 4, 8, 16].find((size) => (requests * size) / rate.length >= FEWEST_IN_A_STEP);
  const step = ((end - start) / rate.length) * joined;
  const counts = Array.from({ length: joined ? rate.length / joined : 0 }, (_, index) =>
    rate.slice(index * joined, (index + 1) * joined).reduce((sum, begun) => sum + begun),
  );
  const items = counts.map((begun, index) => [start + index * step, 0, 0, -1, begun]);
  return {
    kind: "rate",
    title: "Rate",
    name: `peak ${count(Math.max(...counts))} in ${duration(step)}`,
    process: null,
    items,
  };
}

function tracksUnder({ data, scope }) {
  const { tracks, names } = data.timeline;
  const title = data.unitsTitle[0].toUpperCase() + data.unitsTitle.slice(1);
  const everyRequest = scope.kind === "all" || (scope.kind === "activity" && scope.name === "requests");
  const wanted = (item) => everyRequest || (scope.kind === "route" && names[item[NAME]] === scope.name);
  const kept = tracks.map((track) => {
    if (track.kind === "request") return { ...track, title, items: track.items.filter(wanted) };
    const titled = { ...track, title: TRACK_TITLES[track.kind] };
    if (track.kind !== "memory") return titled;
    return { ...titled, name: `highest sample ${byteSize(Math.max(...track.items.map((item) => item[VALUE])))}` };
  });
  return [everyRequest && rateTrack(data), ...kept].filter((track) => track.items?.length);
}

function within({ start, end }, from, to) {
  const length = Math.min(Math.max(to - from, SHORTEST_RANGE), end - start);
  const left = Math.round(Math.max(start, Math.min(from, end - length)));
  return { from: left, to: left + Math.round(length) };
}

function rangeFromUrl(timeline) {
  const [from, to] = ["from", "to"].map((name) => Number.parseInt(setting(name), 10));
  return Number.isFinite(from) && from < to ? within(timeline, from, to) : { from: timeline.start, to: timeline.end };
}

export const rangeText = ({ from, to }) => [from, to].map((time) => moment(time, (to - from) / 100)).join(" to ");

/** Null when the timeline is not zoomed. */
export function chosenRange(timeline) {
  const range = rangeFromUrl(timeline);
  return range.to - range.from < timeline.end - timeline.start ? range : null;
}

function longestInView(tracks, view, showRange) {
  const found = tracks
    .filter((track) => !["rate", "counter", "memory"].includes(track.kind))
    .flatMap((track) =>
      track.items
        .filter((item) => item[START] <= view.to && item[START] + item[DURATION] >= view.from)
        .map((item) => ({ track, item })),
    )
    .sort((a, b) => b.item[DURATION] - a.item[DURATION]);
  const rows = found.slice(0, MOST_LISTED).map(({ track, item }) => {
    const margin = item[DURATION] / 4 || (view.to - view.from) / 20;
    const details = itemFacts(track, item, view)
      .slice(2)
      .map((fact) => fact.join(" "));
    const onclick = () => {
      if (track.kind !== "request") return showRange(item[START] - margin, item[START] + item[DURATION] + margin);
      change({ unit: item[START], step: null });
      return byId("unit").focus();
    };
    return make(
      item === view.chosen ? "tr.pickable.chosen" : "tr.pickable",
      { onclick },
      make(
        "td.name",
        action(`item ${track.kind} ${item[NAME]} ${item[START]}`, null, routeName(view.names[item[NAME]])),
      ),
      make("td.muted.minor", track.title),
      make("td.muted.minor", details.join(", ")),
      numberCell(moment(item[START], 1e6)),
      numberCell(track.kind === "marker" ? UNKNOWN : duration(item[DURATION])),
    );
  });
  const headings = [make("th", "name"), make("th.minor", "track"), make("th.minor", "details"), "at", "took"];
  return [
    heading("Longest in view", `Pick a ${view.noun} to see what it did, or anything else to zoom to it.`),
    table(headings, rows),
  ];
}

function trackRow(track, view) {
  const canvas = make("canvas", { style: { height: `${trackHeight(track)}px` } });
  canvas.onpointerleave = hideTooltip;
  canvas.onpointermove = (event) => {
    const item = itemAt(track, view, event.offsetX, event.offsetY);
    if (item) showTooltip(event, view.names[item[NAME]] ?? track.title, "", itemFacts(track, item, view));
    else hideTooltip();
  };
  const detail = [track.name, track.process !== null && `pid ${track.process}`].filter(Boolean).join(", ");
  const label = make("div.label", { title: `${track.title} ${detail}` }, track.title, " ", make("small", detail));
  return make(`div.track.${track.kind}`, label, canvas);
}

function pickUnder(pointer, tracks, view) {
  const track = tracks[[...byId("tracks").querySelectorAll("canvas")].indexOf(pointer.target)];
  if (track?.kind !== "request") return;
  const { left, top } = pointer.target.getBoundingClientRect();
  const item = itemAt(track, view, pointer.clientX - left, pointer.clientY - top);
  if (item) change({ unit: item[START], step: null });
}

function listenForDrags(area, ruler, view, showRange, click) {
  const offset = (event) => Math.max(0, Math.min(event.clientX - ruler.getBoundingClientRect().left, view.pixels));
  const timeAt = (x) => view.from + (x / view.pixels) * (view.to - view.from);
  area.onpointerdown = (down) => {
    if (down.button !== 0) return;
    const band = area.appendChild(make("div.band"));
    const ends = (event) => [offset(down), offset(event)].sort((a, b) => a - b);
    area.setPointerCapture(down.pointerId);
    area.onpointermove = (event) => {
      const [left, right] = ends(event);
      Object.assign(band.style, { left: `${ruler.offsetLeft + left}px`, width: `${right - left}px` });
    };
    area.onpointerup = area.onpointercancel = (event) => {
      area.onpointermove = area.onpointerup = area.onpointercancel = null;
      band.remove();
      const [left, right] = ends(event);
      if (event.type !== "pointerup") return;
      if (right - left >= SHORTEST_DRAG) showRange(timeAt(left), timeAt(right));
      else click(down);
    };
  };
  return (event) => timeAt(offset(event));
}

export const escapeTimeline = () => (setting("unit") ? closeUnit() : byId("timeline-reset").click());

export function whyNoTimeline(page) {
  if (tracksUnder(page).length) return null;
  if (page.data.timeline.tracks.length) return "There are no requests or events under this filter.";
  return "This profile has no requests or events. `tbprof wall`, `tbprof cpu` and `tbprof both` record them.";
}

export function drawTimeline(page) {
  const { timeline, routes, noun } = page.data;
  const area = byId("tracks");
  const routeRanks = new Map(routes.map((route, rank) => [route.name, rank]));
  const { names, kinds, queues } = timeline;
  const view = {
    ...rangeFromUrl(timeline),
    names,
    kinds,
    queues,
    noun,
    routeRanks,
    colours: palette(),
    chosen: chosenUnit(page),
  };
  const tracks = tracksUnder(page);
  fill(
    area,
    make("div.track", make("div.label"), make("div.ruler")),
    tracks.map((track) => trackRow(track, view)),
  );
  fill(byId("timeline-noun"), noun);
  const hasWaited = (item) => waitingPart(item) >= NOTABLE_WAIT * item[DURATION];
  byId("timeline-legend").hidden = !tracks.some(({ kind, items }) => kind === "request" && items.some(hasWaited));
  const ruler = area.querySelector(".ruler");

  const showRange = (from, to, options) => {
    const range = within(timeline, from, to);
    change(range.to - range.from < timeline.end - timeline.start ? range : { from: null, to: null }, options);
  };
  fill(byId("timeline-list"), longestInView(tracks, view, showRange));

  function paint() {
    view.pixels = Math.max(ruler.clientWidth, 1);
    const length = view.to - view.from;
    const { step, times } = ticks(view, view.pixels);
    const label = (time) =>
      make("span", { style: { left: `${((time - view.from) / length) * 100}%` } }, moment(time, step));
    fill(ruler, times.map(label));
    area.querySelectorAll("canvas").forEach((canvas, index) => paintTrack(canvas, tracks[index], view));
    fill(byId("timeline-range"), `${rangeText(view)} (${duration(length)})`);
  }
  paint();
  drawUnit(page, view.chosen);

  const scaledAbout = (time, factor) => [time - (time - view.from) * factor, time + (view.to - time) * factor];
  const shifted = (fraction) => [view.from, view.to].map((time) => time + (view.to - view.from) * fraction);
  const timeUnder = listenForDrags(area, ruler, view, showRange, (pointer) => pickUnder(pointer, tracks, view));
  let settling;
  area.onwheel = (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    const range = zooms
      ? scaledAbout(timeUnder(event), Math.exp(event.deltaY / 200))
      : shifted(event.deltaX / view.pixels);
    Object.assign(view, within(timeline, ...range));
    paint();
    clearTimeout(settling);
    settling = setTimeout(() => showRange(view.from, view.to, { replace: true }), WHEEL_SETTLES);
  };
  area.onkeydown = (event) => {
    const middle = (view.from + view.to) / 2;
    const range = {
      "+": scaledAbout(middle, 0.5),
      "=": scaledAbout(middle, 0.5),
      "-": scaledAbout(middle, 2),
      ArrowLeft: shifted(-0.25),
      ArrowRight: shifted(0.25),
    }[event.key];
    if (!range || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    showRange(...range, { replace: true });
  };
  byId("timeline-reset").disabled = setting("from") === null;
  byId("timeline-reset").onclick = () => showRange(timeline.start, timeline.end);
}
