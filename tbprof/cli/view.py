"""`tbprof view`."""

from pathlib import Path

import click

from tbprof.cli import options
from tbprof.recording import store
from tbprof.recording.window import WindowRequest


@click.command()
@click.argument("run", required=False, type=options.PATH)
@options.out
@options.window
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="The port. Any free one by default."
)
@click.option("--no-browser", is_flag=True, help="Only print the URL.")
def view(run: Path | None, out: Path, window: WindowRequest, port: int, no_browser: bool) -> None:
    """Serve the HTML report on loopback.

    RUN is a recording's folder or any pstats file, and defaults to the newest recording. The page follows a run that
    is still going.
    """
    from tbprof.commands.view import HOST, listen, open_browser

    server = listen(run or store.newest(out), port, window)
    url = f"http://{HOST}:{server.port}/"
    click.echo(f"The report is at {url} (Ctrl-C stops serving it)")
    if not no_browser:
        open_browser(url)
    server.serve_forever()
