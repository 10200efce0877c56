"""`tbprof report --json`, a public interface: keys may be added, and never removed or changed in meaning."""

import json
from collections.abc import Sequence
from typing import Any

from tbprof.analysis import overview
from tbprof.analysis.functions import FunctionRow, neighbours
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.routes import RouteRow
from tbprof.model import NANOSECONDS, Function, Profile
from tbprof.render.markers import markers_as_json


def _seconds(nanoseconds: int | None) -> float | None:
    return None if nanoseconds is None else nanoseconds / NANOSECONDS


def _function(profile: Profile, row: FunctionRow) -> dict[str, Any]:
    function, cost, counted = row.function, row.cost, profile.counts_calls
    entry: dict[str, Any] = {
        "name": function.name,
        "file": function.file,
        "line": function.line,
        "ncalls": cost.calls if counted else None,
        "primitive_calls": cost.primitive if counted else None,
        "tottime": _seconds(row.tottime),
        "cumtime": _seconds(row.cumtime),
        "unfinished": cost.unfinished,
        "counts_resumptions": row.counts_resumptions,
    }
    if not counted:
        entry["samples"] = round(row.tottime / profile.sample_interval)
        entry["cumulative_samples"] = round(row.cumtime / profile.sample_interval)
    if len(profile.clocks) > 1:
        for clock in profile.clocks:
            entry[f"{clock}_tottime"] = _seconds(cost.self_time(clock))
            entry[f"{clock}_cumtime"] = _seconds(cost.total_time(clock))
        entry["awaiting"] = _seconds(cost.awaiting)
    return entry


def _route(row: RouteRow) -> dict[str, Any]:
    return {
        "method": row.method,
        "route": row.path,
        "count": row.requests,
        "errors": row.errors,
        "empty": row.empty,
        "unfinished": row.unfinished,
        "bytes": row.size,
        "total": _seconds(row.total),
        "first": _seconds(row.first),
        **{
            name: _seconds(row.percentile(rank)) for name, rank in (("p50", 50), ("p95", 95), ("p99", 99), ("max", 100))
        },
    }


def _times(profile: Profile, wall: int, cpu: int) -> dict[str, float | None]:
    return {clock: _seconds(wall if clock == "wall" else cpu) for clock in profile.clocks if profile.calls}


def _lines(profile: Profile) -> list[dict[str, Any]]:
    return [
        {
            "file": listing.function.file,
            "function": listing.function.name,
            "line": line,
            "hits": listing.hits.get(line, 0),
            "time": _seconds(listing.times.get(line, 0)),
        }
        for listing in profile.listings
        for line in sorted(listing.executable | listing.hits.keys())
    ]


def json_report(analysis: Analysis, rows: Sequence[FunctionRow], relations: Sequence[str] = ()) -> str:
    """`relations` may have "callers" and "callees", to be listed with each function."""
    profile = analysis.profile
    functions = [_function(profile, row) for row in rows]
    for relation in relations:
        related: dict[Function, list[FunctionRow]] = neighbours(profile, analysis.clock, callers=relation == "callers")
        for entry, row in zip(functions, rows, strict=True):
            entry[relation] = [_function(profile, other) for other in related.get(row.function, ())]
    report = {
        "mode": profile.mode,
        "clock": None if profile.mode == "pstats" else analysis.clock,
        "target": profile.target,
        "source": profile.source,
        "elapsed": _seconds(profile.elapsed),
        "exit_code": profile.exit_code,
        "warnings": analysis.warnings,
        "activities": [
            {"name": part.name, **_times(profile, part.wall, part.cpu)}
            for part in (overview.by_activity(profile) if profile.processes else ())
        ],
        "routes": [_route(row) for row in analysis.routes],
        "processes": [
            {
                "pid": process.pid,
                "parent": process.parent,
                "command": process.command,
                "profiled": process.profiled,
                "complete": process.complete,
                "cpu": _seconds(process.cpu),
                "peak_memory": process.peak_memory,
            }
            for process in profile.processes
        ],
        "threads": [
            {"role": row.role, "count": row.threads, **_times(profile, row.wall, row.cpu)}
            for row in overview.by_thread_role(profile)
        ],
        "functions": functions,
        "lines": _lines(profile),
        **markers_as_json(profile),
    }
    return json.dumps(report, indent=1) + "\n"
