"""The file that holds a long run's totals, and says which steps are in them and which have been deleted."""

import gzip
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tbprof.files import write_atomically
from tbprof.model import (
    TRACING,
    Amounts,
    Call,
    Cost,
    Edge,
    Function,
    Label,
    LineTime,
    Listing,
    Note,
    Profile,
    Query,
    StackNode,
)
from tbprof.model.columns import numbering
from tbprof.model.long_runs import SUMS, RouteTotal
from tbprof.recording.records import DamagedError, Record, read_records

TOTALS_FILE = "totals.jsonl.gz"
ALL_STEPS = 2**62  # in Coverage.summed, for a process that has ended and is in the totals whole


class Coverage(NamedTuple):
    """In moments of the recording's monotonic clock."""

    summed_until: int = 0
    kept_since: int = 0  # some steps before this have been deleted
    summed: dict[str, int] = {}  # noqa: RUF012  For each process's file by name: the end of its last step in the totals


def _cost_row(cost: Cost, measures: Sequence[str]) -> tuple[int, ...]:
    return (cost.calls, cost.primitive, *(amounts[name] for amounts in (cost.own, cost.total) for name in measures))


def _amounts(measures: Sequence[str], figures: Sequence[int]) -> Amounts:
    return Amounts({name: figure for name, figure in zip(measures, figures, strict=True) if figure})


def _cost(measures: Sequence[str], calls: int, primitive: int, *figures: int) -> Cost:
    own, total = figures[: len(measures)], figures[len(measures) :]
    return Cost(calls, primitive, 0, _amounts(measures, own), _amounts(measures, total))


def _cost_columns(totals: Profile) -> tuple[str, ...]:
    return (*totals.measures, TRACING) if TRACING in totals.path_measures else totals.measures


def _records(totals: Profile, coverage: Coverage) -> Iterator[Record]:
    functions, labels = numbering(), numbering()
    measures, path_measures = _cost_columns(totals), totals.path_measures
    both = [*measures, *(f"total {name}" for name in measures)]
    stacks = [
        (parent, functions[function], labels[label], calls, *details, *(own[name] for name in path_measures))
        for parent, function, label, calls, own, *details in totals.paths
    ]
    calls = [
        (labels[c.label], functions[c.function], int(c.enclosed), *_cost_row(c.cost, measures)) for c in totals.calls
    ]
    edges = [
        (labels[label], functions[caller], functions[callee], *_cost_row(cost, measures))
        for label, caller, callee, cost in totals.edges
    ]
    lines = [
        (labels[label], functions[function], line, *(amounts[name] for amounts in (own, total) for name in measures))
        for label, function, line, own, total in totals.line_times
    ]
    queries = [(labels[label], shape, functions[asker], *figures) for label, shape, asker, *figures in totals.queries]
    routes = [
        {
            "label": labels[total.label],
            "unit": total.kind,
            "sums": [total.sums[name] for name in SUMS],
            "first": total.first,
            "slowest": total.slowest,
            "latencies": sorted(total.latencies.items()),
        }
        for total in totals.route_totals
    ]
    listings = [
        {
            "function": functions[listing.function],
            "source": listing.source,
            "executable": sorted(listing.executable),
            "rows": [(line, hits, listing.times[line]) for line, hits in listing.hits.items()],
        }
        for listing in totals.listings
    ]
    yield {"type": "totals", **coverage._asdict(), "summed": list(coverage.summed.items()), "measures": totals.measures}
    yield {"type": "total_names", "functions": list(functions), "labels": list(labels)}
    yield {"type": "total_stacks", "columns": path_measures, "rows": stacks, "sampled": not totals.stacks}
    yield {"type": "total_calls", "columns": both, "rows": calls, "edges": edges, "lines": lines}
    yield {"type": "total_units", "columns": SUMS, "routes": routes, "queries": queries, "listings": listings}
    yield from ({"type": "note", **note._asdict()} for note in totals.notes)


def write_totals(recording: Path, totals: Profile, coverage: Coverage) -> None:
    text = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in _records(totals, coverage))
    write_atomically(recording / TOTALS_FILE, gzip.compress(text.encode(), compresslevel=4))


def read_coverage(recording: Path) -> Coverage:
    path = recording / TOTALS_FILE
    if not path.exists():
        return Coverage()
    first = next((record for _, record in read_records(path)), None)
    if first is None or first["type"] != "totals":
        raise DamagedError(path, None, "it does not begin with a totals record")
    return Coverage(first["summed_until"], first["kept_since"], dict(first["summed"]))


def _add_stacks_and_calls(
    totals: Profile, records: dict[str, Any], functions: list[Function], labels: list[Label]
) -> None:
    totals.path_measures = tuple(records["total_stacks"]["columns"])
    measures = _cost_columns(totals)
    paths: list[StackNode] = []
    for parent, function, label, calls, site, line, overlap, *own in records["total_stacks"]["rows"]:
        if not -1 <= parent < len(paths):
            raise IndexError
        amounts = _amounts(totals.path_measures, own)
        paths.append(StackNode(parent, functions[function], labels[label], calls, amounts, site, line, overlap))
    totals.paths, totals.stacks = paths, [] if records["total_stacks"]["sampled"] else paths
    for label, function, enclosed, *figures in records["total_calls"]["rows"]:
        totals.calls.append(Call(labels[label], functions[function], _cost(measures, *figures), bool(enclosed)))
    for label, caller, callee, *figures in records["total_calls"]["edges"]:
        totals.edges.append(Edge(labels[label], functions[caller], functions[callee], _cost(measures, *figures)))
    for label, function, line, *figures in records["total_calls"]["lines"]:
        cost = _cost(measures, 0, 0, *figures)
        totals.line_times.append(LineTime(labels[label], functions[function], line, cost.own, cost.total))


def _add_units(totals: Profile, record: Record, functions: list[Function], labels: list[Label]) -> None:
    for route in record["routes"]:
        sums = Counter(dict(zip(record["columns"], route["sums"], strict=True)))
        (start, latency), latencies = route["first"], Counter(dict(route["latencies"]))
        if not 0 < sums["units"] == latencies.total():
            raise ValueError
        total = RouteTotal(labels[route["label"]], route["unit"], sums, (start, latency), route["slowest"], latencies)
        totals.route_totals.append(total)
    for label, shape, asker, *figures in record["queries"]:
        totals.queries.append(Query(labels[label], shape, functions[asker], *figures))
    for entry in record["listings"]:
        hits, times = ({row[0]: row[column] for row in entry["rows"]} for column in (1, 2))
        source = (functions[entry["function"]], entry["source"], set(entry["executable"]))
        totals.listings.append(Listing(*source, hits, times, corrected=True))


def read_totals(recording: Path, mode: str) -> Profile:
    path = recording / TOTALS_FILE
    in_order = [record for _, record in read_records(path)]
    records = {record["type"]: record for record in in_order}
    try:
        totals = Profile(mode, tuple(records["totals"]["measures"]))
        functions = [Function(*row) for row in records["total_names"]["functions"]]
        labels = [Label(*row) for row in records["total_names"]["labels"]]
        _add_stacks_and_calls(totals, records, functions, labels)
        _add_units(totals, records["total_units"], functions, labels)
    except (IndexError, KeyError, ValueError):
        raise DamagedError(path, None, "a record refers to something that the file does not define") from None
    totals.notes = [Note(record["topic"], record["text"]) for record in in_order if record["type"] == "note"]
    return totals
