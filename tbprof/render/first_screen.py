"""The first 25 lines of the summary: what is slow, why, on which line, and what to run next."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import overview as spending
from tbprof.analysis import words
from tbprof.analysis.findings.finding import GENERAL, Finding
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.routes import units_title
from tbprof.analysis.thresholds import NOTICEABLE, SMALL
from tbprof.render import memory, overview
from tbprof.render.next_command import next_command
from tbprof.render.style import Style
from tbprof.terminal import printable

HEIGHT, WIDTH = 25, 100
_INDENT = "   "
_MOST_WARNINGS = 4
_MOST_FINDINGS = 9
_MOST_WHEN_QUICK = 2
_LONGEST_PLACE = 60
_LONGEST_SUBJECT = 40
_ORIGIN = re.compile(r" \(((?:installed|source|runfiles|Bazel build) in .*?)\)(?= -|$)")  # in a target's description
_SEE_BELOW = " (see below)."
_GROUPS = {model.IMPORTS: "start-up", model.INIT: "start-up", model.BACKGROUND: "background"}


def _cut(text: str, width: int = WIDTH) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def _cut_front(text: str, width: int) -> str:
    return text if len(text) <= width else "..." + text[3 - width :]


def _cut_route(name: str, width: int) -> str:
    """Its method and its end tell it from the others."""
    method, _, path = name.partition(" ")
    if len(name) <= width or not path or len(method) > width // 2:
        return _cut_front(name, width)
    end = _cut_front(path, width - len(method) - 1)
    return f"{method} " + re.sub(r"^\.{3}[^/]*(?=/)", "...", end)


def subject(finding: Finding) -> str:
    return printable(finding.route or _GROUPS.get(finding.activity) or spending.title(finding.activity))


def _place(finding: Finding) -> str:
    """A long one keeps its package, and loses the folders after that."""
    function = finding.function
    if function is None or function.is_builtin:
        return ""
    first, *folders = printable(function.file + f":{finding.line}" * bool(finding.line)).split("/")
    place = "/".join([first, *folders])
    while len(folders) > 2 and len(place) > _LONGEST_PLACE:
        del folders[0]
        place = "/".join([first, "...", *folders])
    return _cut_front(place, _LONGEST_PLACE)


def _beside(text: str, place: str, indent: str) -> list[str]:
    """The text, on two lines at most, with the place at the right edge of the last."""
    room = WIDTH - len(place) - 2 * bool(place)
    lines = [indent + text]
    if len(lines[0]) > room:
        first, *rest = textwrap.wrap(text, WIDTH - len(indent), break_on_hyphens=False) or [""]
        lines = [indent + first, _cut(_INDENT + " ".join(rest), room)]
    return [*lines[:-1], f"{lines[-1]:<{room}}  {place}".rstrip()]


def _with_time(lines: list[str], when: str) -> list[str]:
    """At the right edge of the first line that has room."""
    roomy = next((n for n, line in enumerate(lines) if len(line + when) + 2 <= WIDTH), None)
    if when and roomy is not None:
        lines[roomy] += when.rjust(WIDTH - len(lines[roomy]))
    return [*lines, _INDENT + when] if when and roomy is None else lines


def finding_lines(finding: Finding, rank: int) -> list[str]:
    headline, detail, place = printable(finding.headline), printable(finding.detail), _place(finding)
    start = f"{rank}. {_cut_route(subject(finding), max(WIDTH - len(headline) - 6, _LONGEST_SUBJECT))}: "
    rest = [_cut(_INDENT + printable(line)) for line in finding.lines]
    if not headline and len(start + detail + place) + 2 <= WIDTH:
        return _beside(start + detail, place, "") + rest
    if not headline and rest and len(start + detail) <= WIDTH and len(rest[0] + place) + 2 <= WIDTH:
        return [start + detail, *_beside(rest[0], place, ""), *rest[1:]]
    first = _cut(start + (headline or "another cause"))
    if place and rest and len(_INDENT + detail) <= WIDTH < len(_INDENT + detail + place) + 2:
        # The place goes beside the first line that has room for it, rather than on a line of its own.
        roomy = next((n for n, line in enumerate(rest) if len(line + place) + 2 <= WIDTH), None)
        if roomy is not None:
            rest[roomy] += place.rjust(WIDTH - len(rest[roomy]))
            place = ""
    return _with_time([first, *(_beside(detail, place, _INDENT) if detail or place else ()), *rest], finding.when)


def _header(analysis: Analysis, style: Style) -> list[str]:
    """The folder that TensorBoard came from is never cut. The whole command is in the table of processes."""
    title, extent = overview.title(analysis), overview.extent(analysis)
    texts = [title]
    if len(title) + len(extent) + 2 > WIDTH and (origin := _ORIGIN.search(title)):
        folder = textwrap.wrap(origin[1], WIDTH, break_on_hyphens=False, max_lines=2, placeholder="...")
        texts = [title.replace(origin[0], "", 1), *folder]
    texts[0] = _cut(texts[0])
    lines = [style.heading(texts[0]), *texts[1:]]
    beside = next((place for place, text in enumerate(texts) if len(text) + len(extent) + 2 <= WIDTH), None)
    if beside is None:
        lines.append(extent)
    elif extent:
        lines[beside] += extent.rjust(WIDTH - len(texts[beside]))
    return [*filter(None, lines), *map(_cut, overview.only(analysis))]


def _one_line(warning: str) -> str:
    """As many whole sentences as fit. Failing that, the first up to its colon."""
    sentences = re.split(r"(?<=\.) (?=[A-Z`-])", "! " + printable(warning))
    while len(sentences) > 1 and len(" ".join(sentences)) > WIDTH:
        sentences.pop()
    line = " ".join(sentences)
    if len(line) > WIDTH and (clause := line[: WIDTH - len(_SEE_BELOW)].rpartition(": ")[0]).count(" ") >= 4:
        return clause + _SEE_BELOW
    return _cut(line)


def _shares(analysis: Analysis) -> list[str]:
    if analysis.profile.holdings:
        return [_cut(printable(line)) for line in memory.closing_lines(analysis)]
    if not analysis.profile.labelled or analysis.measure not in model.CLOCKS:
        return []
    groups = {**_GROUPS, model.REQUESTS: units_title(analysis.routes)}
    times: Counter[str] = Counter()
    for part in analysis.activities:
        if part.name != spending.IDLE:
            times[groups.get(part.name) or spending.title(part.name)] += part.own[analysis.measure]
    shares = [(name, words.share(time, times.total())) for name, time in times.most_common()]
    text = ", ".join(f"{name} {share}" for name, share in shares if share != "0%")
    return [_cut(printable(f"Where the time went: {text}"))] if text else []


def _other_work(analysis: Analysis, shown: Sequence[Finding]) -> list[str]:
    """A line for the user's costliest code that is not shown, if it rivals what is, or none of that is theirs."""

    def blames_user(finding: Finding) -> bool:
        return analysis.evidence.is_users(finding.function)

    named = {finding.function for finding in shown}
    others = [finding for finding in analysis.diagnosis.other_work if finding.function not in named]
    if any(map(blames_user, shown)):
        least = max(min(finding.time for finding in shown) / 2, NOTICEABLE)
        others = [finding for finding in others if finding.time >= least]
    else:
        others = sorted([*others, *filter(blames_user, analysis.findings)], key=lambda finding: -finding.time)
    # Start-up happens once, so it goes last.
    finding = min(others, key=lambda f: f.time < NOTICEABLE or f.activity in (model.IMPORTS, model.INIT), default=None)
    if finding is None:
        return []
    text = f"{_cut_route(subject(finding), _LONGEST_PLACE // 3)}: {printable(finding.detail)}"
    place = _place(finding)
    while len(_INDENT + text + place) + 2 > WIDTH and ", " in text:
        text = text.rpartition(", ")[0]
    return _beside(_cut(text, WIDTH - len(place) - 2 - len(_INDENT)), place, _INDENT)


def _entries(findings: Sequence[Finding]) -> Iterator[list[str]]:
    """A route's totals are given once."""
    headlines: set[tuple[str, str]] = set()
    for rank, finding in enumerate(findings, 1):
        headline = (subject(finding), finding.headline)
        yield finding_lines(finding._replace(headline="") if headline in headlines else finding, rank)
        headlines.add(headline)


def nothing_is_slow(analysis: Analysis) -> str:
    """The sentence that says so, if nearly every unit of every route was quick and no fault was found."""
    rows = [row for row in analysis.routes if not row.is_stream]
    if not rows or analysis.measure != "wall" or any(f.kind not in GENERAL or not f.route for f in analysis.findings):
        return ""
    # The percentile has the profiler's cost in it, and the total has not.
    slowest = max((row.percentile(95) or row.first) * row.waited / (row.total or 1) for row in rows)
    if slowest >= NOTICEABLE:
        return ""
    return f"Nothing is slow: the slowest route's p95 is {words.time(slowest)}."


class _Screen(NamedTuple):
    lines: list[str]
    shown: int  # findings
    left_over: list[str]


def _screen(analysis: Analysis, style: Style) -> _Screen:
    vital = [caveat.text for caveat in analysis.caveats if caveat.vital][:_MOST_WARNINGS]
    top = [*_header(analysis, style), *(style.warning(_one_line(text)) for text in vital)]
    top += map(style.warning, overview.machine_load(analysis))
    left_over = [text for text in analysis.warnings if text not in vital or _one_line(text) != "! " + printable(text)]
    findings, all_is_well = analysis.findings, nothing_is_slow(analysis)
    if not findings:
        return _Screen([*top, "", all_is_well] if all_is_well else top, 0, left_over)
    shares, command = _shares(analysis), next_command(analysis)
    # What bytes cost, in memory or on a network, is not in the gain.
    least = SMALL * findings[0].gain
    worthy = max(rank for rank, finding in enumerate(findings, 1) if finding.gain >= least or finding.size)
    entries = list(_entries(findings[: min(worthy, _MOST_WHEN_QUICK if all_is_well else _MOST_FINDINGS)]))
    title = "What is slow" if analysis.profile.clocks else "What holds the memory"
    title = "What takes most of the time" if all_is_well else title
    where = "with `tbprof report --findings`" if analysis.profile.source or analysis.profile.runs else "in json()"
    for count in range(len(entries), 0, -1):
        more = len(findings) - count
        lines = [*top, "", *filter(None, [all_is_well]), style.heading(title, f"{more} more {where}" if more else "")]
        lines += [line for entry in entries[:count] for line in entry]
        lines += ["", *shares, *_other_work(analysis, findings[:count]), *([f"Next: {command}"] if command else [])]
        if len(lines) <= HEIGHT:
            break
    return _Screen(lines, count, left_over)


def shown_findings(analysis: Analysis) -> int:
    """How many findings the first screen has room for."""
    return _screen(analysis, Style()).shown


def first_screen(analysis: Analysis, style: Style) -> tuple[list[str], list[str]]:
    """Its lines, and the warnings that it had no room to give whole."""
    lines, _, left_over = _screen(analysis, style)
    return lines, left_over


def all_findings(analysis: Analysis, style: Style) -> str:
    """For `report --findings`."""
    findings, others = analysis.findings, analysis.diagnosis.other_work
    lines = [*_header(analysis, style), ""]
    if all_is_well := nothing_is_slow(analysis):
        lines.append(all_is_well)
    for rank, entry in enumerate(_entries([*findings, *others])):
        if rank == len(findings):
            lines += ["", style.heading("Work that nobody is known to have waited for")]
        lines += entry
    return "\n".join(lines if findings or others or all_is_well else [*lines, "No findings."]) + "\n"
