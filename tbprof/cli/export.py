"""`tbprof export`."""

import sys
from pathlib import Path

import click

from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.select import Selection
from tbprof.cli import options
from tbprof.commands.export import FORMATS, pprof
from tbprof.errors import UserError
from tbprof.files import write_atomically
from tbprof.model import Clock
from tbprof.recording.window import WindowRequest
from tbprof.render.pprof import Budget
from tbprof.report import collector_paused, load_runs
from tbprof.terminal import say

_LIMIT = click.IntRange(min=0)


def _pipe(data: bytes) -> None:
    try:
        # A file object of its own, so that Python does not try the same data again as it exits.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"cannot write to standard output: {error.strerror}") from error


@click.command()
@click.argument("runs", nargs=-1, type=options.PATH, metavar="[RUN]...")
@click.option("--format", "name", type=click.Choice(list(FORMATS)), required=True, help="The format to write.")
@click.option("-o", "--output", type=options.PATH, required=True, metavar="FILE", help="The file, or - for a pipe.")
@click.option("--max-stacks", type=_LIMIT, metavar="N", help=f"pprof: at most N stacks (default {Budget().stacks:,}).")
@click.option("--max-bytes", type=_LIMIT, metavar="N", help=f"pprof: at most N unzipped (default {Budget().size:,}).")
@options.out
@options.filters
@options.window
@options.clock
@collector_paused()
def export(
    runs: tuple[Path, ...],
    name: str,
    output: Path,
    max_stacks: int | None,
    max_bytes: int | None,
    out: Path,
    selection: Selection,
    window: WindowRequest,
    clock: Clock | None,
) -> None:
    """Write a recording in a format that another viewer opens.

    RUN is a recording's folder or any pstats file, and defaults to the newest recording. Several are merged.
    To fit its limits, of which 0 lifts either, pprof folds the cheapest stacks into their callers.
    """
    limits = {field: limit for field, limit in (("stacks", max_stacks), ("size", max_bytes)) if limit is not None}
    if limits and name != "pprof":
        raise click.UsageError("--max-stacks and --max-bytes are for --format pprof.")
    analysis = Analysis(load_runs(runs, out, window), clock, selection, every_stack=True)
    content, remarks = pprof(analysis, Budget(**limits)) if limits else FORMATS[name](analysis)
    if str(output) != "-":
        write_atomically(output, content)
        say(f"wrote {output}")
    elif isinstance(content, bytes) and sys.stdout.isatty():
        raise UserError(f"{name} is a binary format, which a terminal cannot show. Give -o FILE.")
    else:
        _pipe(content if isinstance(content, bytes) else content.encode("utf-8", "backslashreplace"))
    for remark in remarks:
        say(remark)
