// Moments of the run as the time of day on the machine that recorded it, whatever the browser's own zone is.

const DAY = 86400e3;
const DAY_NAME = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric", timeZone: "UTC" });
const ROUND_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

// Without them, as for an old recording, a moment is the seconds since the start.
let clockReadings = null;
let hasSeveralDays = false;
let hasSeveralZones = false;

const readingAt = (time) => clockReadings.findLast((reading) => reading.moment <= time) ?? clockReadings[0];

/** Whole seconds, as if its zone were UTC, and the nanoseconds beyond them. One number could not hold both. */
function localTime(time) {
  const { moment: read, local } = readingAt(time);
  const nanoseconds = Math.round((local % 1000) * 1e3) * 1e3 + time - read;
  const carried = Math.floor(nanoseconds / 1e9);
  return [Math.floor(local / 1000) + carried, nanoseconds - carried * 1e9];
}

export function setClock({ clock, timeline: { start, end } }) {
  clockReadings = clock;
  if (!clock) return;
  const [first, last] = [start, end].map((time) => Math.floor((localTime(time)[0] * 1000) / DAY));
  hasSeveralDays = first !== last;
  hasSeveralZones = readingAt(start).zone !== readingAt(end).zone;
}

/** With as many digits as tell apart two moments that are `step` from each other. */
export function moment(time, step) {
  const digits = Math.max(0, Math.min(9, 9 - Math.floor(Math.log10(step))));
  if (!clockReadings) return `${(time / 1e9).toFixed(digits)} s`;
  const [seconds, nanoseconds] = localTime(time);
  const date = new Date(seconds * 1000);
  const fraction = digits ? `.${String(Math.floor(nanoseconds)).padStart(9, "0").slice(0, digits)}` : "";
  const parts = [hasSeveralDays && DAY_NAME.format(date), date.toISOString().slice(11, 19) + fraction];
  return [...parts, hasSeveralZones && readingAt(time).zone].filter(Boolean).join(" ");
}

function roundStep(rough) {
  const seconds = clockReadings && rough > 1e9 && ROUND_SECONDS.find((each) => each * 1e9 >= rough);
  if (seconds) return seconds * 1e9;
  if (clockReadings && rough > 1e9) return Math.ceil(rough / (DAY * 1e6)) * DAY * 1e6;
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
}

/** Round moments in the range, as far apart as their labels need. */
export function ticks({ from, to }, pixels) {
  const room = Math.max(100, 9 * moment(from, (to - from) / 20).length);
  const step = roundStep(((to - from) * room) / Math.max(pixels, room));
  const [seconds, nanoseconds] = clockReadings ? localTime(from) : [0, from];
  const past = (((seconds % (DAY / 1000)) * 1e9 + nanoseconds) % step) + (nanoseconds < 0 ? step : 0);
  const times = [];
  for (let time = from + ((step - past) % step); time <= to; time += step) times.push(time);
  return { step, times };
}
