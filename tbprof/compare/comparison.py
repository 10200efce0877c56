"""A whole comparison, from the two commands to the verdict."""

from pathlib import Path

from tbprof.compare.commands import parse_command
from tbprof.compare.rounds import Rounds
from tbprof.compare.signals import Interrupted, interruptible
from tbprof.compare.verdict import EXIT_NOT_MEASURED, Comparison, judge
from tbprof.errors import UserError
from tbprof.traffic.session_file import read_session


def compare_servers(
    base: str, head: str, *, replay: Path | None, rounds: int, repeat: int | None, fail_above: float | None
) -> Comparison:
    """Without a session to replay, the traffic is the tour."""
    try:
        session = read_session(replay) if replay else None
        plan = Rounds(parse_command("base", base), parse_command("head", head), session, repeat)
        with interruptible():
            results = plan.run(rounds)
    except Interrupted as stop:
        raise UserError("stopped before the last round, so there is no verdict.", 128 + stop.number) from None
    except (UserError, OSError) as error:
        # Exit status 1 is kept for a regression, so that CI can tell the two apart.
        raise UserError(f"could not measure: {error}", EXIT_NOT_MEASURED) from error
    warnings = [*(session.warnings if session else []), *plan.warnings]
    return judge(base, head, results, warnings, fail_above=fail_above)
