"""`tbprof wall` and `tbprof cpu`."""

from tbprof.cli.recording import Order, recording_command
from tbprof.modes import yappi_mode


@recording_command
def wall(order: Order) -> int:
    """Profile on the wall clock, with exact counts (yappi)."""
    return order.run(yappi_mode("wall"))


@recording_command
def cpu(order: Order) -> int:
    """Profile on the cpu clock, with exact counts (yappi)."""
    return order.run(yappi_mode("cpu"))
