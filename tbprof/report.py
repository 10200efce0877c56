"""From a recording to the files and the text that people read."""

import contextlib
import gc
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from tbprof.analysis import functions
from tbprof.analysis.functions import NEEDS_CALL_COUNTS, SORT_KEYS, sort_rows
from tbprof.analysis.merge import merge
from tbprof.analysis.profile_analysis import Analysis
from tbprof.errors import UserError
from tbprof.files import write_atomically
from tbprof.model import Profile
from tbprof.recording import store
from tbprof.recording.load import load
from tbprof.recording.replaced_files import keeping_users_files
from tbprof.recording.window import WHOLE, WindowRequest
from tbprof.render import overview, routes
from tbprof.render.chrome_trace import to_chrome_trace
from tbprof.render.functions import function_lines, legend, unit_remark
from tbprof.render.html.report import to_html
from tbprof.render.json_report import json_report
from tbprof.render.lines import lines_file
from tbprof.render.memory import memory_file
from tbprof.render.pstats_export import to_pstats
from tbprof.render.style import Style
from tbprof.render.summary import View, call_graph, summary
from tbprof.terminal import say

FILES = (
    "profile.txt",
    *(f"profile-{key}.txt" for key in SORT_KEYS),
    "profile.pstats",
    "profile-routes.txt",
    "profile-lines.txt",
    "profile-trace.json",
    "profile.html",
)
READING, ANALYSING, WRITING = "reading the recording", "finding what is slow", "writing the files"
NO_CALL_COUNTS = "A sampler counts no calls. `tbprof wall`, `tbprof cpu` and `tbprof both` do."


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """A profile is a great many small objects without cycles, which the collector would only scan again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _by_name(run: Path, out: Path) -> Path:
    """A header gives a recording's bare name."""
    if os.path.exists(run):
        return run
    return next((recording for recording in store.recordings(out) if recording.name == str(run)), run)


@collector_paused()
def load_runs(runs: Sequence[Path], out: Path, window: WindowRequest = WHOLE) -> Profile:
    """The given recordings and pstats files as one profile. With none given, the newest recording in `out`."""
    return merge([load(_by_name(run, out), window) for run in runs or [store.newest(out)]])


def _function_files(analysis: Analysis) -> Iterator[tuple[str, str | bytes]]:
    profile, rows = analysis.profile, analysis.functions
    heading, lines = function_lines(analysis, rows)
    line_of = {row.function: line for row, line in zip(rows, lines, strict=True)}

    def listing(key: str) -> str:
        return "\n".join([heading, *(line_of[row.function] for row in sort_rows(rows, key))]) + "\n"

    full = listing("cumtime")
    top = [*overview.header(analysis, Style()), *overview.warnings(analysis, Style()), *legend(full)]
    order = "time, in seconds" if profile.clocks else unit_remark(analysis)
    yield "profile.txt", "\n".join([*top, f"Every function, by cumulative {order}.", "", full])
    for key in SORT_KEYS:
        possible = profile.counts_calls or key not in NEEDS_CALL_COUNTS
        yield f"profile-{key}.txt", listing(key) if possible else NO_CALL_COUNTS + "\n"
    if profile.counts_calls:
        yield "profile.pstats", to_pstats(profile, analysis.measure)


def _files(analysis: Analysis) -> Iterator[tuple[str, str | bytes]]:
    if analysis.profile.calls:
        yield from _function_files(analysis)
    table = routes.route_table(analysis.routes) if analysis.routes else "No requests were served."
    yield "profile-routes.txt", f"Routes by total time ({routes.CAVEAT})\n{table}\n"
    if analysis.profile.holdings:
        yield "profile-lines.txt", memory_file(analysis.profile)
    if analysis.profile.listings:
        yield "profile-lines.txt", lines_file(analysis.profile)
    yield "profile-trace.json", to_chrome_trace(analysis.profile, analysis.routes)
    yield "profile.html", to_html(analysis)


def _how_to_see_lines(out: Path) -> str:
    """They are slow to record, and people record with `wall` again in between."""
    earlier = [recording for recording in store.recordings(out) if recording.name.endswith(("-lines", "-memory"))]
    if not earlier:
        return ""
    command = ["tbprof", "report", earlier[-1].name, "--write", *([f"--out={out}"] if out != Path() else [])]
    return f" `{shlex.join(command)}` makes it again."


@collector_paused()
def write_files(analysis: Analysis, out: Path) -> None:
    """Replace the profile* files in `out`, and remove those of an earlier run that this one has no data for."""
    with store.sole_writer(out), keeping_users_files(out, FILES):
        stale = set(FILES)
        try:
            for name, content in _files(analysis):
                write_atomically(out / name, content)
                stale.remove(name)
        finally:
            # They would pass for this run's, and `tbprof report RUN --write` can make them again.
            for name in stale:
                with contextlib.suppress(OSError):
                    (out / name).unlink()
                    if name == "profile-lines.txt":
                        say(f"removed {out / name}, which was from an earlier run.{_how_to_see_lines(out)}")


@collector_paused()
def describe(
    analysis: Analysis, view: View, *, as_json: bool = False, callers: str | None = None, callees: str | None = None
) -> str:
    if view.sort in NEEDS_CALL_COUNTS and not analysis.profile.counts_calls:
        raise UserError(f"--sort {view.sort}: {NO_CALL_COUNTS}")
    asked = {relation: name for relation, name in (("callers", callers), ("callees", callees)) if name is not None}
    if as_json:
        rows = functions.matching(analysis.functions, view.match)
        if asked:
            subjects = {row.function for name in asked.values() for row in functions.named(rows, name)}
            rows = [row for row in rows if row.function in subjects]
        return json_report(analysis, sort_rows(rows, view.sort or "cumtime"), list(asked))
    if asked:
        return "\n".join(call_graph(analysis, view, name, callers=key == "callers") for key, name in asked.items())
    return summary(analysis, view)
