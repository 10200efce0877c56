// One unit of work: how its latency divides, and what it did, beside a usual one of its route.

import { moment } from "./clock.js";
import { action, barCell, byId, fill, make, minor, notice, numberCell, prose, table } from "./dom.js";
import { UNKNOWN, duration } from "./format.js";
import {
  DURATION,
  NAME,
  NOTABLE_WAIT,
  NOTABLY_SLOWER,
  START,
  around,
  outcomeOf,
  splitOf,
  unitNoun,
  waitsOf,
} from "./items.js";
import { toFunction, toUnit } from "./links.js";
import { routeName } from "./routes.js";
import { change, linkTo, setting } from "./state.js";

const PARTS = { queue: "queue", work: "work", wait: "waiting", gil: "GIL", gc: "collector", cost: "profiler" };
// These delay whichever function happens to be running, so that function is not to blame.
const OUTSIDE_CAUSES = {
  queue: "Queueing",
  gil: "Waiting for the GIL",
  gc: "The garbage collector",
  cost: "The profiler",
};
const HELD_NOTABLY = 0.25;

let shownUnit = null;

function splitTable({ knowsGil }, sides) {
  const longest = Math.max(...sides.map(({ item }) => item[DURATION]));
  const rows = sides.map(({ title, item }) => {
    const split = { ...splitOf(item), ...(!knowsGil && { gil: null }) };
    const slice = (part) =>
      split[part] > 0 && make(`i.${part}`, { style: { width: `${(100 * split[part]) / longest}%` } });
    return make(
      "tr",
      make("th", { scope: "row" }, title),
      make("td.wide.parts", make("div.stacked", Object.keys(PARTS).map(slice))),
      Object.entries(PARTS).map(([part, name]) =>
        make("td.number", { "data-name": name }, duration(split[part] ?? null), make(`i.swatch.${part}`)),
      ),
      make("td.number.whole", duration(item[DURATION])),
    );
  });
  const headings = Object.entries(PARTS).map(([part, name]) => make("th.number", make(`i.swatch.${part}`), name));
  return make("div", { id: "split" }, table([make("td", { colspan: 2 }), ...headings, "latency"], rows));
}

/** What took most of the extra time: a part of the split, or the innermost such function, the user's if any. */
function causeOf(item, usual, steps) {
  const most = (item[DURATION] - usual[DURATION]) / 2;
  let outside = 0;
  for (const [part, name] of Object.entries(OUTSIDE_CAUSES)) {
    const extra = splitOf(item)?.[part] - splitOf(usual)?.[part];
    if (extra > most) return { name, extra };
    // A step's time includes the GIL, the collector and queues, but not the profiler.
    if (extra > 0 && part !== "cost") outside += extra;
  }
  const suspects = steps.filter((step) => step.time - step.usual - outside > most);
  const step = suspects.findLast(({ about }) => about.origin === "program") ?? suspects.at(-1);
  return step && { name: make("code", step.about.name), extra: step.time - step.usual, step };
}

/** Says how long it was held up by others, whether or not that is usual for its route. */
function heldUp(timeline, item) {
  const { gil, gc } = splitOf(item) ?? {};
  const queues = waitsOf(item, timeline).map(([name, time]) => [`in the queue for ${name}`, time]);
  const waits = [...queues, ["waiting for the GIL", gil], ["in the garbage collector", gc]];
  const parts = waits
    .filter(([, time]) => time >= NOTABLE_WAIT * item[DURATION])
    .sort((a, b) => b[1] - a[1])
    .map(([where, time], at) => [at ? ", and " : "", make("b", duration(time)), ` ${where}`]);
  return parts.length > 0 && [" It spent ", parts, "."];
}

/** For each name among its process's events of one kind, how much of the unit they cover. The longest is first. */
function during({ tracks, names }, item, kind) {
  const { process } = tracks.find((track) => track.items.includes(item));
  const end = (one) => one[START] + one[DURATION];
  const times = new Map();
  for (const track of tracks.filter((other) => other.kind === kind && other.process === process)) {
    for (const event of track.items) {
      const overlap = Math.min(end(event), end(item)) - Math.max(event[START], item[START]);
      if (overlap > 0) times.set(names[event[NAME]], (times.get(names[event[NAME]]) ?? 0) + overlap);
    }
  }
  return [...times].sort((a, b) => b[1] - a[1]);
}

/** Says what held an event loop of its process for much of this unit. */
function heldMeanwhile(timeline, item) {
  const [name, time] = during(timeline, item, "stall")[0] ?? [];
  const figure = time > HELD_NOTABLY * item[DURATION] && make("b", duration(Math.min(time, item[DURATION])));
  return figure && [" For ", figure, " of it an event loop was held, above all by ", make("code", name), "."];
}

/** A collection holds the GIL, so one on another thread counts in this unit's split as a wait for the GIL. */
function collectedMeanwhile(timeline, item) {
  const { gil, gc } = splitOf(item) ?? {};
  const time = Math.min(during(timeline, item, "gc").reduce((sum, [, part]) => sum + part, 0) - gc, gil);
  const figure = time >= NOTABLE_WAIT * item[DURATION] && make("b", duration(time));
  return figure && [" The garbage collector held the GIL on another thread for ", figure, "."];
}

function stepTable(page, route, steps, { noun, compared, blamed }) {
  const scope = page.data.scopes.find(({ kind, name }) => kind === "route" && name === route);
  const longest = Math.max(...steps.flatMap((step) => [step.time, step.usual]));
  const rows = steps.map((step, index) => {
    const { key, name, origin, place } = step.about;
    const open = () => change(toFunction(page, step.number, scope, page.measures[0].name));
    const extra = step.time - step.usual;
    const difference = (extra > 0 ? "+" : extra < 0 ? "−" : "") + duration(Math.abs(extra));
    return make(
      step === blamed ? "tr.pickable.chosen" : "tr.pickable",
      { onclick: open },
      make(
        "td.name.step",
        { title: key, style: { "--depth": step.depth } },
        make(`i.swatch.${origin}`),
        action(`step ${index}`, null, name),
        make("span.place", place),
      ),
      barCell(duration(step.time), step.time / longest),
      compared && [
        barCell(duration(step.usual), step.usual / longest),
        minor(numberCell(Math.abs(extra) > longest / 100 ? difference : UNKNOWN)),
      ],
    );
  });
  const headings = [make("th", "What it did, with callees"), `this ${noun}`];
  return make("div", { id: "steps" }, table(compared ? [...headings, "usual", minor("difference")] : headings, rows));
}

function whyNoSteps(page, item, noun) {
  const { data, units } = page;
  if (!Object.keys(data.breakdowns).length) {
    const modes = "`tbprof wall`, `cpu` and `both` keep those of each route's first, slowest and a few others.";
    return notice(prose(`This recording has ${data.live ? "as yet " : ""}no calls of single ${noun}s. ${modes}`));
  }
  const distance = (other) => Math.abs(other[DURATION] - item[DURATION]);
  const [nearest] = units
    .get(data.timeline.names[item[NAME]])
    .filter((other) => data.breakdowns[other[START]])
    .sort((a, b) => distance(a) - distance(b));
  const offer = (text) => make("a", { href: linkTo(toUnit(page, nearest)), "data-key": "nearest" }, text);
  return notice(
    `The calls of this ${noun} were not kept: only those of each route's first, slowest and a few others are. `,
    nearest
      ? offer(`Open the nearest in latency that was kept, which took ${duration(nearest[DURATION])}`)
      : "None of this route's is on this page.",
  );
}

function unitCard(page, item) {
  const { timeline, breakdowns, routes } = page.data;
  const [name, kind] = [timeline.names[item[NAME]], timeline.kinds[item[NAME]]];
  const noun = unitNoun(kind);
  const median = routes.find((route) => route.name === name)?.p50;
  const kept = breakdowns[item[START]];
  const usual = page.units.get(name).find((other) => (kept ? other[START] === kept.usual : other[DURATION] <= median));
  const steps = (kept?.steps ?? []).map(([depth, number, time, usualTime]) => ({
    depth,
    number,
    about: page.functions[number],
    time,
    usual: usualTime,
  }));
  const cause = usual && item[DURATION] > NOTABLY_SLOWER * usual[DURATION] && causeOf(item, usual, steps);

  const cited = steps.find((step) => step.about.key === setting("step"));
  const facts = [["at", moment(item[START], 1e6)], ...outcomeOf(item, kind)].map((fact) => fact.join(" "));
  const zoom = make("a", { href: linkTo(around(item)), "data-key": "zoom" }, "Zoom to it");
  const close = action("close unit", closeUnit, make("span.link", "Close"));
  const sides = [{ title: `this ${noun}`, item }];
  if (usual && usual !== item) {
    sides.push({
      title: make("a", { href: linkTo(toUnit(page, usual)), "data-key": "usual" }, "a usual one"),
      item: usual,
    });
  }
  return [
    make("h2", make("span.subject", routeName(name)), make("small", facts.join(", ")), make("span.links", zoom, close)),
    make(
      "p.verdict",
      `This ${noun}${kept?.first ? ", its route's first," : ""} took `,
      make("b", duration(item[DURATION])),
      median ? `, and the median is ${duration(median)}. ` : ". ",
      cause ? [cause.name, " took ", make("b", duration(cause.extra)), " more than usual."] : null,
      heldUp(timeline, item),
      collectedMeanwhile(timeline, item),
      heldMeanwhile(timeline, item),
    ),
    item[START] in page.data.urls
      ? make("p.verdict", "It asked for ", make("code.url", page.data.urls[item[START]]))
      : null,
    splitOf(item) ? splitTable(page.data, sides) : null,
    kept
      ? steps.length > 0 &&
        stepTable(page, name, steps, { noun, compared: Boolean(usual), blamed: cited ?? cause?.step })
      : whyNoSteps(page, item, noun),
  ];
}

export function closeUnit() {
  change({ unit: null, step: null });
  byId("tracks").focus({ preventScroll: true });
}

export function chosenUnit({ units }) {
  const start = setting("unit");
  return start && [...units.values()].flat().find((item) => String(item[START]) === start);
}

export function drawUnit(page, item) {
  const card = byId("unit");
  const isNew = page.arrived || setting("unit") !== shownUnit;
  const hadFocus = card.contains(document.activeElement);
  shownUnit = setting("unit");
  card.hidden = !shownUnit;
  if (card.hidden) return;
  fill(card, item ? unitCard(page, item) : notice("The request that this link names is not on this page."));
  if (isNew) card.scrollIntoView({ block: "nearest" });
  if (isNew && hadFocus) card.focus({ preventScroll: true });
}
