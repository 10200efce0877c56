"""Which functions are worth timing line by line, and which of their lines took the time."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import idle
from tbprof.model import Function, Label, Listing, Profile

_MOST_PICKED = 10
_SMALLEST_PICKED = 0.01
_HOT_SHARE = 0.2
_MOSTLY = 0.5
_CALL = re.compile(r"(?<!def )\b(\w+)\(")
_AWAIT = re.compile(r"\b(await|async (for|with)|yield from)\b")


class HotLine(NamedTuple):
    listing: Listing
    line: int


class RankedLine(NamedTuple):
    listing: Listing
    line: int
    passes_on: bool  # most of its time is on the lines of other timed functions, which it calls


def total_time(listing: Listing) -> int:
    return sum(_comparable_times(listing).values())


def _comparable_times(listing: Listing) -> dict[int, int]:
    inflated = counted_again(listing)
    return {line: time for line, time in listing.times.items() if line not in inflated}


def _numbered(listing: Listing) -> Iterator[tuple[int, str]]:
    return enumerate(listing.source, listing.function.line)


def recursive_lines(listing: Listing) -> set[int]:
    """Those that ran, and call their own function by name."""
    owner, _, name = listing.function.name.rpartition(".")
    receiver = r"(self|cls)\." if owner and not owner.endswith("<locals>") else ""
    call = re.compile(rf"(?<![\w.])(?<!def ){receiver}{re.escape(name)}\(")
    return {line for line, text in _numbered(listing) if line in listing.hits and call.search(text)}


def awaits(listing: Listing) -> bool:
    return any(line in listing.hits and _AWAIT.search(text) for line, text in _numbered(listing))


def counted_again(listing: Listing) -> set[int]:
    """The lines whose time includes that of other lines of the same listing, once for each level of recursion."""
    return set() if listing.corrected else recursive_lines(listing)


def calls_itself(listing: Listing) -> bool:
    """Whether it is recursive in a recording that did not correct for that, and so has no total."""
    return bool(counted_again(listing))


def saw_every_line(profile: Profile) -> bool:
    return not any(note.topic == "trace hook" for note in profile.notes)


def by_time(profile: Profile) -> list[Listing]:
    """The functions that ran, the costliest first."""
    return sorted((listing for listing in profile.listings if listing.hits), key=total_time, reverse=True)


def never_called(profile: Profile) -> list[Listing]:
    return [listing for listing in profile.listings if not listing.hits] if saw_every_line(profile) else []


def hot_lines(listing: Listing) -> list[HotLine]:
    """The costliest line, and any other with a large share of the function's time."""
    ranked = sorted(_comparable_times(listing), key=lambda line: -listing.times[line])
    floor = _HOT_SHARE * total_time(listing)
    return [HotLine(listing, line) for line in ranked if line == ranked[0] or listing.times[line] > floor]


def costliest_lines(listings: Sequence[Listing]) -> list[RankedLine]:
    """The hot lines of all the listings, by how much of their time is not on the lines of other listings.

    By plain time, all the callers of a slow line would come before it. The recording has no call edges, so a line is
    taken to call the timed functions that it names. This estimate orders the lines, and is never shown.
    """
    totals: Counter[str] = Counter()
    for listing in listings:
        totals[listing.function.name.rpartition(".")[2]] += total_time(listing)
    lines, of_callers = [], Counter[str]()
    for listing in listings:
        texts, own_name = dict(_numbered(listing)), listing.function.name.rpartition(".")[2]
        hot = {line for _, line in hot_lines(listing)}
        for line, time in _comparable_times(listing).items():
            callees = (totals.keys() & _CALL.findall(texts.get(line, ""))) - {own_name}
            of_callers.update(dict.fromkeys(callees, time))
            lines.append((listing, line, time, callees, line in hot))
    ranked = []
    for listing, line, time, callees, is_hot in lines:
        if time and is_hot:
            passed_on = min(sum(totals[name] / of_callers[name] for name in callees), 1)
            ranked.append((time * (1 - passed_on), time, RankedLine(listing, line, passed_on > _MOSTLY)))
    return [line for _, _, line in sorted(ranked, key=lambda entry: entry[:2], reverse=True)]


def _name_to_pick(function: Function) -> str:
    """A comprehension runs where it is written, so the function around it stands for it."""
    parts = function.name.split(".")
    while parts and (parts[-1] == "<locals>" or parts[-1].endswith("comp>")):
        parts.pop()
    return ".".join(parts) or "<module>"


def _is_worth_timing(label: Label, function: Function) -> bool:
    """A module's top level is worth it only where a framework runs it for each click."""
    return (
        label.activity == model.REQUESTS if _name_to_pick(function) == "<module>" else label.activity != model.IMPORTS
    )


def _costliest(profile: Profile, is_application: Callable[[Function], bool]) -> list[tuple[Function, str]]:
    measure = profile.measures[0]
    busy = {(call.label, call.function) for call in idle.set_aside(profile, measure).busy.calls}
    spent: Counter[Function] = Counter()
    for label, function, cost, _ in profile.calls:
        if _is_worth_timing(label, function) and (label, function) in busy and is_application(function):
            spent[function] += cost.own[measure]
    # What a function has libraries do for it is its own doing, and one of its lines will show it.
    for label, caller, callee, cost in profile.edges:
        counts = _is_worth_timing(label, caller) and (label, caller) in busy and (label, callee) in busy
        if counts and is_application(caller) and not is_application(callee):
            spent[caller] += cost.total[measure]
    ranked = [(function, time) for function, time in spent.most_common() if time]
    return [(function, _name_to_pick(function)) for function, time in ranked if time >= _SMALLEST_PICKED * ranked[0][1]]


def hottest_application_functions(profile: Profile) -> list[tuple[Function, str]]:
    """Each with the name to pick it by. Installed packages count only where the program has no code of its own."""
    found = _costliest(profile, profile.is_user_code) or _costliest(
        profile, lambda f: not profile.in_standard_library(f)
    )
    distinct: dict[tuple[str, str], Function] = {}
    for function, name in found:
        distinct.setdefault((function.path, name), function)
    return [(function, name) for (_, name), function in distinct.items()][:_MOST_PICKED]
