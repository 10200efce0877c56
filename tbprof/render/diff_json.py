"""`tbprof diff --json`, a public interface: keys may be added, and never removed or changed in meaning."""

import json
from collections.abc import Sequence
from typing import Any

from tbprof.analysis import times_of_day
from tbprof.analysis.culprits import Culprit
from tbprof.analysis.diff import Change, Diff, FunctionChange, RouteChange, Side
from tbprof.model import NANOSECONDS
from tbprof.render.json_report import finding_as_json


def _counts(change: Change | None) -> dict[str, float] | None:
    if change is None:
        return None
    rounded = {name: round(count, 9) for name, count in change._asdict().items()}
    return {name: int(count) if count == int(count) else count for name, count in rounded.items()}


def _seconds(change: Change | None) -> dict[str, float] | None:
    return None if change is None else {name: round(time) / NANOSECONDS for name, time in change._asdict().items()}


def _amounts(diff: Diff, own: Change | None, total: Change | None) -> dict[str, Any]:
    """Under the keys that `report --json` has for them."""
    if not diff.in_bytes:
        return {"tottime": _seconds(own), "cumtime": _seconds(total)}
    name = diff.measure.name
    return {"tottime": None, "cumtime": None, name: _counts(own), f"cumulative_{name}": _counts(total)}


def _only_in(row: FunctionChange | RouteChange) -> str | None:
    return None if row.old and row.new else "old" if row.old else "new"


def _run(side: Side) -> dict[str, Any]:
    profile = side.profile
    return {
        "source": profile.source,
        "mode": profile.mode,
        "target": profile.target,
        "requests": profile.unit_count,
        **times_of_day.as_json(profile),
        "corrected": profile.corrected,
    }


def _route(diff: Diff, row: RouteChange) -> dict[str, Any]:
    firsts = [side.first for side in (row.old, row.new) if side and not side.is_warm]
    return {
        "method": row.route.method,
        "route": row.route.path,
        "kind": row.route.kind,
        "only_in": _only_in(row),
        "count": _counts(row.requests),
        "p50": None if row.first_only else _seconds(row.latency),
        "first": _seconds(Change(*firsts)) if len(firsts) == 2 else None,
        "ncalls": _counts(row.calls),
        **({diff.measure.name: _counts(row.held)} if diff.in_bytes else {}),
    }


def _function(diff: Diff, row: FunctionChange) -> dict[str, Any]:
    return {
        "name": row.function.name,
        "file": row.function.file,
        "line": row.function.line,
        "old_file": row.old.file if row.old else None,
        "old_line": row.old.line if row.old else None,
        "only_in": _only_in(row),
        "ncalls": _counts(row.calls),
        **_amounts(diff, row.tottime, row.cumtime),
    }


def _culprit(diff: Diff, culprit: Culprit) -> dict[str, Any]:
    change, caller = Change(culprit.old, culprit.new), diff.caller_of(culprit)
    return {
        "function": culprit.function.name,
        "file": culprit.function.file,
        "line": culprit.line,
        "route": culprit.label.route or None,
        "activity": culprit.label.activity,
        "seconds": None if diff.in_bytes else _seconds(change),
        "bytes": _counts(change) if diff.in_bytes else None,
        "ncalls": _counts(diff.calls_of(culprit.function)),
        "callee": culprit.callee.name if culprit.callee else None,
        "caller": caller.name if caller else None,
    }


def diff_json(diff: Diff, functions: Sequence[FunctionChange]) -> str:
    document = {
        "old": _run(diff.old),
        "new": _run(diff.new),
        "clock": None if diff.in_bytes else diff.clock,
        "per_request": diff.per_request,
        "warnings": diff.warnings,
        "latency": _seconds(diff.waited),
        "time": None if diff.in_bytes else _seconds(diff.time),
        **({diff.measure.name: _counts(diff.time)} if diff.in_bytes else {}),
        "ncalls": _counts(diff.calls),
        "culprits": [_culprit(diff, culprit) for culprit in diff.culprits],
        "findings": {
            "came": list(map(finding_as_json, diff.findings_came)),
            "went": list(map(finding_as_json, diff.findings_went)),
        },
        "routes": [_route(diff, row) for row in diff.routes],
        "functions": [_function(diff, row) for row in functions],
    }
    return json.dumps(document, indent=1) + "\n"
