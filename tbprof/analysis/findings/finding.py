"""A finding: one cause of slowness, in words and with its evidence."""

from typing import NamedTuple

from tbprof.model import REQUESTS, Function, Unit

GENERAL = ("hot", "wait")  # these say where the time goes, in a healthy program too. The other kinds are faults


class Finding(NamedTuple):
    kind: str
    route: str  # the one that it slows most. Empty outside units of work
    time: int  # what people waited for it, on all routes
    headline: str  # follows the route's name
    detail: str  # shares its line with the file and the line number
    remarks: tuple[str, ...] = ()  # a line each: why, the way to the cause, and who else it slows
    function: Function | None = None  # the user's, where the stack has one
    line: int = 0  # in that function's file
    activity: str = REQUESTS
    stack: tuple[Function, ...] = ()  # from the thread's root to the function
    statement: str = ""
    unit: Unit | None = None  # its best example
    moment: tuple[int, int] | None = None  # the start and the length of its worst instance
    when: str = ""  # that start as a time of day: "worst at 14:05:30"
    holder: str = ""  # of what was waited for: a route, or "thread NAME"
    size: int = 0  # bytes at stake, which rank findings that cost no time
    command: tuple[str, ...] = ()  # the recording command that looks closer, if it is not `lines`: ("memory",)
    gain: int = 0  # what people would get back if it were mended, which ranks it
    advice: str = ""
    other_routes: tuple[tuple[str, int], ...] = ()  # that it slows, with their parts of the time
    step: Function | None = None  # the library's function that explains it
    figures: tuple[tuple[str, object], ...] = ()  # by name. One whose name ends in "seconds" is in nanoseconds here

    @property
    def routes(self) -> tuple[str, ...]:
        return (self.route, *(route for route, _ in self.other_routes)) if self.route else ()

    @property
    def lines(self) -> tuple[str, ...]:
        """Those that follow the detail."""
        return (*self.remarks, self.advice) if self.advice else self.remarks

    @property
    def text(self) -> str:
        return "; ".join(filter(None, (self.headline, self.detail, *self.lines)))

    def with_figures(self, **figures: object) -> "Finding":
        known = {name: figure for name, figure in figures.items() if figure is not None}
        return self._replace(figures=tuple((dict(self.figures) | known).items()))

    def with_remarks(self, *remarks: str) -> "Finding":
        return self._replace(remarks=(*self.remarks, *filter(None, remarks)))
