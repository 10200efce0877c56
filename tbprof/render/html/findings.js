// The findings, as on the first screen, each with links to its evidence.

import { action, heading, make, prose } from "./dom.js";
import { count } from "./format.js";
import { sumUp } from "./frames.js";
import { START, around } from "./items.js";
import { routeName } from "./routes.js";
import { change, linkTo, setting } from "./state.js";

const FINDINGS_AT_FIRST = 9; // as many as the first screen can have

/** The frame that best matches a stack. Pruning may have taken its end, and estimated stacks may differ higher up. */
function frameOf({ data, tree, functions }, stack, scope) {
  const totals = sumUp(tree, data.flame.own[data.measure] ?? []);
  for (let depth = stack.length; depth > 0; depth--) {
    const matches = [];
    tree.frames.forEach((frame, node) => {
      if (frame !== functions[stack[depth - 1]] || !(totals[node] > 0)) return;
      const above = [];
      for (let at = node; at >= 0; at = tree.parents[at]) above.push(tree.frames[at]);
      const agreeing = above.findIndex((caller, up) => caller !== functions[stack[depth - 1 - up]]);
      matches.push({ node, agreeing, inScope: above.some(({ key }) => key === `${scope?.kind} ${scope?.name}`) });
    });
    matches.sort((a, b) => b.inScope - a.inScope || b.agreeing - a.agreeing || totals[b.node] - totals[a.node]);
    if (matches.length) return matches[0];
  }
  return null;
}

/** Pairs of a title and the settings that show it. */
function evidenceOf(page, finding) {
  const { data, functions, tree, units } = page;
  const scope = data.scopes.findLast(({ kind, name }) => finding[kind] === name);
  const about = functions[finding.function];
  const frame = frameOf(page, finding.stack, scope);
  const unit = units.get(finding.route)?.find((item) => item[START] === finding.unit);
  const hasLines = finding.source || data.listings.some((listing) => listing.function === finding.function);
  const within = page.settingsFor(scope);
  const everywhere = { ...page.settingsFor(null), from: null, to: null };
  return [
    frame && [
      "Flame graph",
      { ...(frame.inScope ? within : everywhere), view: "flame", zoom: tree.ids[frame.node].toString(36) },
    ],
    hasLines && ["Source", { ...everywhere, view: "source", function: about.key, line: finding.line }],
    about && data.scopes[0].functions.length > 0 && ["Callers", { ...within, view: "functions", function: about.key }],
    finding.statement && ["Statement", { ...within, view: "overview", statement: finding.statement }],
    (unit || finding.moment) && [
      "Timeline",
      { ...everywhere, view: "timeline", unit: unit ? finding.unit : null, ...around(finding.moment ?? unit) },
    ],
  ].filter(Boolean);
}

function findingItem(page, finding, rank) {
  const about = page.functions[finding.function];
  const key = [finding.kind, finding.subject, about?.key].join(" ");
  const line = finding.source?.lines[finding.line - finding.source.first].trim();
  const links = evidenceOf(page, finding).map(([title, settings]) =>
    make("a", { href: linkTo({ clock: null, search: null, ...settings }), "data-key": `${key} ${title}` }, title),
  );
  return make(
    "li",
    { "data-key": key, value: rank + 1 },
    make(
      "div.words",
      make("p.lead", make("span.subject", routeName(finding.subject)), ": ", finding.headline),
      make("p.detail", prose(finding.detail)),
      finding.remarks.map((remark) => make("p.muted", prose(remark))),
    ),
    make(
      "div.evidence",
      about?.file ? make("code.muted", `${about.file}:${finding.line}`) : null,
      line ? make("code.quoted", { title: line }, line) : null,
      make("span.links", links),
    ),
  );
}

export function findingsCard(page) {
  const { data, scope } = page;
  const ranked = [...data.findings.entries()];
  const all = ranked.filter(([, finding]) => scope.kind === "all" || finding[scope.kind] === scope.name);
  const shown = setting("findings") === "all" ? all : all.slice(0, FINDINGS_AT_FIRST);
  const showAll = () => change({ findings: "all" }, { replace: true });
  const more = action("more findings", showAll, make("span.link", `Show ${count(all.length - shown.length)} more`));
  return (
    all.length > 0 &&
    make(
      "div.card.flush",
      { id: "findings" },
      heading(page.measure.isTime ? "What is slow" : "What holds memory", scope.kind === "all" ? "" : scope.title),
      make(
        "ol",
        shown.map(([rank, finding]) => findingItem(page, finding, rank)),
      ),
      all.length > shown.length && make("p.more", more),
      data.next && scope.kind === "all" ? make("p.next", make("span.muted", "Next: "), make("code", data.next)) : null,
    )
  );
}
