"""A finding: one cause of slowness, in words and with its evidence."""

from typing import NamedTuple

from tbprof.model import REQUESTS, Function, Unit


class Finding(NamedTuple):
    kind: str
    route: str  # empty outside units of work
    time: int  # what people waited for it, which ranks it
    headline: str  # follows the route's name
    detail: str  # shares its line with the file and the line number
    remarks: tuple[str, ...] = ()  # a line each: the way to the cause, or what helps
    function: Function | None = None  # the user's, where the stack has one
    line: int = 0  # in that function's file
    activity: str = REQUESTS
    stack: tuple[Function, ...] = ()  # from the thread's root to the function
    statement: str = ""
    unit: Unit | None = None  # its best example
    moment: tuple[int, int] | None = None  # the start and the length of its worst instance
    holder: str = ""  # of what was waited for: a route, or "thread NAME"
    size: int = 0  # bytes at stake, which rank findings that cost no time
    command: tuple[str, ...] = ()  # the recording command that looks closer, if it is not `lines`: ("memory",)
    paths: frozenset[int] = frozenset()  # the stacks whose whole time it explains, which `hot` and `wait` leave out

    @property
    def text(self) -> str:
        return "; ".join(filter(None, (self.headline, self.detail, *self.remarks)))
