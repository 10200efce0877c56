"""A whole comparison, from the options to the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from tbprof.compare.rounds import Rounds
from tbprof.compare.sides import SideOptions, sides
from tbprof.compare.signals import Interrupted, interruptible
from tbprof.compare.verdict import EXIT_NOT_MEASURED, Comparison, judge
from tbprof.errors import UserError
from tbprof.supervise.traffic import TrafficOptions
from tbprof.traffic.session_file import read_session


@dataclass(frozen=True)
class CompareOptions:
    sides: SideOptions
    traffic: TrafficOptions
    rounds: int
    routes: Sequence[str] = ()
    fail_above: float | None = None
    server_port: int | None = None


def compare_servers(options: CompareOptions) -> Comparison:
    traffic = options.traffic
    try:
        session = read_session(traffic.replay, traffic.headers) if traffic.replay else None
        warnings = list(session.warnings if session else [])
        with interruptible(), sides(options.sides, warnings) as (base, head):
            plan = Rounds(base, head, traffic.drive or session, traffic.repeat, options.routes, options.server_port)
            results = plan.run(options.rounds)
    except Interrupted as stop:
        raise UserError("stopped before the last round, so there is no verdict.", 128 + stop.number) from None
    except (UserError, OSError) as error:
        # Exit status 1 is kept for a regression, so that CI can tell the two apart.
        raise UserError(f"could not measure: {error}", EXIT_NOT_MEASURED) from error
    warnings += plan.warnings
    return judge(base.description, head.description, results, plan.repeat, warnings, options.routes, options.fail_above)
