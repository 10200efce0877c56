"""Adding several profiles into one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from tbprof.errors import UserError
from tbprof.model import Listing, Note, Profile, Units
from tbprof.model.stack_table import StackTable

Item = TypeVar("Item")


def _merged_listings(profiles: Sequence[Profile]) -> list[Listing]:
    merged: dict[tuple[object, ...], Listing] = {}
    for profile in profiles:
        for listing in profile.listings:
            blank = Listing(listing.function, listing.source, listing.executable, corrected=True)
            total = merged.setdefault((listing.function, *listing.source), blank)
            total.corrected &= listing.corrected
            for line, hits in listing.hits.items():
                total.hits[line] = total.hits.get(line, 0) + hits
                total.times[line] = total.times.get(line, 0) + listing.times[line]
    return list(merged.values())


def _union(groups: Iterable[Iterable[Item]]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


def _add_paths(merged: Profile, profile: Profile, shift: int) -> None:
    """The paths, and all that refers to them by place."""
    offset = len(merged.paths)
    merged.paths = table = StackTable.of(merged.paths)
    table.extend(StackTable.of(profile.paths))
    merged.stalls += [stall._replace(path=stall.path + offset, start=stall.start + shift) for stall in profile.stalls]
    merged.kept_units += [
        unit._replace(start=unit.start + shift, own={path + offset: own for path, own in unit.own.items()})
        for unit in profile.kept_units
    ]


def with_earlier_totals(profile: Profile) -> Profile:
    """The whole of a long run, for its tables. Each stack of the latest detail keeps its index."""
    if (earlier := profile.earlier) is None:
        return profile
    paths = StackTable()
    for part in (profile, earlier):
        paths.extend(StackTable.of(part.paths))
    return replace(
        profile,
        measures=_union((profile.measures, earlier.measures)),
        path_measures=_union((profile.path_measures, earlier.path_measures)),
        paths=paths,
        stacks=paths if profile.stacks or earlier.stacks else [],
        calls=profile.calls + earlier.calls,
        edges=profile.edges + earlier.edges,
        queries=profile.queries + earlier.queries,
        line_times=profile.line_times + earlier.line_times,
        listings=_merged_listings([profile, earlier]),
        route_totals=profile.route_totals + earlier.route_totals,
        earlier=Profile(earlier.mode, (), elapsed=earlier.elapsed),  # nothing is left to add
    )


def merge(profiles: Sequence[Profile]) -> Profile:
    """On the timeline, the runs follow one another."""
    first = profiles[0]
    if len(profiles) == 1:
        return first
    for other in profiles[1:]:
        if (other.mode, other.sample_interval) != (first.mode, first.sample_interval):
            raise UserError(
                f"cannot merge {first.source} ({first.mode}) with {other.source} ({other.mode}): "
                "they were not measured in the same way."
            )
    corrections = {profile.corrected for profile in profiles} - {None}
    merged = Profile(
        first.mode,
        _union(profile.measures for profile in profiles),
        target="; ".join(dict.fromkeys(profile.target for profile in profiles)),
        source=f"{len(profiles)} runs, merged",
        runs=tuple(profile.source for profile in profiles),
        again=first.again if all(profile.again == first.again for profile in profiles) else (),
        traffic=first.traffic,
        started=min(profile.started for profile in profiles),
        exit_code=next((profile.exit_code for profile in profiles if profile.failed), None),
        known_server=next(filter(None, (profile.known_server for profile in profiles)), None),
        labelled=first.labelled,
        states_clock=first.states_clock,
        counted=all(profile.counted for profile in profiles),
        sample_interval=first.sample_interval,
        corrected=all(corrections) if corrections else None,
        call_overhead=max(profile.call_overhead for profile in profiles),
        library_roots=_union(profile.library_roots for profile in profiles),
        script_folders=_union(profile.script_folders for profile in profiles),
        user_packages=_union(profile.user_packages for profile in profiles),
        path_measures=_union(profile.path_measures for profile in profiles),
        listings=_merged_listings(profiles),
        peers=list(_union(profile.peers for profile in profiles)),
        notes=list(_union(profile.notes for profile in profiles)),
    )
    if len(corrections) > 1:
        merged.notes.append(Note("raw", "Some of these runs have corrected times and some raw, and they are added up."))
    merged.units = units = Units()
    shift = 0
    for profile in profiles:
        _add_paths(merged, profile, shift)
        merged.calls += profile.calls
        merged.edges += profile.edges
        merged.line_times += profile.line_times
        merged.resumable |= profile.resumable
        merged.coroutines |= profile.coroutines
        merged.processes += profile.processes
        merged.gil_waits += profile.gil_waits
        merged.holds += profile.holds
        merged.queries += profile.queries
        merged.outbound += profile.outbound
        merged.job_times += profile.job_times
        merged.answers += profile.answers
        merged.handlers |= profile.handlers
        merged.wrappers |= profile.wrappers
        merged.template_lines |= profile.template_lines
        merged.route_totals += [total.counting_from(-shift) for total in profile.route_totals]
        merged.warm_routes |= profile.warm_routes
        merged.keeps_urls |= profile.keeps_urls
        merged.urls += [url._replace(start=url.start + shift) for url in profile.urls]
        merged.hangs += [hang._replace(start=hang.start + shift, seen=hang.seen + shift) for hang in profile.hangs]
        units.extend(unit._replace(start=unit.start + shift) for unit in profile.units)
        merged.events += [event._replace(start=event.start + shift) for event in profile.events]
        merged.collections_left_out += profile.collections_left_out
        merged.resident += [sample._replace(start=sample.start + shift) for sample in profile.resident]
        merged.holdings += profile.holdings
        merged.heaps += [heap._replace(moments=[moment + shift for moment in heap.moments]) for heap in profile.heaps]
        shift += profile.elapsed or 0
    if totals := [profile.earlier for profile in profiles if profile.earlier]:
        merged.earlier = merge(totals)
    if any(profile.stacks for profile in profiles):
        merged.stacks = merged.paths
    return replace(merged, elapsed=shift or None)
