"""What is known of a route's answers, and of who made them."""

from typing import NamedTuple

from tbprof.model.calls import Function


class Handler(NamedTuple):
    """The function that a framework calls for a route."""

    function: Function
    line: int  # that returns the answer, if only one does. Otherwise its first


class Outbound(NamedTuple):
    """The HTTP calls of one unit that made several."""

    route: str
    calls: int
    path: str  # of the user's nearest loop around them. Empty if there is none
    line: int


class Answer(NamedTuple):
    """One that was large, or went out in many chunks."""

    route: str
    size: int
    chunks: int
    compressed: bool | None  # None where the transport decides
