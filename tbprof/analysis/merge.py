"""Adding several profiles into one."""

from collections.abc import Sequence
from dataclasses import replace

from tbprof.errors import UserError
from tbprof.model import Listing, Profile


def _merged_listings(profiles: Sequence[Profile]) -> list[Listing]:
    merged: dict[tuple[object, ...], Listing] = {}
    for profile in profiles:
        for listing in profile.listings:
            blank = Listing(listing.function, listing.source, listing.executable)
            total = merged.setdefault((listing.function, *listing.source), blank)
            for line, hits in listing.hits.items():
                total.hits[line] = total.hits.get(line, 0) + hits
                total.times[line] = total.times.get(line, 0) + listing.times[line]
    return list(merged.values())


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
    merged = Profile(
        first.mode,
        first.clocks,
        target="; ".join(dict.fromkeys(profile.target for profile in profiles)),
        source=f"{len(profiles)} runs, merged",
        started=min(profile.started for profile in profiles),
        exit_code=next((profile.exit_code for profile in profiles if profile.failed), None),
        expects_requests=any(profile.expects_requests for profile in profiles),
        sample_interval=first.sample_interval,
        call_overhead=max(profile.call_overhead for profile in profiles),
        library_roots=tuple({root for profile in profiles for root in profile.library_roots}),
        listings=_merged_listings(profiles),
        notes=list(dict.fromkeys(note for profile in profiles for note in profile.notes)),
    )
    shift = 0
    for profile in profiles:
        offset = len(merged.stacks)
        merged.stacks += [
            node._replace(parent=node.parent + offset) if node.parent >= 0 else node for node in profile.stacks
        ]
        merged.calls += profile.calls
        merged.edges += profile.edges
        merged.resumable |= profile.resumable
        merged.coroutines |= profile.coroutines
        merged.processes += profile.processes
        merged.units += [request._replace(start=request.start + shift) for request in profile.units]
        merged.events += [event._replace(start=event.start + shift) for event in profile.events]
        shift += profile.elapsed or 0
    return replace(merged, elapsed=shift or None)
