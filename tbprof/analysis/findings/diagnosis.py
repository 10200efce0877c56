"""Turns the budget's largest entries into findings, one for each cause, ranked by what people would get back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, cast

from tbprof import model
from tbprof.analysis import times_of_day
from tbprof.analysis.budget.budget import draw_up
from tbprof.analysis.budget.entry import Entry
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.findings import hanging, interpreter, memory, own_time, queue, remedies, wording
from tbprof.analysis.findings.finding import GENERAL, Finding
from tbprof.analysis.thresholds import LARGE, MOST, NOTICEABLE, SMALL

_UNEVEN = ("outlier", "first-call")
_MOST_IN_LIBRARIES = 2
_START_UP = (model.IMPORTS, model.INIT)


class Diagnosis(NamedTuple):
    findings: list[Finding]
    other_work: list[Finding]  # the user's costliest code that nobody is known to have waited for


def _ranked(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (-finding.gain, -finding.size, finding.route, finding.detail))


def _own_time(evidence: Evidence, entries: Sequence[Entry]) -> Iterator[Finding]:
    behind: dict[Entry | None, list[Entry]] = defaultdict(list)
    for entry in entries:
        behind[entry.behind].append(entry)
    for entry in entries:
        if entry.blamed or entry.statements or entry.body:
            yield own_time.finding_of(evidence, entry, behind[entry])


def _with_outlooks(evidence: Evidence, entries: Sequence[Entry], findings: Iterable[Finding]) -> list[Finding]:
    excess: Counter[str] = Counter()
    for entry in entries:
        excess[entry.scope.route] += entry.uneven.excess if entry.uneven else 0

    def outlook(finding: Finding) -> Finding:
        # A queue's gain counts waits that ran side by side once, but each unit is spared all of its own.
        spared = finding.time if finding.kind == "queue" else finding.gain
        row, gain = evidence.rows.get(finding.route), spared - sum(time for _, time in finding.other_routes)
        # The usual unit gains nothing of what only the first or the slowest paid.
        gain -= cast(int, dict(finding.figures).get("excess_seconds", 0))
        return remedies.with_outlook(finding, row, gain, row.waited - excess[row.name] if row else 0)

    return list(map(outlook, findings))


def _one_for_each_cause(findings: Iterable[Finding]) -> Iterator[Finding]:
    """What one line costs several routes, or a route's usual units and its slowest, is told with its largest part."""
    groups: dict[tuple[object, ...], list[Finding]] = defaultdict(list)
    largest_first = sorted(findings, key=lambda finding: -finding.time)
    library_calls = {(finding.function, finding.line) for finding in largest_first if finding.step}
    for number, finding in enumerate(largest_first):
        waits_on = dict(finding.figures).get("waits_on")
        kind = waits_on if finding.kind in GENERAL + _UNEVEN else finding.kind
        # A function's own work is one cause, whichever of its lines happened to get most samples on each route.
        is_work = not waits_on and kind in (None, "blocked-loop")
        line = None if is_work and (finding.function, finding.line) not in library_calls else finding.line
        place = (finding.function, line, finding.statement) if finding.function else (number,)
        groups[kind, finding.activity, place].append(finding)
    for main, *rest in groups.values():
        others: Counter[str] = Counter()
        for other in rest:
            main = main._replace(time=main.time + other.time, gain=main.gain + other.gain)
            if other.route != main.route:
                others[other.route] += other.time
            elif other.kind in _UNEVEN:
                main = main.with_figures(**dict(other.figures) | dict(main.figures)).with_remarks(other.headline)
        felt = [(route, time) for route, time in others.most_common() if time >= min(SMALL * main.time, NOTICEABLE)]
        also = f"It also slows {wording.some_routes(felt)}" if felt else ""
        yield main._replace(other_routes=tuple(others.most_common())).with_remarks(also)


def _without_holders(own: Sequence[Finding], waits: Sequence[Finding]) -> list[Finding]:
    """A queue that is nearly as costly as its holder's own time already says where that time goes."""
    told = {
        (wait.holder, wait.function): wait.time for wait in waits if wait.kind == "queue" or wait.holder in wait.routes
    }
    return [f for f in own if f.kind not in GENERAL or told.get((f.route, f.function), 0) < MOST * f.time]


def _waited_for(evidence: Evidence, in_units: Sequence[Finding], outside: Sequence[Finding]) -> list[Finding]:
    """Of the work outside units, that which belongs in the ranking."""
    routes = [row for row in evidence.routes if not row.is_stream]
    users = [finding for finding in outside if evidence.is_users(finding.function)]
    serving = [finding for finding in users if finding.activity not in _START_UP and finding.time >= NOTICEABLE]
    if not routes:
        return (serving if evidence.profile.served else []) or users or list(outside)
    # Under a framework that tbprof does not know, the units that it sees are trifles, or the framework's own.
    trifles = all(row.waited < NOTICEABLE * row.requests for row in routes)
    users_time = sum(finding.time for finding in in_units if evidence.is_users(finding.function))
    return [
        finding for finding in serving if (trifles or users_time < NOTICEABLE) and LARGE * finding.time > users_time
    ]


def _worth_a_place(evidence: Evidence, ranked: Sequence[Finding]) -> list[Finding]:
    """Drops tiny findings, and limits those in libraries, so that the user's stay in view."""
    least = min(SMALL * ranked[0].gain, NOTICEABLE) if ranked else 0
    users_most = next((finding.gain for finding in ranked if evidence.is_users(finding.function)), 0)
    found, in_libraries = [], set[str]()
    for finding in ranked:
        if finding.kind in GENERAL and finding.gain < least:
            continue
        is_a_librarys = not (evidence.is_users(finding.function) or finding.statement)
        if users_most and is_a_librarys and finding.kind in GENERAL + _UNEVEN:
            has_room = len(in_libraries) < _MOST_IN_LIBRARIES or LARGE * finding.gain > users_most
            if finding.route in in_libraries or finding.gain < LARGE * users_most or not has_room:
                continue
            in_libraries.add(finding.route)
        found.append(finding)
    return found


def _after_hangs(evidence: Evidence, findings: Sequence[Finding]) -> list[Finding]:
    """Nobody knows how long a unit that hangs will take, so it goes first. One that was cut short is told only once."""
    hangs = list(hanging.detect(evidence))
    told = {(hang.route, hang.function) for hang in hangs}
    return [*hangs, *(f for f in findings if f.kind not in GENERAL + _UNEVEN or (f.route, f.function) not in told)]


def _with_its_time(evidence: Evidence, finding: Finding) -> Finding:
    if finding.moment is None or evidence.profile.clock is None:
        return finding
    word = "since" if finding.kind == "hanging" else "at" if finding.kind == "first-call" else "worst at"
    timed = finding._replace(when=f"{word} {times_of_day.moment(evidence.profile, finding.moment[0])}")
    return timed.with_figures(at=times_of_day.iso(evidence.profile, finding.moment[0]))


def diagnose(evidence: Evidence) -> Diagnosis:
    if evidence.whole.profile.holdings:
        return Diagnosis(memory.in_holdings(evidence), [])
    entries = draw_up(evidence)
    waits = list(queue.with_queues(evidence, entries, list(interpreter.findings(evidence, entries))))
    waits = _with_outlooks(evidence, entries, waits)
    own = _without_holders(_with_outlooks(evidence, entries, _own_time(evidence, entries)), waits)
    awaited = {row.name for row in evidence.routes if not row.is_stream}
    in_units = list(_one_for_each_cause(f for f in own if f.route in awaited or f.kind not in GENERAL))
    outside = _ranked(
        finding
        for finding in own
        if finding.route not in awaited and finding.kind in GENERAL
        if finding.activity != model.IMPORTS or evidence.is_users(finding.function)
    )
    ranked = _ranked([*in_units, *waits, *_waited_for(evidence, in_units + waits, outside), *memory.detect(evidence)])
    findings = _after_hangs(evidence, _worth_a_place(evidence, ranked))
    others = [finding for finding in outside if evidence.is_users(finding.function) and finding not in findings]
    if not any(evidence.is_users(finding.function) for finding in findings + others):
        others = [finding for finding in _ranked(in_units) if evidence.is_users(finding.function)][:1]
    return Diagnosis([_with_its_time(evidence, finding) for finding in findings], others)
