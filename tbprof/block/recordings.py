"""Turns a block's records into an ordinary recording, which is what the reports read."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path
from typing import Any, cast

from tbprof.analysis.profile_analysis import Analysis
from tbprof.errors import UserError
from tbprof.modes.mode import run_record
from tbprof.recording import clock, store
from tbprof.recording.load import load
from tbprof.recording.step_writer import StepWriter
from tbprof.recording.writer import RUN_FILE, Writer
from tbprof.render.summary import View
from tbprof.report import describe


def save(out: Path, visit: Any) -> Path:
    """Raises OSError if it cannot."""
    (_, process), *_, (_, end) = visit.records
    try:
        folder = store.create(out, visit.mode["mode"])
    except UserError as error:
        raise error.__cause__ or error from None
    run = run_record(visit.mode, visit.name, children=False)
    run.update(time=process["time"], started=run["started"] - (clock.monotonic_ns() - process["time"]) / 1e9)
    log = Writer(str(folder / RUN_FILE))
    log.add("run", **run)
    log.add("ended", time=end["time"], status=0, stopped=False)
    writer = StepWriter(str(folder / f"{process['pid']}-{process['time']}.jsonl"), process["time"])
    for kind, fields in visit.records[:-1]:
        writer.add(kind, **fields)
    writer.end_step(end["time"])
    writer.add("end", **end)
    for each in (log, writer):
        each.flush()
        if each.error is not None:
            raise each.error
    return folder


def analyse(visit: Any) -> Analysis:
    with tempfile.TemporaryDirectory(prefix="tbprof-") as scratch:
        profile = load(save(Path(scratch), visit))
    profile.source, profile.newest = "", False
    return Analysis(profile)


def as_text(analysis: Analysis) -> str:
    return describe(analysis, View())


def as_json(analysis: Analysis) -> dict[str, Any]:
    return cast(dict[str, Any], json.loads(describe(analysis, View(), as_json=True)))
