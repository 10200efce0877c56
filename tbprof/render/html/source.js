// Source code with the hits and the time of each line, the costliest lines, and those that findings name.

import { action, barCell, byId, fill, heading, make, minor, notice, numberCell, prose, table } from "./dom.js";
import { focusRow } from "./focus.js";
import { count, duration, percent } from "./format.js";
import { allocationCard } from "./memory.js";
import { change, setting } from "./state.js";

const MOST_COSTLY_LINES = 10;

let shownLine;
// A live run changes which listing is the costliest, and the one that is being read must stay.
let shownListing;

export function listingTable({ functions }, listing) {
  const first = functions[listing.function].line;
  const rows = listing.lines.map(([text, hits, time, share], offset) => {
    const [calls, total, each, part] = hits
      ? [count(hits), duration(time), duration(time / hits), percent(share)]
      : [hits === 0 ? "0" : "", "", "", ""];
    return make(
      hits === 0 ? "tr.muted" : "tr",
      {
        style: { "--heat": share ?? 0 },
        "aria-current": String(first + offset) === setting("line") ? "location" : null,
      },
      make("td.number.line", String(first + offset)),
      [calls, total, each, part].map(numberCell),
      make("td.code", text),
    );
  });
  const headings = ["line", "hits", "time", "per hit", "share", make("th", "source")];
  return make("div.listing", { "data-key": `source ${functions[listing.function].key}` }, table(headings, rows));
}

export function costliestLines({ data, functions }) {
  const all = data.costliestLines.map(([number, line, passesOn]) => {
    const about = functions[number];
    const [text, hits, time] =
      data.listings.find((listing) => listing.function === number).lines[line - about.line] ?? [];
    return { about, line, passesOn, text: text?.trim(), hits: hits ?? null, time: time ?? null };
  });
  const shown = setting("lines") === "all" ? all : all.slice(0, MOST_COSTLY_LINES);
  const longest = Math.max(...shown.map(({ time }) => time));
  const rows = shown.map(({ about, line, passesOn, text, hits, time }) =>
    make(
      about.key === setting("function") && String(line) === setting("line") ? "tr.pickable.chosen" : "tr.pickable",
      { onclick: () => change({ view: "source", function: about.key, line }) },
      make(
        "td.name",
        { title: text },
        action(`line ${about.key} ${line}`, null, text || `line ${line}`),
        passesOn && make("span.badge", "caller"),
      ),
      make("td.muted.minor", `${about.name}, ${about.file}:${line}`),
      minor(numberCell(count(hits))),
      barCell(duration(time), time / longest),
    ),
  );
  const showAll = () => {
    change({ lines: "all" }, { replace: true });
    focusRow("section:not([hidden]) .costliest-lines tbody tr", shown.length);
  };
  const more = action("more lines", showAll, make("span.link", `Show ${count(all.length - shown.length)} more`));
  const headings = [make("th", "line"), make("th.minor", "in"), minor("hits"), "time"];
  const title = heading(
    "Costliest lines",
    "A line's time includes what it calls. Callers of timed functions rank lower.",
  );
  const rest = all.length > shown.length && make("p.more", more);
  return rows.length > 0 && make("div.card.flush.costliest-lines", title, table(headings, rows), rest);
}

const quoting = ({ findings, otherWork }) => [...findings, ...otherWork].filter((finding) => finding.source);

/** A sentence for each file that a finding names and the page does not quote. */
function unquoted({ data, functions }) {
  const findings = [...data.findings, ...data.otherWork].filter((finding) => finding.whyUnquoted);
  return [...new Set(findings.map((one) => `${functions[one.function].file} is not quoted: ${one.whyUnquoted}.`))];
}

export function whyNoSource(page) {
  const { data } = page;
  if (data.listings.length || data.memory || quoting(data).length) return null;
  return [...unquoted(page), "No lines were timed in this recording. `tbprof lines` times them."].join(" ");
}

function excerptCards({ data, functions, measure }) {
  const timed = new Set(data.listings.map((listing) => listing.function));
  const cited = quoting(data).filter((finding) => !timed.has(finding.function));
  const placeOf = (finding) => `${finding.function} ${finding.line}`;
  return [...new Set(cited.map(placeOf))].map((place) => {
    const findings = cited.filter((finding) => placeOf(finding) === place);
    const [{ function: number, line, source }] = findings;
    const { key, name, file } = functions[number];
    const chosen = key === setting("function") && String(line) === setting("line");
    const times = source.times?.map((amounts) => amounts.map((amount) => amount[measure.name] ?? 0));
    const longest = times && Math.max(...times.map(([, total]) => total), 1);
    const rows = source.lines.map((text, offset) => {
      const named = source.first + offset === line;
      const heat = times ? times[offset][1] / longest : named ? 0.4 : 0;
      return make(
        "tr",
        { style: { "--heat": heat }, "aria-current": named && chosen ? "location" : null },
        make("td.number.line", String(source.first + offset)),
        times?.[offset].map((time) => numberCell(time ? duration(time) : "")) ?? null,
        make("td.code", text),
      );
    });
    const listing = make(
      "div.listing",
      table(["line", ...(times ? ["own", "total"] : []), make("th", "source")], rows),
    );
    const reasons = findings.map(({ subject, headline, detail }) =>
      make("li", make("code", subject), `: ${headline}; `, prose(detail)),
    );
    const title = heading(name, `${file}:${line}`);
    return make("div.card.flush.excerpt", { "data-key": `${key} ${line}` }, title, make("ul", reasons), listing);
  });
}

function timedCards(page) {
  const { data, functions } = page;
  const listingOf = (wanted) => data.listings.find((listing) => functions[listing.function].key === wanted);
  const costliest = functions[data.costliestLines[0]?.[0]]?.key;
  const chosen = [setting("function"), shownListing, costliest].map(listingOf).find(Boolean) ?? data.listings[0];
  shownListing = functions[chosen.function].key;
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
      make(
        "div.card.flush",
        heading(name, [place, chosen.remark].filter(Boolean).join(", ")),
        listingTable(page, chosen),
      ),
    ),
  ];
}

export function drawSource(page) {
  const excerpts = excerptCards(page);
  const isSampled = quoting(page.data).some(({ source }) => source.times);
  const timing = isSampled
    ? " Their times are sampled over the whole run, and a total includes what the line calls."
    : " `tbprof lines` times each line.";
  const closer = page.measure.isTime ? timing : "";
  const about = `The lines that the findings name, with their strings and comments left out.${closer}`;
  fill(
    byId("source"),
    page.data.listings.length > 0 && timedCards(page),
    allocationCard(page),
    excerpts.length > 0 && notice(prose(about)),
    excerpts,
    unquoted(page).map((sentence) => notice(sentence)),
  );
  const line = `${setting("function")} ${setting("line")}`;
  if (page.arrived || line !== shownLine)
    byId("source").querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
  shownLine = line;
}
