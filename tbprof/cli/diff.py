"""`tbprof diff`."""

from pathlib import Path

import click

from tbprof.analysis.select import Selection
from tbprof.cli import options
from tbprof.cli.pager import Screen
from tbprof.commands.diff import diff_runs
from tbprof.files import write_atomically
from tbprof.model import Clock
from tbprof.recording.window import Bound, WindowRequest, bound
from tbprof.render.diff import diff_text
from tbprof.render.diff_json import diff_json
from tbprof.render.html.diff import diff_page
from tbprof.terminal import say


@click.command()
@click.argument("runs", nargs=-1, type=options.PATH, metavar="[OLD NEW]")
@options.out
@click.option("--match", default="", metavar="TEXT", help="Only functions with TEXT in their name or file.")
@options.filters
@options.window
@click.option("--old-since", type=bound, metavar="TIME", help="Where the old side's window begins.")
@click.option("--old-until", type=bound, metavar="TIME", help="Where it ends.")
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
    window: WindowRequest,
    old_since: Bound | None,
    old_until: Bound | None,
    clock: Clock | None,
    top: int,
    no_pager: bool,
    as_json: bool,
    html: Path | None,
) -> None:
    """Show the routes and functions that changed most between two runs.

    OLD and NEW are recordings, by folder or by name, or any pstats files. They default to the newest two recordings
    that can be compared.

    With --since or --until and at most one recording, it compares that window with the one just before it, or with
    that of --old-since and --old-until.
    """
    old_window = WindowRequest(old_since, old_until)
    if len(runs) > 2 or (len(runs) == 1 and not (window or old_window)):
        raise click.UsageError("give both OLD and NEW, or neither for the last two recordings.")
    if len(runs) < 2 and old_window and not window:
        raise click.UsageError("give the new side's window too, with --since or --until.")
    changes = diff_runs(runs, out, clock, selection, window, old_window)
    functions = changes.functions_matching(match)
    if html is not None:
        write_atomically(html, diff_page(changes, functions))
        say(f"wrote {html}")
    screen = Screen(no_pager=no_pager or as_json)
    screen.show(diff_json(changes, functions) if as_json else diff_text(changes, functions, screen.style, top))
