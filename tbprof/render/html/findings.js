// The findings, as on the first screen, each with links to its evidence.

import { action, heading, make, prose } from "./dom.js";
import { evidenceOf } from "./evidence.js";
import { focusRow } from "./focus.js";
import { byteSize, count, duration } from "./format.js";
import { routeName } from "./routes.js";
import { change, linkTo, setting } from "./state.js";

/** The gain ranks a finding. Work that nobody waited for has only its time, and memory only its size. */
function stakeOf({ gain, time, size }, isRanked) {
  if (!time) return make("b", byteSize(size));
  if (!gain || !isRanked) return make("b", duration(time));
  const title = `What people would get back in all if this were mended. They waited ${duration(time)} for it.`;
  return make("span", { title }, make("b", duration(gain)), make("small.muted", " to gain"));
}

/** `evidence` has pairs of a link's title and its settings. */
export function findingItem(functions, finding, rank, evidence) {
  const about = functions[finding.function];
  const key = [finding.kind, finding.subject, about?.key].join(" ");
  const line = finding.source?.lines[finding.line - finding.source.first].trim();
  const links = evidence.map(([title, settings]) =>
    make("a", { href: linkTo(settings), "data-key": `${key} ${title}` }, title),
  );
  return make(
    // These two say where a route's time goes, and the others name a fault.
    ["hot", "wait"].includes(finding.kind) ? "li" : "li.fault",
    { "data-key": key, "data-rank": rank },
    make(
      "div.words",
      make("p.lead", make("span.subject", routeName(finding.subject)), ": ", make("span.claim", finding.headline)),
      make("p.detail", prose(finding.detail)),
      finding.remarks.map((remark) => make("p.muted", prose(remark))),
      finding.advice ? make("p.advice", prose(finding.advice)) : null,
    ),
    make(
      "div.evidence",
      about?.file ? make("code.muted", [about.file, finding.line].filter(Boolean).join(":")) : null,
      line ? make("code.quoted", { title: line }, line) : null,
      finding.whyUnquoted && make("span.muted.unquoted", `Not quoted: ${finding.whyUnquoted}.`),
      finding.when ? make("span.muted.when", finding.when) : null,
      make("span.links", links),
    ),
    make("div.stake", stakeOf(finding, Number.isInteger(rank)), make("span.badge", finding.kind)),
  );
}

const isUnder = (scope, finding) =>
  scope.kind === "all" ||
  finding[scope.kind] === scope.name ||
  (scope.kind === "route" && finding.routes.includes(scope.name));

/** Findings are worked out once, so they do not follow the switch of clocks. */
function otherClock({ data, measure }) {
  const remedy = `\`tbprof report --clock ${measure.name}\` has those in ${measure.title}`;
  return measure.isTime && measure.name !== data.measure && `These are in ${data.measure} time. ${remedy}`;
}

export function findingsCard(page) {
  const { data, scope } = page;
  const ranked = [...data.findings.entries()].map(([place, finding]) => [finding, place + 1]);
  const all = [...ranked, ...data.otherWork.map((finding) => [finding, "·"])].filter(([one]) => isUnder(scope, one));
  const isFolded = scope.kind === "all" && setting("findings") !== "all" && data.findingsAtFirst > 0;
  const shown = isFolded ? all.slice(0, data.findingsAtFirst) : all;
  const showAll = () => {
    change({ findings: "all" }, { replace: true });
    focusRow("#findings li", shown.length);
  };
  const more = action("more findings", showAll, make("span.link", `Show ${count(all.length - shown.length)} more`));
  const next = data.next && scope.kind === "all" && [make("span.muted", "Next: "), make("code", data.next)];
  const asides = [
    scope.kind !== "all" && scope.title,
    otherClock(page),
    shown.some(([, rank]) => rank === "·") &&
      "Those without a number are work that nobody is known to have waited for.",
  ];
  const aside = asides.filter(Boolean).join(". ");
  return (
    all.length > 0 &&
    make(
      "div.card.flush.findings",
      { id: "findings" },
      heading(page.measure.isTime ? "What is slow" : "What holds the memory", aside && prose(aside)),
      make(
        "ol",
        shown.map(([finding, rank]) => findingItem(page.functions, finding, rank, evidenceOf(page, finding))),
      ),
      scope.kind === "all" && data.memory && make("p.remarks.muted", data.memory.remarks.join(". ")),
      (next || all.length > shown.length) &&
        make("div.next", make("p.grow", next || null), all.length > shown.length && more),
    )
  );
}
