// Source code with the hits and the time of each line, and the costliest lines of all.

import { action, barCell, byId, fill, heading, make, minor, notice, numberCell, table } from "./dom.js";
import { count, duration, percent } from "./format.js";
import { change, setting } from "./state.js";

const MOST_COSTLY_LINES = 10;

let shownLine;

export function listingTable({ functions }, listing) {
  const first = functions[listing.function].line;
  const rows = listing.lines.map(([text, hits, time], offset) => {
    const share = time / listing.time || 0;
    const [calls, total, each, part] = hits
      ? [count(hits), duration(time), duration(time / hits), percent(share)]
      : [hits === 0 ? "0" : "", "", "", ""];
    return make(
      hits === 0 ? "tr.muted" : "tr",
      { style: { "--heat": share }, "aria-current": String(first + offset) === setting("line") ? "location" : null },
      make("td.number.line", String(first + offset)),
      [minor(numberCell(calls)), numberCell(total), minor(numberCell(each)), minor(numberCell(part))],
      make("td.code", text),
    );
  });
  const headings = ["line", minor("hits"), "time", minor("per hit"), minor("share"), make("th", "source")];
  return make("div.listing", { "data-key": `source ${functions[listing.function].key}` }, table(headings, rows));
}

function costliestLines({ data, functions }) {
  // The time of a recursive function's line is counted once for each level.
  const lines = data.listings
    .filter((listing) => !listing.recursive)
    .flatMap((listing) => {
      const about = functions[listing.function];
      return listing.lines.map(([text, hits, time], offset) => ({
        about,
        line: about.line + offset,
        text,
        hits,
        time,
      }));
    })
    .filter(({ time }) => time > 0)
    .sort((a, b) => b.time - a.time)
    .slice(0, MOST_COSTLY_LINES);
  const rows = lines.map(({ about, line, text, hits, time }) =>
    make(
      about.key === setting("function") && String(line) === setting("line") ? "tr.pickable.chosen" : "tr.pickable",
      { onclick: () => change({ function: about.key, line }) },
      make("td.name", { title: text.trim() }, action(`line ${about.key} ${line}`, null, text.trim() || `line ${line}`)),
      make("td.muted.minor", `${about.name}, ${about.file}:${line}`),
      minor(numberCell(count(hits))),
      barCell(duration(time), time / lines[0].time),
    ),
  );
  const headings = [make("th", "line"), make("th.minor", "in"), minor("hits"), "time"];
  const title = heading("Costliest lines", "A line's time includes what it calls.");
  return rows.length > 0 && make("div.card.flush", { id: "costliest-lines" }, title, table(headings, rows));
}

export function whyNoSource({ data }) {
  return data.listings.length ? null : "No lines were timed in this recording. `tbprof lines` times them.";
}

export function drawSource(page) {
  const { data, functions } = page;
  const chosen =
    data.listings.find((listing) => functions[listing.function].key === setting("function")) ?? data.listings[0];
  const rows = data.listings.map((listing) => {
    const { key, name } = functions[listing.function];
    return make(
      listing === chosen ? "tr.pickable.chosen" : "tr.pickable",
      { onclick: () => change({ function: key, line: null }) },
      make("td.name.whole", { title: key }, action(`listing ${key}`, null, name)),
      barCell(listing.recursive ? "recursive" : duration(listing.time), listing.time / data.listings[0].time),
    );
  });
  const { key, name, place } = functions[chosen.function];
  fill(
    byId("source"),
    page.scope.kind !== "all" && notice("Lines are timed for the whole run, so the filter does not apply here."),
    costliestLines(page),
    make(
      "div.split.narrow-first",
      make("div.card.flush", { id: "listings" }, table([make("th", "function"), "time"], rows)),
      make("div.card.flush", heading(name, place), listingTable(page, chosen)),
    ),
  );
  const line = `${key} ${setting("line")}`;
  if (line !== shownLine) byId("source").querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
  shownLine = line;
}
