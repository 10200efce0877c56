"""The first 25 lines of the summary: what is slow, why, on which line, and what to run next."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tbprof import model
from tbprof.analysis import overview as spending
from tbprof.analysis import words
from tbprof.analysis.blame import is_wrapper
from tbprof.analysis.findings import wording
from tbprof.analysis.findings.evidence import NOTICEABLE
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.paths import is_inline
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.routes import units_title
from tbprof.render import memory, overview
from tbprof.render.next_command import next_command
from tbprof.render.style import Style
from tbprof.terminal import printable

HEIGHT, WIDTH = 25, 100
_INDENT = "   "
_MOST_WARNINGS = 4
_MOST_FINDINGS = 9
_LONGEST_PLACE = 40
_LONGEST_SUBJECT = 50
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


def _place(finding: Finding, room: int = _LONGEST_PLACE) -> str:
    """It loses its folders to fit the room."""
    function = finding.function
    if function is None or function.is_builtin:
        return ""
    folders = printable(function.file + f":{finding.line}" * bool(finding.line)).split("/")
    while len(folders) > 1 and len("/".join(folders)) > min(room, _LONGEST_PLACE):
        del folders[0]
    return _cut_front("/".join(folders), _LONGEST_PLACE)


def _beside(text: str, place: str, indent: str) -> list[str]:
    """The text, on two lines at most, with the place at the right edge of the last."""
    room = WIDTH - len(place) - 2
    lines = [indent + text]
    if len(lines[0]) > room:
        first, *rest = textwrap.wrap(
            text, (WIDTH if len(lines[0]) > WIDTH else room) - len(indent), break_on_hyphens=False
        ) or [""]
        lines = [indent + first, _cut(_INDENT + " ".join(rest), room)]
    return [*lines[:-1], f"{lines[-1]:<{room}}  {place}".rstrip()]


def finding_lines(finding: Finding, rank: int) -> list[str]:
    headline, detail = printable(finding.headline), printable(finding.detail)
    place = _place(finding, WIDTH - len(_INDENT + detail) - 2)
    start = f"{rank}. {_cut_route(subject(finding), max(WIDTH - len(headline) - 6, _LONGEST_SUBJECT))}: "
    if not headline and len(start + detail + place) + 2 <= WIDTH:
        lines = _beside(start + detail, place, "")
    else:
        lines = [
            _cut(start + (headline or "another cause")),
            *(_beside(detail, place, _INDENT) if detail or place else ()),
        ]
    return [*lines, *(_cut(_INDENT + printable(remark)) for remark in finding.remarks)]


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
    for part in spending.by_activity(analysis.profile):
        if part.name != spending.IDLE:
            times[groups.get(part.name) or spending.title(part.name)] += part.own[analysis.measure]
    shares = [(name, words.share(time, times.total())) for name, time in times.most_common()]
    text = ", ".join(f"{name} {share}" for name, share in shares if share != "0%")
    return [_cut(printable(f"Where the time went: {text}"))] if text else []


def _other_work(analysis: Analysis, shown: Sequence[Finding]) -> list[str]:
    """A line for the user's costliest code that is not shown, if it rivals what is, or none of that is theirs."""
    blames_user = analysis.evidence.blames_user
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
    text = f"{_cut_route(subject(finding), _LONGEST_PLACE // 2)}: {printable(finding.detail)}"
    place = _place(finding, WIDTH - len(_INDENT + text) - 2)
    while len(_INDENT + text + place) + 2 > WIDTH and ", " in text:
        text = text.rpartition(", ")[0]
    return _beside(_cut(text, WIDTH - len(place) - 2 - len(_INDENT)), place, _INDENT)


def _cause(finding: Finding) -> tuple[object, ...] | None:
    """Alike for findings that say the same of different routes."""
    if finding.kind not in ("hot", "wait") or finding.function is None:
        return None
    callers = (f for f in reversed(finding.stack[:-1]) if not (is_wrapper(f) or is_inline(f) or f.is_builtin))
    return finding.kind, finding.function, next(callers, None)


def _without_repeats(findings: Sequence[Finding]) -> Iterator[Finding]:
    headlines: set[tuple[str, str]] = set()
    ranks: dict[tuple[object, ...], int] = {}
    for rank, finding in enumerate(findings, 1):
        cause, headline = _cause(finding), (subject(finding), finding.headline)
        if cause and finding.function and ranks.setdefault(cause, rank) < rank:
            same = f"{words.time(finding.time)} in {wording.name(finding.function)}, as in {ranks[cause]}"
            yield finding._replace(headline=same, detail="", remarks=(), function=None)
        else:
            yield finding._replace(headline="") if headline in headlines else finding
            headlines.add(headline)


class _Screen(NamedTuple):
    lines: list[str]
    shown: int  # findings
    left_over: list[str]


def _screen(analysis: Analysis, style: Style) -> _Screen:
    vital = [caveat.text for caveat in analysis.caveats if caveat.vital][:_MOST_WARNINGS]
    top = [*_header(analysis, style), *(style.warning(_one_line(text)) for text in vital)]
    top += map(style.warning, overview.machine_load(analysis))
    left_over = [text for text in analysis.warnings if text not in vital or _one_line(text) != "! " + printable(text)]
    findings = analysis.findings
    if not findings:
        return _Screen(top, 0, left_over)
    shares, command = _shares(analysis), next_command(analysis)
    entries = [finding_lines(f, rank) for rank, f in enumerate(_without_repeats(findings[:_MOST_FINDINGS]), 1)]
    title = "What is slow" if analysis.profile.clocks else "What holds the memory"
    for count in range(len(entries), 0, -1):
        more = len(findings) - count
        lines = [*top, "", style.heading(title, f"{more} more in --json" if more else "")]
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
