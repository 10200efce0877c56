// Painting the tracks of the timeline, and finding what lies under the pointer.

import { ticks } from "./clock.js";
import { hashOf } from "./format.js";
import { DURATION, LANE, NAME, START, VALUE, hasFailed, waitingPart } from "./items.js";

const LANE_HEIGHT = 20;
const TALLEST_TRACK = 200;
const CHART_HEIGHT = 44;
const TRACK_PADDING = 4;
const REACH = 3;
const WAITING_OPACITY = 0.3;

const isChart = (track) => ["counter", "rate", "memory"].includes(track.kind);
const laneHeight = (track) => Math.min(LANE_HEIGHT, TALLEST_TRACK / track.lanes);

export const trackHeight = (track) =>
  2 * TRACK_PADDING + (isChart(track) ? CHART_HEIGHT : laneHeight(track) * track.lanes);

export function palette() {
  const style = getComputedStyle(document.documentElement);
  const read = (name) => style.getPropertyValue(`--${name}`).trim();
  const series = [0, 1, 2, 3, 4, 5, 6, 7].map((number) => read(`series-${number}`));
  return {
    series,
    text: read("frame-text"),
    ink: read("text"),
    line: read("line"),
    accent: read("accent"),
    bad: read("bad"),
    font: read("sans"),
  };
}

function paintSlices(context, track, xOf, view) {
  const lane = laneHeight(track);
  const paintedTo = [];
  for (const item of track.items) {
    if (item[START] > view.to) break;
    if (item[START] + item[DURATION] < view.from) continue;
    const left = Math.max(xOf(item[START]), 0);
    const width = Math.max(Math.min(xOf(item[START] + item[DURATION]), view.pixels) - left, 1.5);
    // Thousands of slices can share a pixel. A failure is painted even so.
    if (!hasFailed(item) && left + width < paintedTo[item[LANE]] + 0.5) continue;
    paintedTo[item[LANE]] = left + width;
    const top = TRACK_PADDING + item[LANE] * lane;
    const name = view.names[item[NAME]];
    const { series, bad, text } = view.colours;
    context.fillStyle = hasFailed(item) ? bad : series[(view.routeRanks.get(name) ?? hashOf(name)) % series.length];
    const [length, height] = [width > 4 ? width - 1 : width, lane > 4 ? lane - 1 : lane];
    const begun = track.kind === "request" ? xOf(item[START] + waitingPart(item)) : left;
    // Some of it stays solid, however short its work was.
    const waiting = Math.max(Math.min(begun - left, length - 1.5), 0);
    context.fillRect(left + waiting, top, length - waiting, height);
    context.globalAlpha = WAITING_OPACITY;
    context.fillRect(left, top, waiting, height);
    context.globalAlpha = 1;
    if (width > 40 && lane >= 14) {
      context.save();
      context.beginPath();
      context.rect(left, top, width - 5, lane);
      context.clip();
      context.fillStyle = text;
      context.fillText(name, left + 5, top + lane / 2);
      context.restore();
    }
  }
}

function outline(context, track, xOf, { chosen, pixels, colours }) {
  const left = Math.max(xOf(chosen[START]), -3);
  const width = Math.min(xOf(chosen[START] + chosen[DURATION]), pixels + 3) - left;
  if (width < 0) return;
  context.strokeStyle = colours.ink;
  context.lineWidth = 2;
  context.strokeRect(left, TRACK_PADDING + chosen[LANE] * laneHeight(track) - 1, width, laneHeight(track) + 1);
}

function paintMarkers(context, track, xOf, view) {
  const middle = TRACK_PADDING + LANE_HEIGHT / 2;
  let last = -Infinity;
  context.fillStyle = view.colours.accent;
  for (const item of track.items) {
    const x = xOf(item[START]);
    if (x < -5 || x > view.pixels + 5 || x - last < 1) continue;
    last = x;
    context.fill(new Path2D(`M${x} ${middle - 6}l5 6l-5 6l-5 -6z`));
  }
}

function paintChart(context, track, xOf, view) {
  const [low, high] = track.items.reduce(
    ([a, b], item) => [Math.min(a, item[VALUE]), Math.max(b, item[VALUE])],
    [0, 0],
  );
  const yOf = (value) => TRACK_PADDING + CHART_HEIGHT * (1 - (value - low) / (high - low || 1));
  const clamped = (time) => Math.max(-2, Math.min(xOf(time), view.pixels + 2));
  let y = yOf(0);
  context.beginPath();
  context.moveTo(clamped(track.items[0][START]), y);
  for (const item of track.items) {
    context.lineTo(clamped(item[START]), y);
    y = yOf(item[VALUE]);
    context.lineTo(clamped(item[START]), y);
  }
  // A counter keeps its value, but a process's memory goes when it does.
  const right = track.kind === "memory" ? clamped(track.items.at(-1)[START]) + 2 : view.pixels + 2;
  context.lineTo(right, y);
  context.strokeStyle = context.fillStyle = view.colours.accent;
  context.stroke();
  context.lineTo(right, yOf(0));
  context.globalAlpha = 0.2;
  context.fill();
}

/** `view` has the range `from` and `to`, its width in `pixels`, the `colours`, the `names` and the `chosen` unit. */
export function paintTrack(canvas, track, view) {
  const height = trackHeight(track);
  canvas.width = view.pixels * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${view.colours.font}`;
  context.textBaseline = "middle";
  const xOf = (time) => ((time - view.from) / (view.to - view.from)) * view.pixels;
  context.fillStyle = view.colours.line;
  for (const time of ticks(view, view.pixels).times) context.fillRect(Math.round(xOf(time)), 0, 1, height);
  const paint = isChart(track) ? paintChart : track.kind === "marker" ? paintMarkers : paintSlices;
  paint(context, track, xOf, view);
  if (track.items.includes(view.chosen)) outline(context, track, xOf, view);
}

export function itemAt(track, view, x, y) {
  const scale = (view.to - view.from) / view.pixels;
  const time = view.from + x * scale;
  if (isChart(track)) return track.items.findLast((item) => item[START] <= time);
  const lane = Math.floor((y - TRACK_PADDING) / laneHeight(track));
  const gap = (item) => Math.max(item[START] - time, time - item[START] - item[DURATION]);
  const near = track.items.filter((item) => item[LANE] === lane && gap(item) <= REACH * scale);
  return near.sort((a, b) => gap(a) - gap(b))[0];
}
