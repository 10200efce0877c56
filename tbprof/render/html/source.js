// Source code with the hits and the time of each line.

import { action, barCell, byId, fill, heading, make, numberCell, table } from "./dom.js";
import { count, duration, percent } from "./format.js";
import { change, setting } from "./state.js";

export function listingTable({ functions }, listing) {
  const first = functions[listing.function].line;
  const rows = listing.lines.map(([text, hits, time], offset) => {
    const share = time / listing.time || 0;
    const figures = hits
      ? [count(hits), duration(time), duration(time / hits), percent(share)]
      : [hits === 0 ? "0" : "", "", "", ""];
    return make(
      hits === 0 ? "tr.muted" : "tr",
      { style: { "--heat": share } },
      make("td.number.muted", String(first + offset)),
      figures.map(numberCell),
      make("td.code", text),
    );
  });
  return make("div.listing", table(["line", "hits", "time", "per hit", "share", make("th", "source")], rows));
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
      { onclick: () => change({ function: key }) },
      make("td.name", { title: key }, action(`listing ${key}`, null, name)),
      barCell(listing.recursive ? "recursive" : duration(listing.time), listing.time / data.listings[0].time),
    );
  });
  const { name, place } = functions[chosen.function];
  fill(
    byId("source"),
    page.scope.kind !== "all" &&
      make("p.notice", "Lines are timed for the whole run, so the filter does not apply here."),
    make(
      "div.split.narrow-first",
      make("div.card.flush", table([make("th", "function"), "time"], rows)),
      make("div.card.flush", heading(name, place), listingTable(page, chosen)),
    ),
  );
}
