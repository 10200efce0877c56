"""pprof's profile.proto, gzipped. It takes only two of the protocol buffer wire types, so they are written here."""

import gzip
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from tbprof.analysis.folding import Folded, costliest_first, fold
from tbprof.analysis.stacks import ESTIMATE, Stacks, in_samples
from tbprof.analysis.times_of_day import epoch_at_start
from tbprof.errors import UserError
from tbprof.model import Function, Label, Measure, Profile
from tbprof.terminal import printable

_MAPPING = 1
# Each try aims this far under the budget, as size does not shrink quite in step with the stacks that are kept.
_UNDERSHOOT = 0.95


class Budget(NamedTuple):
    """The defaults are within Pyroscope's: 16,000 samples, and 2 MiB at once. 0 sets no limit."""

    stacks: int = 16_000
    size: int = 2_000_000  # in bytes, before compression


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def _number(field: int, value: int) -> bytes:
    return _varint(field << 3) + _varint(max(value, 0))


def _nested(field: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return _varint(field << 3 | 2) + _varint(len(body)) + body


class _Strings(dict[str, int]):
    def __init__(self) -> None:
        super().__init__({"": 0})

    def field(self, field: int, text: str) -> bytes:
        # pprof prints its strings as they are, and they must be valid UTF-8.
        return _number(field, self.setdefault(printable(text), len(self)))

    def pair(self, field: int, first: str, second: str) -> bytes:
        """A ValueType (type, unit) or a Label (key, text)."""
        return _nested(field, self.field(1, first), self.field(2, second))


def _columns(profile: Profile, measure: str, stacks: Stacks) -> dict[tuple[str, str], list[int]]:
    """By type and unit. Readers that ignore default_sample_type show the last."""
    columns = {}
    if profile.sample_interval:
        columns["samples", "count"] = in_samples((node.own[measure] for node in stacks.nodes), profile.sample_interval)
    elif profile.counts_calls and not stacks.estimated:
        columns["calls", "count"] = [node.calls for node in stacks.nodes]
    others = [name for name in profile.measures if name != measure and not stacks.estimated]
    for name in (*others, measure):
        amounts = [node.own[name] for node in stacks.nodes]
        if name in (measure, *profile.clocks) or any(amounts):
            columns[name if profile.states_clock else "time", Measure.named(name).unit] = amounts
    return columns


def _definitions(numbers: dict[Function, int], strings: _Strings) -> Iterable[bytes]:
    # has_functions, has_filenames and has_line_numbers keep pprof from looking for a binary.
    yield _nested(3, _number(1, _MAPPING), strings.field(5, "python"), _number(7, 1), _number(8, 1), _number(9, 1))
    for function, number in numbers.items():
        line = _nested(4, _number(1, number), _number(2, function.line))
        yield _nested(4, _number(1, number), _number(2, _MAPPING), line)
        # pprof adds up functions of one name, and every module's body has the same.
        name = f"<module {function.short_name}>" if function.name == "<module>" else function.name
        file = "" if function.is_builtin else function.file
        # With a system_name, pprof would take <lambda> for a C++ template and cut it out.
        yield _nested(5, _number(1, number), strings.field(2, name), strings.field(4, file), _number(5, function.line))


def to_pprof(profile: Profile, measure: str, stacks: Stacks, budget: Budget) -> tuple[bytes, list[str]]:
    """The file, and a remark if stacks were folded to fit the budget."""
    order = costliest_first(stacks.nodes, [measure, *(clock for clock in profile.clocks if clock != measure)])
    kept, folded = len(order), Folded(stacks.nodes, [])
    while True:
        remarks = [_what_was_folded(stacks, folded, measure)] if folded.gone else []
        excess = sum(bool(node.calls or node.own) for node in folded.nodes) / budget.stacks if budget.stacks else 0
        if excess <= 1:
            message = _message(profile, measure, stacks._replace(nodes=folded.nodes), remarks)
            excess = len(message) / budget.size if budget.size else 0
            if excess <= 1:
                return gzip.compress(message, compresslevel=6, mtime=0), remarks
        if not kept:
            raise UserError(
                f"the budget is too small for even one stack under each of the {len(folded.nodes):,} sets of labels. "
                "Raise --max-stacks or --max-bytes, or export less with --activity, --route or --process."
            )
        kept = int(kept / excess * _UNDERSHOOT)
        folded = fold(stacks.nodes, set(order[:kept]))


def _what_was_folded(stacks: Stacks, folded: Folded, measure: str) -> str:
    share = sum(node.own[measure] for node in folded.gone) / sum(node.own[measure] for node in stacks.nodes)
    return (
        f"To fit the budget, the cheapest {len(folded.gone):,} of {len(stacks.nodes):,} stacks, with {share:.1%} of "
        f"the {Measure.named(measure).title}, were folded into their callers as (smaller calls). Totals and labels are "
        "unchanged. --max-stacks 0 --max-bytes 0 keeps every stack."
    )


def _message(profile: Profile, measure: str, stacks: Stacks, remarks: list[str]) -> bytes:
    strings = _Strings()
    columns = _columns(profile, measure, stacks)
    parts = [strings.pair(1, *kind) for kind in columns]

    @cache
    def labels(label: Label) -> bytes:
        if not profile.labelled:
            return b""
        texts = {"route": label.route, "thread": label.thread, "process": label.process, "activity": label.activity}
        return b"".join(strings.pair(3, key, str(text)) for key, text in texts.items() if text)

    numbers: dict[Function, int] = {}
    paths: list[bytes] = []  # packed location ids, the leaf first
    for node, values in zip(stacks.nodes, zip(*columns.values(), strict=True), strict=True):
        number = numbers.setdefault(node.function, len(numbers) + 1)
        paths.append(_varint(number) + (paths[node.parent] if node.parent >= 0 else b""))
        if any(values):
            parts.append(_nested(2, _nested(1, paths[-1]), _nested(2, *map(_varint, values)), labels(node.label)))
    parts += _definitions(numbers, strings)

    shown = list(columns)[-1]
    parts += [_number(9, epoch_at_start(profile)), _number(10, profile.whole_elapsed or 0)]
    parts += [strings.pair(11, *shown), _number(12, profile.sample_interval or 1), strings.field(14, shown[0])]
    comments = [f"tbprof {profile.mode}: {profile.target}", *[ESTIMATE] * stacks.estimated, *remarks]
    parts += [strings.field(13, comment) for comment in comments]
    parts += [_nested(6, text.encode()) for text in strings]
    return b"".join(parts)
