"""The first 25 lines of the summary: what is slow, why, on which line, and what to run next."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence

from tbprof import model
from tbprof.analysis import overview as spending
from tbprof.analysis import words
from tbprof.analysis.findings.finding import Finding
from tbprof.analysis.profile_analysis import Analysis
from tbprof.analysis.routes import units_noun
from tbprof.render import memory, overview
from tbprof.render.next_command import next_command
from tbprof.render.style import Style
from tbprof.terminal import printable

HEIGHT, WIDTH = 25, 100
_INDENT = "   "
_MOST_WARNINGS = 3
_MOST_FINDINGS = 9
_LONGEST_PLACE = 40
_LONGEST_SUBJECT = 50
_GROUPS = {model.IMPORTS: "start-up", model.INIT: "start-up", model.BACKGROUND: "background"}


def _cut(text: str, width: int = WIDTH) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def _cut_front(text: str, width: int) -> str:
    return text if len(text) <= width else "..." + text[3 - width :]


def subject(finding: Finding) -> str:
    return printable(finding.route or _GROUPS.get(finding.activity) or spending.title(finding.activity))


def _place(finding: Finding) -> str:
    function = finding.function
    if function is None or function.is_builtin:
        return ""
    folders = printable(f"{function.file}:{finding.line}").split("/")
    while len(folders) > 1 and len("/".join(folders)) > _LONGEST_PLACE:
        del folders[0]
    return _cut_front("/".join(folders), _LONGEST_PLACE)


def _beside(text: str, place: str, indent: str) -> list[str]:
    """The text, on two lines at most, with the place at the right edge of the last."""
    room = WIDTH - len(place) - 2
    lines = [indent + text]
    if len(lines[0]) > room:
        first, *rest = textwrap.wrap(text, WIDTH - len(indent), break_on_hyphens=False)
        lines = [indent + first, _cut(_INDENT + " ".join(rest), room)]
    return [*lines[:-1], f"{lines[-1]:<{room}}  {place}".rstrip()]


def finding_lines(finding: Finding, rank: int) -> list[str]:
    headline = printable(finding.headline)
    name = _cut_front(subject(finding), max(WIDTH - len(headline) - 6, _LONGEST_SUBJECT))
    return [
        _cut(f"{rank}. {name}: {headline}"),
        *_beside(printable(finding.detail), _place(finding), _INDENT),
        *(_cut(_INDENT + printable(remark)) for remark in finding.remarks),
    ]


def _header(analysis: Analysis, style: Style) -> list[str]:
    title, extent = overview.title(analysis), overview.extent(analysis)
    *lines, last = textwrap.wrap(title, WIDTH, break_on_hyphens=False, max_lines=2, placeholder=" ...")
    lines = list(map(style.heading, lines))
    if len(last) + len(extent) + 2 <= WIDTH:
        lines.append((style.heading(last) + extent.rjust(WIDTH - len(last))).rstrip())
    else:
        lines += [style.heading(last), extent]
    return [*filter(None, lines), *map(_cut, overview.only(analysis))]


def _one_line(warning: str) -> str:
    """As many whole sentences as fit."""
    sentences = re.split(r"(?<=\.) (?=[A-Z`-])", "! " + printable(warning))
    while len(sentences) > 1 and len(" ".join(sentences)) > WIDTH:
        sentences.pop()
    return _cut(" ".join(sentences))


def _shares(analysis: Analysis) -> list[str]:
    if analysis.profile.holdings:
        return [_cut(printable(line)) for line in memory.closing_lines(analysis)]
    if not analysis.profile.labelled or analysis.measure not in model.CLOCKS:
        return []
    groups = {**_GROUPS, model.REQUESTS: units_noun(analysis.routes) + "s"}
    times: Counter[str] = Counter()
    for part in spending.by_activity(analysis.profile):
        if part.name != spending.IDLE:
            times[groups.get(part.name) or spending.title(part.name)] += part.own[analysis.measure]
    shares = [(name, words.share(time, times.total())) for name, time in times.most_common()]
    text = ", ".join(f"{name} {share}" for name, share in shares if share != "0%")
    return [_cut(printable(f"Where the time went: {text}"))] if text else []


def _other_work(analysis: Analysis, shown: Sequence[Finding]) -> list[str]:
    """A line for the user's costliest code outside units, if it rivals what is ranked."""
    named = {finding.function for finding in shown}
    least = min((finding.time for finding in shown), default=0) / 2
    others = [f for f in analysis.diagnosis.other_work if f.function not in named and f.time >= least]
    # Start-up happens once, so it goes last.
    finding = min(others, key=lambda finding: finding.activity == model.INIT, default=None)
    if finding is None:
        return []
    place = _place(finding)
    text = f"{subject(finding)}: {words.time(finding.time)} {finding.detail.partition(' ')[2]}"
    return _beside(_cut(printable(text), WIDTH - len(place) - 2 - len(_INDENT)), place, _INDENT)


def _findings(findings: Sequence[Finding], room: int) -> tuple[list[str], int]:
    """As many as fit, and their number."""
    lines: list[str] = []
    said: set[tuple[str, str]] = set()
    for rank, finding in enumerate(findings[:_MOST_FINDINGS], 1):
        if (subject(finding), finding.headline) in said:
            finding = finding._replace(headline=f"another {words.time(finding.time)}")
        said.add((subject(finding), finding.headline))
        more = finding_lines(finding, rank)
        if len(lines) + len(more) > room:
            return lines, rank - 1
        lines += more
    return lines, len(findings[:_MOST_FINDINGS])


def first_screen(analysis: Analysis, style: Style) -> tuple[list[str], list[str]]:
    """Its lines, and the warnings that it had no room to give whole."""
    vital = [caveat.text for caveat in analysis.caveats if caveat.vital][:_MOST_WARNINGS]
    top = [*_header(analysis, style), *(style.warning(_one_line(text)) for text in vital)]
    left_over = [text for text in analysis.warnings if text not in vital or _one_line(text) != "! " + printable(text)]
    if not analysis.findings:
        return top, left_over
    shares, command = _shares(analysis), next_command(analysis)
    end = [f"Next: {command}"] if command else []
    # Two blank lines, the heading, and the line for other work.
    room = HEIGHT - len(top) - len(shares) - len(end) - 3 - bool(analysis.diagnosis.other_work)
    lines, count = _findings(analysis.findings, room)
    more = len(analysis.findings) - count
    title = "What is slow" if analysis.profile.clocks else "What holds the memory"
    heading = style.heading(title, f"{more} more in --json" if more else "")
    return [*top, "", heading, *lines, "", *shares, *_other_work(analysis, analysis.findings[:count]), *end], left_over
