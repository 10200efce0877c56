"""Books the time that the interpreter took from a route: waits for the GIL, and the collector's pauses."""

from collections import Counter, defaultdict
from functools import cache, partial

from tbprof import model
from tbprof.analysis import blame
from tbprof.analysis.budget import holders, spans
from tbprof.analysis.budget.entry import COLLECTOR, GIL, Entry, Holder, Waits
from tbprof.analysis.budget.evidence import Evidence
from tbprof.analysis.budget.ledger import Ledgers
from tbprof.analysis.paths import Piece, share_on_cpu, total
from tbprof.analysis.thresholds import LONG_STEP, MOST, NOTICEABLE
from tbprof.model import Label


def _party(label: Label) -> Label:
    """A route on any of its threads, or one role's threads outside units. Workers count together."""
    return Label(0, "" if label.route else label.thread, label.activity, label.route)


def _at(evidence: Evidence, holder: Holder, pieces: list[Piece]) -> Holder:
    return holders.pointing_at(holder, blame.main_cause(evidence.paths, pieces))


def _gil_holder(whole: Evidence, heavy: Counter[str], serving: set[str], party: Label) -> Holder:
    """Light requests and the server's own threads take turns in any threaded server. A hog keeps the GIL busy."""
    paths = whole.paths
    nodes = paths.under(lambda label: _party(label) == party)
    pieces = [piece for piece in paths.pieces_of(nodes) if piece.waits_on is None]
    # A holder that loses its core keeps the GIL meanwhile, which is the machine's doing.
    certainty = share_on_cpu(pieces)
    enough = max(MOST * total(pieces) * certainty, NOTICEABLE)
    if party.route:
        hogs = heavy[party.route] >= enough
    elif party.thread in serving and party.activity == model.BACKGROUND:
        # The user's code that the program's body called only started the server.
        tasks = [p for p in pieces if (trail := paths.user_trails[p.path]) and trail[0].name != "<module>"]
        hogs = total(tasks) * share_on_cpu(tasks) >= enough
        pieces = tasks if hogs else []
    else:
        # Compiled code can run on a thread that tbprof never sees.
        hogs = total(pieces) * certainty >= NOTICEABLE or not nodes
    return _at(whole, Holder(holders.who(party), 1, certainty=certainty, hogs=hogs, activity=party.activity), pieces)


def _collections(whole: Evidence, party: Label) -> list[Piece]:
    """By the stack that set each off, with the part of it that the thread spent without a core."""
    nodes, pieces = whole.paths.nodes, []
    paused = nodes.column("gc")
    for path in filter(paused.__getitem__, whole.paths.under(lambda label: _party(label) == party)):
        own = nodes[path].own
        running = max(own["wall"] - own["gil"] - own["awaiting"], own["gc"])
        pieces.append(Piece(path, own["gc"], None, round(own["gc"] * (1 - min(own["cpu"] / running, 1)))))
    return pieces


def _collector(whole: Evidence, candidates: Counter[Label]) -> Holder:
    """Of those who may have set the collections off, the one whose own can explain most."""
    pieces = {party: _collections(whole, party) for party in candidates}
    party = max(candidates, key=lambda party: min(candidates[party], total(pieces[party])))
    holder = Holder(holders.who(party), 1, certainty=share_on_cpu(pieces[party]), activity=party.activity)
    return _at(whole, holder, pieces[party])


def book(ledgers: Ledgers) -> None:
    evidence, whole = ledgers.evidence, ledgers.evidence.whole
    if sum(row.split.gil + row.split.gc for row in evidence.routes if row.split) < LONG_STEP:
        return
    pauses, heavy, serving = spans.collections(whole.profile), Counter[str](), {"main"}
    for unit in whole.profile.units:
        serving.add(unit.thread)
        if unit.split and (time := unit.split.work - unit.split.gc) >= LONG_STEP:
            heavy[unit.route] += time
    waits: dict[tuple[str, str], Waits] = {}
    by_others: Counter[str] = Counter()
    for unit in evidence.profile.units:
        if (split := unit.split) and split.gil + split.gc and not unit.stream:
            # Another thread's collection holds the GIL, so the unit's wait for that is the collector's doing.
            overlap = sum(spans.overlap(unit, pause) for pause in pauses.during(unit)) if split.gil else 0
            foreign = min(max(overlap - split.gc, 0), split.gil)
            by_others[unit.route] += foreign
            for cause, time in ((GIL, split.gil - foreign), (COLLECTOR, split.gc + foreign)):
                if time and (unit.route, cause) not in waits:
                    waits[unit.route, cause] = Waits(evidence.rows[unit.route], unit)
                if time:
                    waits[unit.route, cause].add(unit, time)
    held: dict[str, Counter[Label]] = defaultdict(Counter)
    for wait in evidence.profile.gil_waits:
        held[wait.waiter.route][_party(wait.holder)] += wait.time
    gil_holder = cache(partial(_gil_holder, whole, heavy, serving))
    for (route, cause), its in waits.items():
        holder, ledger = None, ledgers[model.REQUESTS, route]
        if cause == GIL and held[route].total():
            ((party, time),) = held[route].most_common(1)
            holder = gil_holder(party)._replace(share=time / held[route].total())
        elif (cause == COLLECTOR and its.longest >= LONG_STEP) or (cause == COLLECTOR and its.time >= NOTICEABLE):
            own = Counter({Label(0, "", model.REQUESTS, route): its.time})
            holder = _collector(whole, held[route] if by_others[route] > MOST * its.time and held[route] else own)
        ledger.entries.append(Entry(ledger.scope, cause, its.time, waits=its, holder=holder))
