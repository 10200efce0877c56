"""The job of `tbprof lines`."""

from collections.abc import Sequence

from tbprof.commands.record import Result, run
from tbprof.modes.lines import lines_mode
from tbprof.runner import RunOptions


def time_lines(options: RunOptions, functions: Sequence[str]) -> Result:
    mode, picks = lines_mode(functions, options.out)
    result = run(options, mode)
    came_to_nothing = picks.has_wrong_name or not result.analysis.profile.listings
    return result._replace(exit_code=result.exit_code or int(came_to_nothing))
