// The database statements that ran under the filter.

import { barCell, byId, heading, make, minor, numberCell, table } from "./dom.js";
import { UNKNOWN, count, duration } from "./format.js";
import { setting } from "./state.js";

const MOST_STATEMENTS = 12;

let shownStatement = null;

/** Scroll to the statement that the link names, once. */
export function revealStatement() {
  const row = byId("statements")?.querySelector(".chosen");
  if (setting("statement") !== shownStatement) row?.scrollIntoView({ block: "center" });
  shownStatement = setting("statement");
}

export function statementTable({ data, scope }) {
  const isCited = ({ statement }) => statement === setting("statement");
  const all = data.queries.filter((query) => scope.kind === "all" || query[scope.kind] === scope.name);
  const shown = all.filter((query, rank) => rank < MOST_STATEMENTS || isCited(query));
  const longest = Math.max(...shown.map(({ time }) => time));
  const rows = shown.map((query) =>
    make(
      isCited(query) ? "tr.chosen" : "tr",
      make(
        "td.name.whole",
        query.statement,
        make("span.place", [query.route || `outside ${data.unitsTitle}`, query.asker].filter(Boolean).join(", from ")),
      ),
      numberCell(count(query.times)),
      minor(numberCell(query.route ? count(query.most) : UNKNOWN)),
      minor(numberCell(duration(query.slowest))),
      barCell(duration(query.time), query.time / longest),
    ),
  );
  const headings = [make("th", "statement"), "times", minor(`most in one ${data.noun}`), minor("slowest"), "total"];
  const rest = all.length > shown.length ? ` ${shown.length} of ${count(all.length)}; pick a route for its own.` : "";
  const title = heading("Statements", `Without their values.${rest}`);
  return rows.length > 0 && make("div.card.flush", { id: "statements" }, title, table(headings, rows));
}
