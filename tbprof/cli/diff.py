"""`tbprof diff`."""

from pathlib import Path

import click

from tbprof.analysis.select import Selection
from tbprof.cli import options
from tbprof.cli.pager import Screen
from tbprof.commands.diff import diff_runs
from tbprof.files import write_atomically
from tbprof.model import Clock
from tbprof.render.diff import diff_text
from tbprof.render.diff_json import diff_json
from tbprof.render.html.diff import diff_page
from tbprof.terminal import say


@click.command()
@click.argument("runs", nargs=-1, type=options.PATH, metavar="[OLD NEW]")
@options.out
@click.option("--match", default="", metavar="TEXT", help="Only functions with TEXT in their name or file.")
@options.filters
@options.clock
@options.top
@options.no_pager
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
@click.option("--html", type=options.PATH, metavar="FILE", help="Also write a differential flame graph.")
def diff(
    runs: tuple[Path, ...],
    out: Path,
    match: str,
    selection: Selection,
    clock: Clock | None,
    top: int,
    no_pager: bool,
    as_json: bool,
    html: Path | None,
) -> None:
    """Show the routes and functions that changed most between two runs.

    OLD and NEW are recordings, by folder or by name, or any pstats files. They default to the newest two recordings
    that can be compared.
    """
    if len(runs) not in (0, 2):
        raise click.UsageError("give both OLD and NEW, or neither for the last two recordings.")
    changes = diff_runs(runs, out, clock, selection)
    functions = changes.functions_matching(match)
    if html is not None:
        write_atomically(html, diff_page(changes, functions))
        say(f"wrote {html}")
    screen = Screen(no_pager=no_pager or as_json)
    screen.show(diff_json(changes, functions) if as_json else diff_text(changes, functions, screen.style, top))
