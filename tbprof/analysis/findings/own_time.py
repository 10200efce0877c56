"""Words the entries that a route spent itself: `hot` and `wait`, or the fault that describes them."""

from collections.abc import Sequence

from tbprof.analysis import blame, steps, waits, words
from tbprof.analysis.budget.bodies import DELIVERING, has_tiny_chunks
from tbprof.analysis.budget.entry import WORK, Body, Entry, Repeats, Stalls, Uneven
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.findings import remedies, statements, wording
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.routes import RouteRow
from tbprof.analysis.thresholds import MOST, NEARLY_ALL, TIMES_THE_USUAL

_VICTIMS_NAMED = 2
_CALLS = {waits.HTTP: "HTTP call", waits.GRPC: "gRPC call", waits.DATABASE: "database call", waits.CHILD: "command"}


def _plain(evidence: Evidence, entry: Entry) -> Finding:
    scope, cause = entry.scope, entry.blamed
    finding = Finding(
        "hot" if entry.cause == WORK else "wait",
        scope.route,
        entry.time,
        wording.totals(evidence, scope),
        wording.stake(entry),
        activity=scope.activity,
        gain=entry.time + entry.no_core,
    )
    if cause is None:
        return finding
    step, calls = steps.explaining(evidence.paths, cause), evidence.calls_of(cause.function, scope)
    if entry.cause != WORK and not (step and step.doing == steps.CONNECTING):
        step = None  # what was waited for says it all
    detail = f"{finding.detail} {wording.doing(evidence, cause)}"
    if entry.cause == WORK:
        detail += f", {words.count(calls, 'call')}" * (calls > (scope.row.requests if scope.row else 1))
        detail += wording.mostly(evidence, cause)
    finding = wording.at(finding._replace(detail=detail, step=step and step.function), cause)
    if step and not evidence.is_users(cause.function) and step.doing in (*DELIVERING, "validating"):
        finding = _after_the_handler(evidence, entry, finding, step)
    if finding.function == cause.function:
        finding = finding.with_remarks(wording.why(cause, step), wording.via(evidence, cause, scope.whole))
    doing = step.doing or None if step else None
    finding = finding.with_figures(calls=calls or None, waits_on=blame.main_wait(cause.pieces) or None, doing=doing)
    return remedies.for_own_time(evidence, entry, finding, step)


def _after_the_handler(evidence: Evidence, entry: Entry, finding: Finding, step: steps.Step | None) -> Finding:
    """The stacks of this work have no line of the user's, but what the handler returned is its cause."""
    if not (handler := evidence.handler_of(entry.scope.route)):
        return finding
    doing = step.doing if step and step.doing else steps.SENDING
    if entry.body and not has_tiny_chunks(entry.body) and entry.blamed and entry.blamed.time < NEARLY_ALL * entry.time:
        doing = f"{steps.ENCODING} and {steps.SENDING}"
    detail = f"{wording.stake(entry)} {doing} the answer of {wording.name(handler.function)}"
    remarks = (f"in {step.function.short_name}",) if step else ()
    return finding._replace(function=handler.function, line=handler.line, detail=detail, remarks=remarks)


def _repeated(finding: Finding, entry: Entry, row: RouteRow, repeats: Repeats, cause: blame.Cause) -> Finding:
    each, noun = round(repeats.times / row.requests), _CALLS.get(blame.main_wait(cause.pieces) or "")
    source = f"{'the loop in ' * repeats.in_a_loop}{wording.name(repeats.caller)}"
    remark = f"{words.count(each, noun or 'wait')} a {row.noun}, one after another, from {source}"
    stack = cause.stack[: cause.stack.index(repeats.caller) + 1] if repeats.caller in cause.stack else cause.stack
    finding = finding._replace(function=repeats.caller, line=repeats.line, stack=stack, remarks=(remark,))
    finding = finding.with_figures(calls=repeats.times, calls_per_unit=each, waits_in=cause.function.name)
    if noun is None:
        return finding
    together = finding._replace(gain=round(entry.time * (1 - row.requests / repeats.times)))
    return together._replace(advice="Make them together, if none needs another's answer")


def _payload(evidence: Evidence, finding: Finding, entry: Entry, row: RouteRow, body: Body) -> Finding:
    step = steps.explaining(evidence.paths, entry.blamed) if entry.blamed else None
    size = f"{words.size(body.size)} a {row.noun}"
    if has_tiny_chunks(body):
        size += f", in {body.chunks:,} chunks of {words.size(body.size / body.chunks)}"
        step = step and step._replace(doing=steps.SENDING)
    elif body.compressed is not None:
        size += ", compressed" if body.compressed else ", not compressed"
    finding = finding.with_figures(bytes_per_unit=body.size, chunks_per_unit=body.chunks or None)
    finding = finding.with_figures(compressed=body.compressed)._replace(size=body.size)
    if entry.stalls or entry.statements:
        return finding.with_remarks(f"The answer is {size}.")
    if not evidence.is_users(finding.function):
        finding = _after_the_handler(evidence, entry, finding, step)
    advice = "Send it whole, or in chunks of 64 kB" if has_tiny_chunks(body) else finding.advice
    return finding._replace(kind="payload", headline=f"sends {size}, p50 {words.time(row.usual)}", advice=advice)


def _held_up(stalls: Stalls) -> str:
    if not stalls.held_up:
        return ""
    named = [f"{route} ({words.count(times, 'time')})" for route, times in stalls.held_up.most_common(_VICTIMS_NAMED)]
    more = len(stalls.held_up) - len(named)
    return f"It held up {', '.join(named)}" + f" and {words.count(more, 'more route')}" * bool(more)


def _blocking(evidence: Evidence, finding: Finding, entry: Entry, stalls: Stalls, queued: int) -> Finding:
    worst, lengths = max(stalls.lengths, key=stalls.lengths.__getitem__), stalls.lengths.values()
    # Off the loop, the call spares others their wait and takes as long as ever. Only its own remedy gains both.
    gain = finding.gain + queued if finding.advice else max(finding.gain, queued)
    finding = finding._replace(moment=(worst.start, worst.duration), gain=gain)
    finding = finding.with_figures(stalls=len(lengths), longest_seconds=max(lengths), held_up_seconds=queued)
    remark = _held_up(stalls) + f", for {words.time(queued)} in all" * bool(queued)
    if finding.kind == "repeated-query":
        return finding.with_remarks(f"It blocks the event loop. {remark}".strip())
    headline = f"blocked the event loop for {words.time(min(sum(lengths), entry.time))}"
    if len(lengths) > 1:
        headline += f" in {len(lengths):,} stalls of up to {words.time(max(lengths))}"
    detail = finding.detail.removeprefix(wording.stake(entry)).strip()
    detail = f"{'computing ' * detail.startswith('in ')}{detail}, with no await"
    finding = finding._replace(kind="blocked-loop", headline=headline, detail=detail).with_remarks(remark)
    if finding.advice or not (entry.blamed and evidence.is_users(entry.blamed.function)):
        return finding
    remedy = "Run it in a thread or a process" if entry.cause == WORK else "Await it, or run it in a thread"
    return finding._replace(advice=f"{remedy}, so that the loop can serve others.")


def _slowest(row: RouteRow, uneven: Uneven) -> str:
    took = words.time(uneven.worst.waited)
    if uneven.only_first:
        return f"the first {row.noun} took {took}" + (
            f", later ones {words.time(uneven.usual)}" if uneven.usual else ""
        )
    count = f"{uneven.units:,} of {words.count(row.requests, row.noun)}"
    return f"{count} took {'up to ' * (uneven.units > 1)}{took}, against a median of {words.time(row.usual)}"


def _uneven(evidence: Evidence, finding: Finding, entry: Entry, row: RouteRow, uneven: Uneven) -> Finding:
    unit, cause = uneven.worst, entry.blamed
    count = {"first_calls" if uneven.only_first else "outliers": uneven.units}
    finding = finding.with_figures(**count, excess_seconds=uneven.excess, slowest_seconds=unit.waited)
    if cause is None or finding.kind not in ("hot", "wait") or uneven.excess < MOST * entry.time:
        return finding.with_remarks(_slowest(row, uneven) if MOST * unit.waited >= (uneven.usual or 0) else "")
    step = steps.explaining(evidence.paths, cause)
    doing, time = wording.doing(evidence, cause), words.time(min(cause.time, uneven.worst_excess))
    remarks = [line for line in finding.remarks if not line.startswith("via ")]
    if step and step.doing.startswith((steps.IMPORTING, "compiling")):
        doing, remarks = f"{wording.chore(evidence, cause, step)} in {wording.name(cause.function)}", []
    elif entry.cause == WORK:
        doing += wording.mostly(evidence, cause)
    remarks.append(wording.via(evidence, cause, cause.time))
    if uneven.only_first:
        kind, detail = "first-call", f"{time} {doing}"
        where = f"in {uneven.processes} processes" if uneven.processes > 1 else "that began before it ended"
        remarks += [f"{words.count(uneven.units, row.noun)} {where} paid for this."] * (uneven.units > 1)
    else:
        kind, detail = "outlier", f"{'the slowest' if uneven.units > 1 else 'it'} spent {time} more {doing}"
        if unit.size >= TIMES_THE_USUAL * uneven.usual_size > 0:
            remarks.append(f"The slowest one's answer was {unit.size / uneven.usual_size:,.0f} times the usual size.")
    return finding._replace(
        kind=kind,
        headline=_slowest(row, uneven),
        detail=detail,
        remarks=tuple(filter(None, remarks)),
        unit=unit,
        moment=(unit.start, unit.duration),
        gain=uneven.excess,
        advice="",
    )


def finding_of(evidence: Evidence, entry: Entry, behind: Sequence[Entry]) -> Finding:
    """`behind` has the queues that its stalls made."""
    finding, row = _plain(evidence, entry), entry.scope.row
    if row and entry.statements:
        finding = statements.described(evidence, finding, entry, row, entry.statements)
    if row and entry.repeats and entry.blamed:
        finding = _repeated(finding, entry, row, entry.repeats, entry.blamed)
    if row and entry.body:
        finding = _payload(evidence, finding, entry, row, entry.body)
    if entry.stalls:
        finding = _blocking(evidence, finding, entry, entry.stalls, sum(queue.time for queue in behind))
    if row and entry.uneven:
        finding = _uneven(evidence, finding, entry, row, entry.uneven)
    return finding
