// A memory recording by line: whose code holds the bytes, and which lines allocated them.

import { action, barCell, heading, make, minor, numberCell, table } from "./dom.js";
import { toFunction } from "./links.js";
import { routeName } from "./routes.js";
import { change } from "./state.js";

const MOST_SHOWN = 15;
const SMALLEST_SHOWN = 0.005; // of the largest

/** `describe(row)` gives what follows the line's place. */
function lineTable(page, scope, all, describe) {
  const { functions, measures, measure } = page;
  const largest = all.filter((row) => row[measure.name]).sort((a, b) => b[measure.name] - a[measure.name]);
  const large = largest.filter((row) => row[measure.name] >= SMALLEST_SHOWN * largest[0][measure.name]);
  const rows = large.slice(0, MOST_SHOWN).map((row) => {
    const { key, name, file } = functions[row.function];
    return make(
      "tr.pickable",
      { onclick: () => change(toFunction(page, row.function, scope, measure.name)) },
      make(
        "td.name.whole",
        action(`line ${key} ${row.line} ${row.route ?? ""} ${row.activity ?? ""}`, null, name),
        make("span.place", file && `${file}:${row.line}`),
        make("div.muted", describe(row)),
      ),
      measures.map((other) =>
        other === measure
          ? barCell(other.spell(row[other.name]), row[other.name] / largest[0][other.name])
          : minor(numberCell(other.spell(row[other.name]))),
      ),
    );
  });
  const figures = measures.map((other) => (other === measure ? other.short : minor(other.short)));
  return rows.length > 0 && table([make("th", "line"), ...figures], rows);
}

export function holderCard(page) {
  const { data, scope } = page;
  const holders = (data.memory?.holders ?? []).filter((row) => scope.kind === "all" || row[scope.kind] === scope.name);
  const purpose = ({ route, activity, imported }) => [
    route ? routeName(route) : (data.activities.find(({ name }) => name === activity)?.title ?? activity),
    imported && make("span.badge", "what it imported"),
  ];
  const rows = lineTable(page, scope, holders, purpose);
  const title = heading("Who holds it", "By the nearest function of yours, at its costliest line.");
  return rows && make("div.card.flush", { id: "holders" }, title, rows);
}

export function allocationCard(page) {
  const rows = lineTable(page, null, page.data.memory?.lines ?? [], ({ source }) => source);
  const blocks = page.data.memory?.inBlocks
    ? " Small objects count in blocks of 1 MB, on the line that needed one."
    : "";
  const title = heading("Costliest lines", `Of the whole run, with what C code allocated for them.${blocks}`);
  return rows && make("div.card.flush", { id: "allocations" }, title, rows);
}
