// Source code with the hits and the time of each line, the costliest lines, and those that findings name.

import { action, barCell, byId, fill, heading, make, minor, notice, numberCell, prose, table } from "./dom.js";
import { count, duration, percent } from "./format.js";
import { allocationCard } from "./memory.js";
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

const quoting = ({ findings, otherWork }) => [...findings, ...otherWork].filter((finding) => finding.source);

export function whyNoSource({ data }) {
  if (data.listings.length || data.memory || quoting(data).length) return null;
  return "No lines were timed in this recording. `tbprof lines` times them.";
}

function excerptCards({ data, functions }) {
  const timed = new Set(data.listings.map((listing) => listing.function));
  const cited = quoting(data).filter((finding) => !timed.has(finding.function));
  const placeOf = (finding) => `${finding.function} ${finding.line}`;
  return [...new Set(cited.map(placeOf))].map((place) => {
    const findings = cited.filter((finding) => placeOf(finding) === place);
    const [{ function: number, line, source }] = findings;
    const { key, name, file } = functions[number];
    const chosen = key === setting("function") && String(line) === setting("line");
    const rows = source.lines.map((text, offset) => {
      const named = source.first + offset === line;
      return make(
        "tr",
        { style: { "--heat": named ? 0.4 : 0 }, "aria-current": named && chosen ? "location" : null },
        make("td.number.line", String(source.first + offset)),
        make("td.code", text),
      );
    });
    const listing = make("div.listing", table(["line", make("th", "source")], rows));
    const reasons = findings.map(({ subject, headline, detail }) =>
      make("li", make("code", subject), `: ${headline}; `, prose(detail)),
    );
    const title = heading(name, `${file}:${line}`);
    return make("div.card.flush.excerpt", { "data-key": `${key} ${line}` }, title, make("ul", reasons), listing);
  });
}

function timedCards(page) {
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
  const { name, place } = functions[chosen.function];
  return [
    page.scope.kind !== "all" && notice("Lines are timed for the whole run, so the filter does not apply here."),
    costliestLines(page),
    make(
      "div.split.narrow-first",
      make("div.card.flush", { id: "listings" }, table([make("th", "function"), "time"], rows)),
      make("div.card.flush", heading(name, place), listingTable(page, chosen)),
    ),
  ];
}

export function drawSource(page) {
  const excerpts = excerptCards(page);
  const closer = page.measure.isTime ? " `tbprof lines` times each line." : "";
  const about = `The lines that the findings name, with their strings and comments left out.${closer}`;
  fill(
    byId("source"),
    page.data.listings.length > 0 && timedCards(page),
    allocationCard(page),
    excerpts.length > 0 && notice(prose(about)),
    excerpts,
  );
  const line = `${setting("function")} ${setting("line")}`;
  if (page.arrived || line !== shownLine)
    byId("source").querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
  shownLine = line;
}
