"""`tbprof report --json`, a public interface: keys may be added, and never removed or changed in meaning."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any, cast

from tbprof.analysis import overview, times_of_day
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.functions import FunctionRow, neighbours
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.routes import RouteRow
from tbprof.model import BYTES, CLOCKS, COUNT, MEASURES, NANOSECONDS, TIME, Amounts, Function, Measure, Profile
from tbprof.render.markers import markers_as_json
from tbprof.render.memory import lines_as_json
from tbprof.render.next_command import next_command
from tbprof.render.queries import queries_as_json
from tbprof.render.single_units import urls_as_json

_UNITS = {TIME: "seconds", BYTES: "bytes"}
_SPLIT_KEYS = {"work": "work", "wait": "wait", "cost": "profiler_cost", "gil": "gil", "gc": "gc"}


def _seconds(nanoseconds: int | None) -> float | None:
    return None if nanoseconds is None else nanoseconds / NANOSECONDS


def _amount(measure: str, amount: int) -> float | None:
    return _seconds(amount) if Measure.named(measure).unit == TIME else amount


@cache
def _keys(measure: str) -> tuple[str, str]:
    """For a function's own amount, and its total."""
    unit = Measure.named(measure).unit
    if unit == TIME:
        return f"{measure}_tottime", f"{measure}_cumtime"
    return measure if unit == BYTES else f"own_{measure}", f"cumulative_{measure}"


def _function(analysis: Analysis, row: FunctionRow) -> dict[str, Any]:
    profile, timed = analysis.profile, Measure.named(analysis.measure).unit == TIME
    function, cost, counted = row.function, row.cost, profile.counts_calls
    entry: dict[str, Any] = {
        "name": function.name,
        "file": function.file,
        "line": function.line,
        "ncalls": cost.calls if counted else None,
        "primitive_calls": cost.primitive if counted else None,
        "tottime": _seconds(row.tottime) if timed else None,
        "cumtime": _seconds(row.cumtime) if timed else None,
        "unfinished": cost.unfinished,
        "counts_resumptions": row.counts_resumptions,
        "rough": row.rough,
    }
    if profile.sample_interval:
        entry["samples"] = round(row.tottime / profile.sample_interval)
        entry["cumulative_samples"] = round(row.cumtime / profile.sample_interval)
    if len(profile.measures) > 1 or not timed:
        for name in profile.measures:
            own, total = _keys(name)
            entry[own], entry[total] = _amount(name, cost.own[name]), _amount(name, cost.total[name])
    if "awaiting" in profile.measures:
        entry["awaiting"] = _seconds(cost.total["awaiting"])
    return entry


def _route(row: RouteRow) -> dict[str, Any]:
    return {
        "method": row.method,
        "route": row.path,
        "kind": row.kind,
        "count": row.requests,
        "errors": row.errors,
        "empty": row.empty,
        "unfinished": row.unfinished,
        "interrupted": row.interrupted,
        "streams": row.streams,
        "bytes": row.size,
        "total": _seconds(row.total),
        **{name: _seconds(getattr(row.split, part, None)) for part, name in _SPLIT_KEYS.items()},
        "queue": _seconds(row.queued),
        "first": _seconds(row.first_call),
        **{
            name: _seconds(row.percentile(rank)) for name, rank in (("p50", 50), ("p95", 95), ("p99", 99), ("max", 100))
        },
    }


def finding_as_json(finding: Finding) -> dict[str, Any]:
    function, step = finding.function, finding.step
    figures = {name: _seconds(cast(int, x)) if name.endswith("seconds") else x for name, x in finding.figures}
    return {
        "kind": finding.kind,
        "route": finding.route or None,
        "activity": finding.activity,
        "function": function.name if function else None,
        "file": function.file if function else None,
        "line": finding.line or None,
        "seconds": _seconds(finding.time),
        "bytes": finding.size or None,
        "text": finding.text,
        "holder": finding.holder or None,
        "statement": finding.statement or None,
        "gain": _seconds(finding.gain),
        "advice": finding.advice or None,
        "routes": list(finding.routes),
        "step": step and {"function": step.name, "file": step.file, "line": step.line},
        "evidence": figures,
    }


def _amounts(profile: Profile, own: Amounts) -> dict[str, float | None]:
    names = profile.measures if profile.calls else ()
    return {name if name in MEASURES else f"own_{name}": _amount(name, own[name]) for name in names}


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
    functions = [_function(analysis, row) for row in rows]
    for relation in relations:
        related: dict[Function, list[FunctionRow]] = neighbours(
            profile, analysis.measure, callers=relation == "callers"
        )
        for entry, row in zip(functions, rows, strict=True):
            entry[relation] = [_function(analysis, other) for other in related.get(row.function, ())]
    report = {
        "mode": profile.mode,
        "clock": analysis.measure if profile.states_clock and analysis.measure in CLOCKS else None,
        "measures": {name: _UNITS.get(Measure.named(name).unit, COUNT) for name in profile.measures},
        "corrected": profile.corrected,
        "target": profile.target,
        "source": profile.source,
        "elapsed": _seconds(profile.whole_elapsed),
        **times_of_day.as_json(profile),
        "exit_code": profile.exit_code,
        "warnings": analysis.warnings,
        "findings": list(map(finding_as_json, analysis.findings)),
        "other_work": list(map(finding_as_json, analysis.diagnosis.other_work)),
        "next": next_command(analysis),
        "activities": [
            {"name": part.name, **_amounts(profile, part.own)}
            for part in (overview.by_activity(profile) if profile.processes else ())
        ],
        "routes": [_route(row) for row in analysis.routes],
        "urls": urls_as_json(profile),
        "queries": queries_as_json(profile),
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
            {"role": row.role, "count": row.threads, **_amounts(profile, row.own)}
            for row in overview.by_thread_role(profile)
        ],
        "functions": functions,
        "lines": _lines(profile) + lines_as_json(profile),
        **markers_as_json(profile),
    }
    return json.dumps(report, indent=1) + "\n"
