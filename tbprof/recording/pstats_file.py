"""Reads a pstats file: from cProfile, `profile`, yappi or Python's sampler."""

import math
import re
from pathlib import Path
from typing import Any

from tbprof.errors import UserError
from tbprof.model import BUILTIN_FILE, MAIN, NANOSECONDS, Amounts, Call, Cost, Edge, Function, Label, Note, Profile
from tbprof.recording.paths import Shortener
from tbprof.recording.pstats_marshal import SAMPLED, decode

MAX_BYTES = 512 * 2**20
_MAX_SECONDS = 1e9
_PRINTED_HEAD = 100_000  # the program's own output comes before the table
_PICKLE_HEAD = 64
_LABEL = Label(0, "", MAIN)


def _cost(calls: Any, primitive: Any, own: Any, total: Any) -> Cost:
    counts_fit = all(isinstance(count, int) and count >= 0 for count in (calls, primitive))
    times_fit = all(isinstance(t, int | float) and math.isfinite(t) and abs(t) < _MAX_SECONDS for t in (own, total))
    if not (counts_fit and times_fit):
        raise ValueError("a row holds something other than counts and times")
    # yappi's convert2pstats swaps the two counts, and the total is never the smaller.
    calls, primitive = max(calls, primitive), min(calls, primitive)
    own, total = (max(round(time * NANOSECONDS), 0) for time in (own, total))
    return Cost(calls, primitive, own=Amounts(wall=own), total=Amounts(wall=total))


def _to_profile(table: Any, path: Path) -> Profile:
    if not isinstance(table, dict):
        raise ValueError("it holds something other than profile data")
    is_sampled = table.pop(SAMPLED, False)
    if not table:
        raise ValueError("it lists no functions")
    profile = Profile("pstats", ("wall",), target=str(path), source=str(path), labelled=False, states_clock=False)
    shortener = Shortener([str(Path.cwd())])

    def function(key: tuple[Any, ...]) -> Function:
        if key == SAMPLED:
            raise ValueError("a key in it is not a function")
        file, line, name = key
        if (file, line) == ("", 0):  # the `profile` module's way to name a builtin
            file, name = BUILTIN_FILE, f"<built-in method {name}>"
        return shortener.function(name, file, line)

    for key, row in table.items():
        if not (isinstance(row, tuple) and len(row) == 5 and isinstance(row[4], dict)):
            raise ValueError("a row has the wrong shape")
        profile.calls.append(Call(_LABEL, function(key), _cost(*row[:4])))
        for caller, figures in row[4].items():
            # The `profile` module and the sampler keep only a count for each caller.
            figures = figures if isinstance(figures, tuple) and len(figures) == 4 else (figures, figures, 0, 0)
            profile.edges.append(Edge(_LABEL, function(caller), function(key), _cost(*figures)))
    if is_sampled:
        _read_counts_as_samples(profile)
    return profile


def _read_counts_as_samples(profile: Profile) -> None:
    """Python's sampler keeps its numbers of samples where others keep calls."""
    most = max((call.cost for call in profile.calls), key=lambda cost: cost.calls)
    interval = profile.sample_interval = max(round(most.total["wall"] / (most.calls or 1)), 1)
    totals = {call.function: call.cost.total["wall"] for call in profile.calls}
    profile.calls = [call._replace(cost=Cost(own=call.cost.own, total=call.cost.total)) for call in profile.calls]
    # Recursion puts an edge in one sample many times.
    profile.edges = [
        edge._replace(cost=Cost(total=Amounts(wall=min(edge.cost.calls * interval, totals[edge.callee]))))
        for edge in profile.edges
    ]
    profile.notes.append(Note("sampled", "Python's sampler saves a row for each line of a function, and no calls."))


def load_pstats(path: Path) -> Profile:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise UserError(f"{path} is not a pstats file: it is compressed. If it holds one, unpack it first.")
    if re.search(rb"ncalls +tottime +percall", data[:_PRINTED_HEAD].replace(b"\0", b"")):
        raise UserError(
            f"{path} is not a pstats file, but the table that cProfile prints. Save one with its option -o FILE."
        )
    if data.startswith(b"\x80") and b"YFuncStats" in data[:_PICKLE_HEAD]:
        raise UserError(
            f"{path} is in yappi's own ystat format, a pickle, which could run code if it were loaded. "
            "Save as pstats: yappi.get_func_stats().save('out.pstats', type='pstat'). To convert one that you trust: "
            f"yappi.YFuncStats().add([{str(path)!r}]).save('out.pstats', type='pstat')"
        )
    try:
        if not data:
            raise ValueError("it is empty")
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        if data.startswith((b'{"', b"{\n")):
            raise ValueError("it is JSON. For a recording, give its folder")
        return _to_profile(decode(data), path)
    except ValueError as fault:
        raise UserError(f"{path} is not a pstats file, or is damaged: {fault}.") from None
