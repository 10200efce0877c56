"""Reads where a process's answers came from: handlers, wrappers, templates, large bodies, and work sent out."""

from collections.abc import Mapping, Sequence

from tbprof.model import Answer, Handler, Profile
from tbprof.model.answers import Outbound
from tbprof.recording.paths import Shortener
from tbprof.recording.records import Record

_BITS_OF_FLAGS = 8  # above a function's flags is the line at which it passes its arguments on, counted from 1


def add_origins(profile: Profile, records: Mapping[str, Sequence[Record]], shortener: Shortener) -> None:
    for name, path, line, flags in (row for record in records["functions"] for row in record["rows"]):
        if passing_line := flags >> _BITS_OF_FLAGS:
            profile.wrappers[shortener.function(name, path, line)] = line + passing_line - 1
    for record in records["handler"]:
        function = shortener.function(record["name"], record["path"], record["first"])
        profile.handlers[record["route"]] = Handler(function, record["line"])
    for record in records["template"]:
        path = shortener.function("", record["path"], 0).path
        profile.template_lines[path] = [(source, python) for source, python in record["rows"]]
    for route, size, chunks, compressed in (row for record in records["answers"] for row in record["rows"]):
        profile.answers.append(Answer(route, size, chunks, None if compressed < 0 else bool(compressed)))
    for route, calls, path, line in (row for record in records["outbound"] for row in record["rows"]):
        profile.outbound.append(Outbound(route, calls, shortener.function("", path, 0).path, line))
    for route, time in (row for record in records["jobs"] for row in record["rows"]):
        profile.job_times[route] += time
