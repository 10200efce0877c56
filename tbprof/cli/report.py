"""`tbprof report`."""

from pathlib import Path

import click

from tbprof.analysis.functions import SORT_KEYS
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.select import Selection
from tbprof.cli import options
from tbprof.cli.pager import Screen
from tbprof.model import Clock
from tbprof.recording import store
from tbprof.recording.window import WindowRequest
from tbprof.render.summary import View
from tbprof.report import ANALYSING, READING, WRITING, collector_paused, describe, load_runs, write_files
from tbprof.terminal import Progress


@click.command()
@click.argument("runs", nargs=-1, type=options.PATH, metavar="[RUN]...")
@options.out
@click.option("--findings", is_flag=True, help="Show every finding, and nothing else.")
@click.option("--sort", type=click.Choice(list(SORT_KEYS)), help="Show this one table.")
@click.option("--match", metavar="TEXT", help="Only functions with TEXT in their name or file.")
@click.option("--callers", metavar="NAME", help="Show who called this function.")
@click.option("--callees", metavar="NAME", help="Show what this function called.")
@options.filters
@options.window
@options.clock
@click.option(
    "--user-code", multiple=True, metavar="PACKAGE", help="Count this installed package as your code. Repeatable."
)
@options.display
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
@click.option("--write", is_flag=True, help="Also write the profile* files in --out again.")
@collector_paused()
def report(
    runs: tuple[Path, ...],
    out: Path,
    findings: bool,
    sort: str | None,
    match: str | None,
    callers: str | None,
    callees: str | None,
    selection: Selection,
    window: WindowRequest,
    clock: Clock | None,
    user_code: tuple[str, ...],
    top: int,
    idle: bool,
    no_pager: bool,
    as_json: bool,
    write: bool,
) -> None:
    """Print a recording again, filtered.

    RUN is a recording's folder or any pstats file, and defaults to the newest recording. Several are merged.
    """
    screen = Screen(no_pager=no_pager or as_json)
    with Progress(READING) as progress:
        profile = load_runs(runs, out, window)
        profile.user_packages = user_code or profile.user_packages
        analysis = Analysis(profile, clock, selection)
        del profile  # the analysis may need only a sample of its stacks
        if write:
            progress.stage = WRITING
            store.prepare(out)
            write_files(analysis, out)
        else:
            progress.stage = ANALYSING
        view = View(top, sort, match, idle, screen.style, findings)
        text = describe(analysis, view, as_json=as_json, callers=callers, callees=callees)
    screen.show(text)
