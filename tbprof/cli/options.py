"""Options that several commands share."""

import functools
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from tbprof.analysis.select import ACTIVITY_GROUPS, Selection
from tbprof.model.measures import MEASURES
from tbprof.recording.archive import DEFAULT_KEEP
from tbprof.recording.window import Bound, WindowRequest, bound
from tbprof.render.summary import DEFAULT_TOP

Command = TypeVar("Command", bound=Callable[..., Any])

_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?) ?(?:([kMGT])(i)?)?B?", re.ASCII | re.IGNORECASE)
_PREFIXES = " KMGT"
_SMALLEST_RECORDING = 100_000


def seconds(value: str | float) -> float:
    """An option type."""
    number: float = click.FLOAT(value)
    if not (math.isfinite(number) and number > 0):
        raise ValueError(f"{value} is not a number of seconds above zero.")
    return number


def size(value: str | int) -> int:
    """An option type."""
    found = _SIZE.fullmatch(str(value).strip())
    if found is None:
        raise ValueError(f"{value} is not a size, such as 500MB or 2GB.")
    number, prefix, binary = found.groups("")
    count = round(float(number) * (1024 if binary else 1000) ** _PREFIXES.index(prefix.upper() or " "))
    if count < _SMALLEST_RECORDING:
        raise ValueError(f"{value} is too little for a recording. Give at least 100kB.")
    return int(count)


def combined(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


PATH = click.Path(path_type=Path, readable=False)

out = click.option("--out", type=PATH, default=".", metavar="DIR", help="The folder of reports and recordings.")
clock = click.option(
    "--clock", "--measure", "clock", type=click.Choice(list(MEASURES)), help="What to show, where there are several."
)
no_pager = click.option("--no-pager", is_flag=True, help="Print, even on a terminal.")
top = click.option("--top", type=click.IntRange(min=1), default=DEFAULT_TOP, metavar="N", help="Rows in each table.")
display = combined(
    top,
    click.option("--idle", is_flag=True, help="Keep idle waits in the summary's tables."),
    no_pager,
)
user_code = click.option(
    "--user-code", multiple=True, metavar="PACKAGE", help="Count this installed package as your code. Repeatable."
)
keeping = combined(
    click.option(
        "--keep", type=size, default=DEFAULT_KEEP, help="The most disk to use (default 1GB). Old detail goes first."
    ),
    click.option("--keep-urls", is_flag=True, help="Store the path and query of each route's slowest requests."),
)


def window(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --since and --until, and passes them on as one `window`."""

    @click.option(
        "--since", type=bound, metavar="TIME", help="From 14:05, 14:05:30, an ISO time, or 10m before the end."
    )
    @click.option("--until", type=bound, metavar="TIME", help="Up to such a time.")
    @functools.wraps(command)
    def with_window(since: Bound | None, until: Bound | None, **rest: Any) -> Any:
        return command(window=WindowRequest(since, until), **rest)

    return with_window


def filters(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the filter options, and passes them on as one `selection`."""

    @click.option("--route", metavar="TEXT", help="Only the work of routes with TEXT in them.")
    @click.option("--activity", metavar="NAME", help=f"Only one of: {', '.join(ACTIVITY_GROUPS)}.")
    @click.option("--process", metavar="PID|TEXT", help="Only this process, or those with TEXT in their command.")
    @click.option("--thread", metavar="ROLE", help="Only the threads of this role.")
    @functools.wraps(command)
    def with_selection(
        route: str | None, activity: str | None, process: str | None, thread: str | None, **rest: Any
    ) -> Any:
        return command(selection=Selection(process, thread, activity, route), **rest)

    return with_selection
