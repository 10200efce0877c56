"""Books each route's time in queues, on the line of whoever held what it waited for."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tbprof import model
from tbprof.analysis.budget import holders
from tbprof.analysis.budget.entry import QUEUE, Entry, Holder, Waits
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.budget.ledger import Ledgers
from tbprof.analysis.budget.stalls import Behind
from tbprof.analysis.thresholds import NOTICEABLE
from tbprof.analysis.waits import LOCK, always_waits_on
from tbprof.model import Queue


def _waits_by_queue(evidence: Evidence) -> dict[Queue, list[Waits]]:
    found: dict[Queue, dict[str, Waits]] = defaultdict(dict)
    for unit in evidence.profile.units:
        for queue, time in () if unit.stream else unit.waits:
            if unit.route not in found[queue]:
                found[queue][unit.route] = Waits(evidence.rows[unit.route], unit)
            found[queue][unit.route].add(unit, time)
    return {queue: list(routes.values()) for queue, routes in found.items()}


def _with_holders(
    whole: Evidence, queue: Queue, routes: list[Waits], behind: Sequence[Behind]
) -> Iterator[tuple[list[Waits], Holder | None]]:
    holds = defaultdict(list)
    for hold in whole.profile.holds:
        if hold.queue == queue:
            holds[hold.waiter.route].append(hold)
    if sum(route.time for route in routes) < NOTICEABLE:
        yield routes, None
    elif queue.kind == model.RUNNING_UNITS and not holds:
        yield routes, holders.of_workers(whole, queue)
    elif queue.kind in (model.EVENT_LOOP, model.ACCEPTING_THREAD):
        threads = set().union(*(route.threads for route in routes))
        threads = threads or {(route.worst.process, route.worst.thread) for route in routes}
        yield routes, holders.of_interpreter(whole, queue, threads, behind if queue.kind == model.EVENT_LOOP else ())
    else:
        # Locks and sessions have no names, so one is told from another by who holds it.
        groups: dict[object, list[Waits]] = defaultdict(list)
        for route in routes:
            groups[queue.kind != model.POOL and holders.held_by(whole, holds[route.row.name])].append(route)
        for group in groups.values():
            holder = holders.of_slots(whole, queue, [hold for route in group for hold in holds[route.row.name]])
            if holder and queue.kind == model.POOL:
                holder = holder._replace(enough=holders.most_at_once(whole, queue, holder.who))
            yield group, holder


def book(ledgers: Ledgers, behind: Sequence[Behind]) -> None:
    evidence, stalled = ledgers.evidence, Counter[str]()
    for entry, route, time in (one for one in behind if one.route in evidence.rows):
        ledger = ledgers[model.REQUESTS, route]
        ledger.entries.append(Entry(ledger.scope, QUEUE, time, behind=entry))
        stalled[route] += time
    if sum(row.queued for row in evidence.routes) < NOTICEABLE:
        return
    for queue, all_routes in _waits_by_queue(evidence).items():
        for routes, holder in _with_holders(evidence.whole, queue, all_routes, behind):
            for waits in routes:
                ledger, route = ledgers[model.REQUESTS, waits.row.name], waits.row.name
                booked = min(stalled[route], waits.time) * (queue.kind == model.EVENT_LOOP)
                stalled[route] -= booked
                entry = Entry(ledger.scope, QUEUE, waits.time - booked, queue=queue, waits=waits, holder=holder)
                ledger.entries.append(entry)
                if "queue" not in evidence.profile.path_measures and queue.kind in (model.POOL, model.LOCK):
                    # These stacks do not say which of their waits were in a queue.
                    function = evidence.paths.nodes.function
                    ledger.take(
                        (p for p in ledger.scope.pieces if always_waits_on(function(p.path)) == LOCK), waits.time
                    )
