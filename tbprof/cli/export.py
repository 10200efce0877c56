"""`tbprof export`."""

import sys
from pathlib import Path

import click

from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.select import Selection
from tbprof.cli import options
from tbprof.commands.export import FORMATS
from tbprof.errors import UserError
from tbprof.files import write_atomically
from tbprof.model import Clock
from tbprof.report import collector_paused, load_runs
from tbprof.terminal import say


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
@options.out
@options.filters
@options.clock
@collector_paused()
def export(
    runs: tuple[Path, ...], name: str, output: Path, out: Path, selection: Selection, clock: Clock | None
) -> None:
    """Write a recording in a format that another viewer opens.

    RUN is a recording's folder or any pstats file, and defaults to the newest recording. Several are merged.
    """
    content, remarks = FORMATS[name](Analysis(load_runs(runs, out), clock, selection))
    if str(output) != "-":
        write_atomically(output, content)
        say(f"wrote {output}")
    elif isinstance(content, bytes) and sys.stdout.isatty():
        raise UserError(f"{name} is a binary format, which a terminal cannot show. Give -o FILE.")
    else:
        _pipe(content if isinstance(content, bytes) else content.encode("utf-8", "backslashreplace"))
    for remark in remarks:
        say(remark)
