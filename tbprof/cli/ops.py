"""`tbprof ops`."""

import os
from pathlib import Path

import click

from tbprof.terminal import say


@click.command()
@click.option("--logdir", required=True, type=Path, metavar="DIR", help="A folder of event files.")
@click.option("--by", type=click.Choice(["type", "scope"]), help="Add the ops up by type or by name scope.")
@click.option("--run", "runs", multiple=True, metavar="NAME", help="Only this run. Repeatable.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only the traced step with this tag. Repeatable.")
@click.option(
    "--graph", type=Path, metavar="FILE", help="Use this GraphDef, binary or text, instead of the logged one."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def ops(
    logdir: Path, by: str | None, runs: tuple[str, ...], tags: tuple[str, ...], graph: Path | None, as_json: bool
) -> None:
    """Show op times and tensor shapes from a logdir's run metadata."""
    from tbprof.ops.as_json import report_as_json
    from tbprof.ops.as_text import report_as_text
    from tbprof.ops.report import build_report

    report = build_report(Path(os.path.expanduser(logdir)), runs, tags, graph)
    click.echo(report_as_json(report, by) if as_json else report_as_text(report, by))
    for warning in report.warnings:
        say(f"warning: {warning}")
