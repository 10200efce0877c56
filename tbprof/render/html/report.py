"""profile.html: what the page is given to draw, and what it is told was left out."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from tbprof.analysis import latencies, overview, times_of_day
from tbprof.analysis.flame import Flame, flame
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.queries import summed
from tbprof.analysis.routes import RouteRow, units_noun, units_title
from tbprof.analysis.slow_urls import slow_urls
from tbprof.analysis.timeline import Timeline, timeline
from tbprof.model import Amounts, Profile, Query
from tbprof.render.first_screen import shown_findings
from tbprof.render.html.findings import MOST_FINDINGS, MOST_OTHER_WORK, finding_data
from tbprof.render.html.frames import (
    FunctionTable,
    flame_data,
    flame_remarks,
    measure_data,
    shown_measures,
    statement_text,
    text,
)
from tbprof.render.html.listings import listing_data
from tbprof.render.html.memory import held_by_route, memory_data
from tbprof.render.html.page import assemble
from tbprof.render.html.scopes import scope_data
from tbprof.render.html.timeline import breakdown_data, clock_data, knows_queue, timeline_data, units_to_explain
from tbprof.render.next_command import next_command
from tbprof.render.overview import busy_machine
from tbprof.terminal import printable

MOST_ROUTES = 200
MOST_QUERIES = 200
_MOST_PROCESSES = 50


def _spent(own: Amounts, profile: Profile) -> dict[str, int]:
    return {measure: own[measure] for measure in shown_measures(profile)}


def _route(row: RouteRow, edges: Sequence[int], *, knows_queue: bool) -> dict[str, Any]:
    return {
        "name": text(row.name),
        "kind": row.kind,
        "stream": row.is_stream,
        "count": row.requests,
        "errors": row.errors,
        "bytes": row.size,
        "total": row.total,
        "corrected": row.total - row.split.cost if row.split else None,
        "queued": row.queued if knows_queue else None,
        "first": row.first_call,
        **{name: row.percentile(rank) for name, rank in (("p50", 50), ("p95", 95), ("p99", 99), ("max", 100))},
        "histogram": latencies.histogram(row, edges),
    }


def _queries(queries: Sequence[Query]) -> list[dict[str, Any]]:
    """Those that somebody waited for come first."""
    return [
        {
            "route": text(query.label.route),
            "activity": text(query.label.activity),
            "statement": statement_text(query.statement),
            "asker": query.asker.name and text(f"{query.asker.name}, {query.asker.file}:{query.asker.line}"),
            **{figure: getattr(query, figure) for figure in ("times", "most", "time", "slowest")},
        }
        for query in sorted(summed(queries), key=lambda query: not query.label.route)
    ]


def _processes(profile: Profile) -> list[dict[str, Any]]:
    ranked = sorted(profile.processes, key=lambda process: -(process.cpu or 0))[:_MOST_PROCESSES]
    return [
        {"pid": p.pid, "command": text(p.command), "cpu": p.cpu, "memory": p.peak_memory, "profiled": p.profiled}
        for p in ranked
    ]


def _pruned(analysis: Analysis, data: dict[str, Any], laid_out: Timeline, graph: Flame) -> Iterator[tuple[str, str]]:
    """Each remark with the view that it is about."""
    profile = analysis.profile
    if count := len(analysis.findings) - len(data["findings"]):
        yield "overview", f"The {count:,} smallest findings are not listed. `tbprof report --json` has them."
    if count := len(analysis.routes) - len(data["routes"]):
        yield "overview", f"{count:,} routes with the least total time are not listed. profile-routes.txt has them."
    if count := len(profile.processes) - len(data["processes"]):
        yield "overview", f"{count:,} processes with the least cpu time are not listed."
    if count := data["queriesLeftOut"]:
        yield "overview", f"{count:,} statements with the least total time are not listed."
    for remark in flame_remarks(graph):
        yield "flame", remark
    if any(scope["functionsLeftOut"] or scope["edgesLeftOut"] for scope in data["scopes"]):
        yield "functions", "The smallest functions, callers and callees are pruned. `tbprof report` has them all."
    if count := len(profile.listings) - len(data["listings"]):
        yield "source", f"The source of {count:,} functions is pruned. profile-lines.txt has it."
    if count := len(profile.units) - len(laid_out.units):
        yield (
            "timeline",
            f"{count:,} of {len(profile.units):,} {data['unitsTitle']} are pruned from the timeline, which keeps "
            "each route's failed and slowest and an even spread of the rest. The rate and the route table count all.",
        )
    if count := laid_out.events_left_out:
        events = len(profile.events) + len(profile.stalls) + profile.collections_left_out
        yield "timeline", f"{count:,} of {events:,} events are pruned."
    if count := laid_out.memories_left_out:
        yield "timeline", f"The memory of the {count:,} smallest processes is pruned. profile-trace.json has it."


def report_data(analysis: Analysis) -> dict[str, Any]:
    profile = analysis.profile
    functions = FunctionTable(profile)
    routes = analysis.routes[:MOST_ROUTES]
    names = [row.name for row in routes]
    edges = latencies.bin_edges(routes)
    graph = flame(profile, analysis.measure, set(names))
    findings = analysis.findings[:MOST_FINDINGS]
    cited = {finding.unit.start for finding in findings if finding.unit}
    breakdowns = breakdown_data(profile, routes, units_to_explain(profile, routes, cited), functions)
    urls = [url for urls in slow_urls(profile).values() for url in urls]
    wanted = {*cited, *(url.start for url in urls), *breakdowns, *(entry["usual"] for entry in breakdowns.values())}
    laid_out = timeline(profile, analysis.routes, wanted)
    queries = _queries(profile.queries)
    held = held_by_route(profile)
    with_queue = {unit.route for unit in profile.unit_samples if knows_queue(unit)}
    topics = {note.topic for note in profile.notes}
    data = {
        "mode": text(profile.mode),
        "target": text(profile.target),
        "recording": text(os.path.basename(profile.source)),
        "only": text(str(analysis.selection)),
        "live": profile.live,
        "measures": list(map(measure_data, shown_measures(profile))),
        "measure": analysis.measure,
        "statesClock": profile.states_clock,
        "corrected": profile.corrected,
        "countsCalls": profile.counts_calls,
        "sampleInterval": profile.sample_interval,
        "elapsed": profile.whole_elapsed,
        "span": text(times_of_day.span(profile)),
        "isWindow": bool(profile.window and profile.window.arguments),
        "clock": clock_data(profile),
        "keepsUrls": profile.keeps_urls,
        "urls": {url.start: printable(url.target) for url in urls},
        "calls": analysis.total_calls,
        "requests": None if "attached" in topics and not profile.units else profile.unit_count,
        "knowsGil": "gil" not in topics,
        "errors": sum(row.errors for row in analysis.routes),
        "noun": units_noun(analysis.routes),
        "unitsTitle": units_title(analysis.routes),
        "vitalWarnings": [printable(caveat.text) for caveat in analysis.caveats if caveat.vital],
        "wallWarnings": busy_machine(analysis),
        "warnings": [printable(caveat.text) for caveat in analysis.caveats if not caveat.vital],
        "findings": [finding_data(finding, profile, functions) for finding in findings],
        "findingsAtFirst": shown_findings(analysis),
        "otherWork": [
            finding_data(work, profile, functions) for work in analysis.diagnosis.other_work[:MOST_OTHER_WORK]
        ],
        "next": next_command(analysis),
        "activities": [
            {**_spent(part.own, profile), "name": text(part.name), "title": text(overview.title(part.name))}
            for part in (overview.by_activity(profile) if profile.processes else ())
        ],
        "routes": [
            {**_route(row, edges, knows_queue=row.name in with_queue), "held": held.get(row.name)} for row in routes
        ],
        "latencyEdges": edges,
        "processes": _processes(profile),
        "threads": [
            {**_spent(row.own, profile), "threads": row.threads, "role": text(row.role)}
            for row in overview.by_thread_role(profile)[:_MOST_PROCESSES]
        ],
        "scopes": scope_data(analysis, names, functions),
        "flame": flame_data(graph, functions),
        "memory": memory_data(analysis, functions),
        **listing_data(profile, functions),
        "timeline": timeline_data(laid_out),
        "breakdowns": breakdowns,
        "queries": queries[:MOST_QUERIES],
        "queriesLeftOut": len(queries[MOST_QUERIES:]),
    }
    return {**data, "pruned": list(_pruned(analysis, data, laid_out, graph)), "functions": functions.data()}


def report_page(data: dict[str, Any], version: str | None = None) -> str:
    """A page with a `version` asks the server that it came from for later ones, for as long as the run is live."""
    return assemble("report", {**data, "version": version}, calls_home=version is not None)


def to_html(analysis: Analysis) -> str:
    return report_page(report_data(analysis))
