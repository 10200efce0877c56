"""`tbprof compare`."""

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from tbprof.cli import options
from tbprof.cli.recording import SplitAtDashes, after_dashes, server_port
from tbprof.compare import render
from tbprof.compare.comparison import CompareOptions, compare_servers
from tbprof.compare.estimate import MAX_ROUNDS
from tbprof.compare.sides import SideOptions
from tbprof.supervise.traffic import TrafficOptions

DEFAULT_ROUNDS = 6


def _percentage(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    # The sign is required, as a bare 0.1 or 1.1 could mean a share, a ratio or a percentage.
    match = re.fullmatch(r"\s*\+?([0-9]{1,6}(?:\.[0-9]+)?|\.[0-9]+)\s*%\s*", text)
    if match is None:
        raise click.BadParameter(f"{text!r} is not a percentage such as 10% or 2.5%.")
    return float(match[1]) / 100


def _sides(given: SideOptions, last_words: tuple[str, ...]) -> SideOptions:
    """`last_words`, which follow `--`, are a command or more flags for TensorBoard."""
    if last_words and not last_words[0].startswith("-"):
        if given.head:
            raise click.UsageError("give the command either as --head or after --, not both.")
        given = replace(given, head=shlex.join(last_words))
    else:
        given = replace(given, arguments=given.arguments + last_words)
    runs_checkout = given.rev is not None and not (given.base or given.head)
    if given.arguments and not runs_checkout:
        raise click.UsageError(f"{given.arguments[0]} is not an option of compare. A command's own go in the command.")
    if (given.source or given.python) and not runs_checkout:
        raise click.UsageError("--source and --python need --rev, and no command.")
    if not (runs_checkout or (given.head and (given.base or given.rev is not None))):
        raise click.UsageError("give --base COMMAND and --head COMMAND, or --rev REV.")
    return given


@click.command(cls=SplitAtDashes, context_settings={"ignore_unknown_options": True})
@click.option("--base", metavar="COMMAND", help="Starts the server before the change.")
@click.option("--head", metavar="COMMAND", help="Starts the server after the change.")
@click.option("--rev", metavar="REV", help="Compare the work tree with this git revision.")
@click.option("--source", type=options.PATH, metavar="DIR", help="With --rev: the TensorBoard checkout.  [default: .]")
@click.option("--python", metavar="PATH", help="With --rev: run the checkout in this interpreter's environment.")
@click.option("--tour", is_flag=True, help="Visit each of TensorBoard's dashboards.")
@click.option("--replay", type=Path, metavar="FILE", help="Replay a HAR file or a list of paths.")
@click.option("--header", "headers", multiple=True, metavar='"NAME: VALUE"', help="Add this to each replayed request.")
@click.option("--drive", metavar="COMMAND", help="Run this against each server, whose address is in TBPROF_URL.")
@server_port
@click.option(
    "--route", "routes", multiple=True, metavar="TEXT", help="Judge only routes with TEXT in them. Repeatable."
)
@click.option(
    "--rounds",
    type=click.IntRange(2, MAX_ROUNDS),
    default=DEFAULT_ROUNDS,
    show_default=True,
    metavar="N",
    help="Pairs of fresh servers. More give narrower intervals.",
)
@click.option(
    "--repeat",
    type=click.IntRange(min=1),
    metavar="N",
    help="Warmed-up passes in a round.  [default: 2 to 40, by how long a pass takes]",
)
@click.option("--fail-above", callback=_percentage, metavar="N%", help="Exit 1 if anything is clearly over N% slower.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[TENSORBOARD FLAGS] [-- COMMAND]")
def compare(
    tour: bool,
    replay: Path | None,
    headers: tuple[str, ...],
    drive: str | None,
    server_port: int | None,
    routes: tuple[str, ...],
    rounds: int,
    repeat: int | None,
    fail_above: float | None,
    as_json: bool,
    markdown: bool,
    **side_options: Any,
) -> None:
    """Say whether a change made the server faster or slower.

    Give --base and --head, or --rev with a command after -- or with flags for a TensorBoard checkout.
    Runs both servers unprofiled. Exits 1 on a regression past --fail-above, and 2 if it could not measure.
    """
    sides = _sides(SideOptions(**side_options), after_dashes())
    if [tour, replay is not None, bool(drive and drive.strip())].count(True) != 1:
        raise click.UsageError("give either --tour or --replay FILE or --drive COMMAND.")
    if headers and replay is None:
        raise click.UsageError("--header needs --replay.")
    if as_json and markdown:
        raise click.UsageError("give either --json or --markdown, not both.")
    traffic = TrafficOptions(tour, replay, repeat, drive=drive and drive.strip(), headers=headers)
    comparison = compare_servers(CompareOptions(sides, traffic, rounds, routes, fail_above, server_port))
    click.echo((render.as_json if as_json else render.as_markdown if markdown else render.as_text)(comparison))
    raise click.exceptions.Exit(comparison.exit_code)
