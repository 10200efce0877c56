"""Options that several commands share."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from tbprof.analysis.select import ACTIVITY_GROUPS, Selection
from tbprof.model.measures import MEASURES
from tbprof.render.summary import DEFAULT_TOP

Command = TypeVar("Command", bound=Callable[..., Any])


def seconds(value: str | float) -> float:
    """An option type."""
    number: float = click.FLOAT(value)
    if not (math.isfinite(number) and number > 0):
        raise ValueError(f"{value} is not a number of seconds above zero.")
    return number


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
