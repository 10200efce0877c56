"""`tbprof compare`."""

import re
from pathlib import Path

import click

DEFAULT_ROUNDS = 6


def _percentage(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    # The sign is required, as a bare 0.1 or 1.1 could mean a share, a ratio or a percentage.
    match = re.fullmatch(r"\s*\+?([0-9]{1,6}(?:\.[0-9]+)?|\.[0-9]+)\s*%\s*", text)
    if match is None:
        raise click.BadParameter(f"{text!r} is not a percentage such as 10% or 2.5%.")
    return float(match[1]) / 100


@click.command()
@click.option("--base", required=True, metavar="COMMAND", help="Starts the server before the change.")
@click.option("--head", required=True, metavar="COMMAND", help="Starts the server after the change.")
@click.option("--tour", is_flag=True, help="Visit each of TensorBoard's dashboards.")
@click.option("--replay", type=Path, metavar="FILE", help="Replay a HAR file or a list of paths.")
@click.option(
    "--rounds",
    type=click.IntRange(2, 1000),
    default=DEFAULT_ROUNDS,
    show_default=True,
    metavar="N",
    help="Pairs of fresh servers. More give narrower intervals.",
)
@click.option(
    "--repeat",
    type=click.IntRange(min=1),
    metavar="N",
    help="Warmed-up passes in a round.  [default: 4 to 40, by how long a pass takes]",
)
@click.option("--fail-above", callback=_percentage, metavar="N%", help="Exit 1 if anything is clearly over N% slower.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
def compare(
    base: str,
    head: str,
    tour: bool,
    replay: Path | None,
    rounds: int,
    repeat: int | None,
    fail_above: float | None,
    as_json: bool,
    markdown: bool,
) -> None:
    """Say whether a change made the server faster or slower.

    Runs both servers unprofiled. Exits 1 on a regression past --fail-above, and 2 if it could not measure.
    """
    from tbprof.compare import render
    from tbprof.compare.comparison import compare_servers

    if tour == (replay is not None):
        raise click.UsageError("give either --tour or --replay FILE.")
    if as_json and markdown:
        raise click.UsageError("give either --json or --markdown, not both.")
    comparison = compare_servers(base, head, replay=replay, rounds=rounds, repeat=repeat, fail_above=fail_above)
    click.echo((render.as_json if as_json else render.as_markdown if markdown else render.as_text)(comparison))
    raise click.exceptions.Exit(comparison.exit_code)
