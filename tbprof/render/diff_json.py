"""`tbprof diff --json`, a public interface: keys may be added, and never removed or changed in meaning."""

import json
from collections.abc import Sequence
from typing import Any

from tbprof.analysis.diff import Change, Diff, FunctionChange, RouteChange, Side
from tbprof.model import NANOSECONDS


def _counts(change: Change | None) -> dict[str, float] | None:
    if change is None:
        return None
    rounded = {name: round(count, 9) for name, count in change._asdict().items()}
    return {name: int(count) if count == int(count) else count for name, count in rounded.items()}


def _seconds(change: Change | None) -> dict[str, float] | None:
    return None if change is None else {name: round(time) / NANOSECONDS for name, time in change._asdict().items()}


def _only_in(row: FunctionChange | RouteChange) -> str | None:
    return None if row.old and row.new else "old" if row.old else "new"


def _run(side: Side) -> dict[str, Any]:
    profile = side.profile
    return {"source": profile.source, "mode": profile.mode, "target": profile.target, "requests": len(profile.units)}


def _route(row: RouteChange) -> dict[str, Any]:
    return {
        "method": row.route.method,
        "route": row.route.path,
        "only_in": _only_in(row),
        "count": _counts(row.requests),
        "p50": None if row.first_only else _seconds(row.latency),
        "first": _seconds(Change(row.old.first, row.new.first)) if row.old and row.new else None,
        "ncalls": _counts(row.calls),
    }


def _function(row: FunctionChange) -> dict[str, Any]:
    return {
        "name": row.function.name,
        "file": row.function.file,
        "line": row.function.line,
        "old_file": row.old.file if row.old else None,
        "old_line": row.old.line if row.old else None,
        "only_in": _only_in(row),
        "ncalls": _counts(row.calls),
        "tottime": _seconds(row.tottime),
        "cumtime": _seconds(row.cumtime),
    }


def diff_json(diff: Diff, functions: Sequence[FunctionChange]) -> str:
    document = {
        "old": _run(diff.old),
        "new": _run(diff.new),
        "clock": diff.clock,
        "per_request": diff.per_request,
        "warnings": diff.warnings,
        "time": _seconds(diff.time),
        "ncalls": _counts(diff.calls),
        "routes": list(map(_route, diff.routes)),
        "functions": list(map(_function, functions)),
    }
    return json.dumps(document, indent=1) + "\n"
