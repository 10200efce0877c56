"""The `tbprof` command."""

import gc
import importlib
import os
import sys

import click

from tbprof.cli.streams import fill_closed_streams
from tbprof.errors import UserError
from tbprof.terminal import say

INTERRUPTED = 130
_YOUNG_OBJECTS = 100_000

# In the order of --help. Each is imported only when it is wanted.
COMMANDS = {
    "wall": "record:wall",
    "cpu": "record:cpu",
    "both": "record:both",
    "sample": "sample:sample",
    "attach": "attach:attach",
    "lines": "lines:lines",
    "memory": "memory:memory",
    "demo": "demo:demo",
    "report": "report:report",
    "view": "view:view",
    "export": "export:export",
    "diff": "diff:diff",
    "compare": "compare:compare",
    "ops": "ops:ops",
    "shell": "shell:shell",
    "complete": "shell:complete",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, name = COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(importlib.import_module(f"tbprof.cli.{module}"), name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="tbprof", prog_name="tbprof")
def tbprof() -> None:
    """Find out why a dashboard server is slow. Start with `tbprof wall --logdir=DIR`, or `tbprof demo`."""


def _run() -> int:
    if os.name == "nt":
        say("Windows is not supported, as tbprof needs POSIX signals and process groups. Run it under WSL.")
        return 1
    try:
        status = tbprof.main(prog_name="tbprof", standalone_mode=False)
        sys.stdout.flush()
    except UserError as error:
        say(str(error))
        return error.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        say("interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        # Python would complain of the same pipe again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status if isinstance(status, int) else 0


def main() -> None:
    # Collect less often. A small run is mostly imports, which make many objects and almost no garbage.
    gc.set_threshold(_YOUNG_OBJECTS)
    fill_closed_streams()
    status = _run()
    gc.freeze()  # or the interpreter would scan it all once more as it exits
    sys.exit(status)
