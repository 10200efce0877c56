"""Narrowing a Profile to some of its labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress

from tbprof import model
from tbprof.errors import UserError
from tbprof.model import Label, Profile, Units
from tbprof.model.columns import with_descendants
from tbprof.model.stack_table import StackTable

ACTIVITY_GROUPS: dict[str, tuple[str, ...]] = {
    "startup": (model.IMPORTS, model.INIT),
    **{name: (name,) for name in model.ACTIVITIES},
}
_SPELLINGS = {"start-up": "startup", "initialisation": "init", "initialization": "init", "request": "requests"}
_LISTED = 12


@dataclass(frozen=True)
class Selection:
    process: str | None = None  # a pid, or text in the command
    thread: str | None = None  # text in the role
    activity: str | None = None
    route: str | None = None  # text in "METHOD /route"

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in vars(self).items() if value is not None)


def _stacks_under(stacks: StackTable, wanted: Callable[[Label], bool]) -> tuple[StackTable, dict[int, int]]:
    """The wanted nodes, and the callers that lead to them with no cost of their own. Also the new place of each."""
    is_wanted = [wanted(label) for label, _ in stacks.keys]
    inside = bytes(map(is_wanted.__getitem__, stacks.key_of))
    needed = list(compress(range(len(stacks)), with_descendants(list(inside), stacks.parents)))
    places = {-1: -1} | {index: place for place, index in enumerate(needed)}
    numbers: dict[int, int] = {}
    key_of = [numbers.setdefault(stacks.key_of[index], len(numbers)) for index in needed]

    def costs(column: Sequence[int]) -> list[int]:
        return [column[index] if inside[index] else 0 for index in needed]

    kept = StackTable()
    kept.add(
        [stacks.keys[key] for key in numbers],
        key_of,
        [places[stacks.parents[index]] for index in needed],
        costs(stacks.calls),
        {name: costs(column) for name, column in stacks.own.items()},
        {place: details for place, details in enumerate(map(stacks.details, needed)) if any(details)},
    )
    return kept, places


def keep_labels(profile: Profile, wanted: Callable[[Label], bool]) -> Profile:
    """All that was recorded under a wanted label."""
    wanted = cache(wanted)
    paths, places = _stacks_under(StackTable.of(profile.paths), wanted)
    here = {old: new for old, new in places.items() if old >= 0 and wanted(paths.keys[paths.key_of[new]][0])}
    kept_units = [
        unit._replace(own={here[path]: own for path, own in unit.own.items() if path in here})
        for unit in profile.kept_units
    ]
    return replace(
        profile,
        calls=[call for call in profile.calls if wanted(call.label)],
        edges=[edge for edge in profile.edges if wanted(edge.label)],
        line_times=[line for line in profile.line_times if wanted(line.label)],
        stacks=paths if profile.stacks else [],
        paths=paths,
        units=Units(unit for unit in profile.units if wanted(unit.label)),
        steps=[steps._replace(paths=[here.get(path, -1) for path in steps.paths]) for steps in profile.steps],
        kept_units=[unit for unit in kept_units if unit.own],
        stalls=[stall._replace(path=here[stall.path]) for stall in profile.stalls if stall.path in here],
        gil_waits=[wait for wait in profile.gil_waits if wanted(wait.waiter)],
        holds=[hold for hold in profile.holds if wanted(hold.waiter)],
        hangs=[hang for hang in profile.hangs if wanted(hang.label)],
        urls=[url for url in profile.urls if wanted(url.label)],
        route_totals=[total for total in profile.route_totals if wanted(total.label)],
        holdings=[holding for holding in profile.holdings if wanted(holding.label)],
        queries=[query for query in profile.queries if wanted(query.label)],
    )


def _matching(flag: str, text: str | None, names: set[str]) -> set[str] | None:
    """The names that equal `text`, with or without a detail in brackets, or, if none does, those that contain it."""
    if text is None:
        return None
    found = {name for name in names if name == text or name.startswith(f"{text} [")}
    found = found or {name for name in names if text.lower() in name.lower()}
    if not found:
        known = ", ".join(sorted(names)[:_LISTED]) + (", ..." if len(names) > _LISTED else "")
        raise UserError(f"{flag} {text} matches nothing. This profile has: {known or 'none'}.")
    return found


def _processes(profile: Profile, text: str | None) -> set[int] | None:
    if text is None:
        return None
    if text.isdecimal():
        found = {process.pid for process in profile.processes if str(process.pid) == text}
    else:
        found = {process.pid for process in profile.processes if text in process.command}
    if not found:
        known = ", ".join(str(process.pid) for process in profile.processes[:_LISTED])
        raise UserError(f"--process {text} matches no pid or command. This profile has: {known or 'none'}.")
    return found


def _activities(name: str | None, present: set[str]) -> tuple[str, ...] | None:
    if name is None:
        return None
    groups = {other: (other,) for other in present} | ACTIVITY_GROUPS
    group = groups.get(_SPELLINGS.get(name.lower(), name.lower()))
    if group is None:
        raise UserError(f"--activity {name} is not one of: {', '.join(ACTIVITY_GROUPS)}.")
    return group


def select(profile: Profile, selection: Selection) -> Profile:
    if selection == Selection():
        return profile
    parts = [profile, *filter(None, [profile.earlier])]
    labels = {call.label for part in parts for call in part.calls}
    labels |= {total.label for part in parts for total in part.route_totals}
    labels |= {unit.label for unit in profile.unit_samples} | {hang.label for hang in profile.hangs}
    pids = _processes(profile, selection.process)
    roles = _matching("--thread", selection.thread, {label.thread for label in labels} - {""})
    routes = _matching("--route", selection.route, {label.route for label in labels} - {""})
    activities = _activities(selection.activity, {label.activity for label in labels})

    def wanted(label: Label) -> bool:
        choices = (pids, roles, activities, routes)
        return all(allowed is None or part in allowed for part, allowed in zip(label, choices, strict=True))

    narrowed = keep_labels(profile, wanted)
    narrowed.processes = [process for process in profile.processes if pids is None or process.pid in pids]
    narrowed.resident = [sample for sample in profile.resident if pids is None or sample.process in pids]
    narrowed.heaps = [heap for heap in profile.heaps if pids is None or heap.process in pids]
    thread_roles = {process.pid: process.thread_roles for process in narrowed.processes}
    narrowed.events = [
        event
        for event in profile.events
        if (pids is None or event.process in pids)
        and (roles is None or thread_roles.get(event.process, {}).get(event.thread_id) in roles)
    ]
    return narrowed
