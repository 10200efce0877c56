"""What the page is given of the findings: the first screen's words, and the way to each one's evidence."""

from typing import Any

from tbprof.analysis.findings.finding import Finding
from tbprof.model import Amounts, Function, Profile
from tbprof.render.first_screen import subject
from tbprof.render.html.excerpts import Excerpt, excerpt
from tbprof.render.html.frames import FunctionTable, statement_text, text

MOST_FINDINGS = 30
MOST_OTHER_WORK = 10


def _quoted(source: Excerpt, profile: Profile, function: Function | None) -> dict[str, Any]:
    """`times` has each line's own and total time over the whole run, where a sampler saw the function's lines."""
    seen = [line for line in profile.line_times if line.function == function]
    by_line = ([line for line in seen if line.line == number] for number, _ in enumerate(source.lines, source.first))
    times = [(Amounts.sum(line.own for line in each), Amounts.sum(line.total for line in each)) for each in by_line]
    return {"first": source.first, "lines": list(map(text, source.lines)), "times": times if seen else None}


def finding_data(finding: Finding, profile: Profile, functions: FunctionTable) -> dict[str, Any]:
    function = finding.function
    source = function and excerpt(profile, function, finding.line)
    return {
        "kind": finding.kind,
        "route": text(finding.route),
        "activity": text(finding.activity),
        "time": finding.time,
        "gain": finding.gain,
        "size": finding.size,
        "routes": list(map(text, finding.routes)),
        "holder": text(finding.holder),
        "subject": text(subject(finding)),
        "headline": text(finding.headline),
        "detail": text(finding.detail),
        "remarks": list(map(text, finding.remarks)),
        "advice": text(finding.advice),
        "function": function and functions[function],
        "line": finding.line,
        "source": _quoted(source, profile, function) if isinstance(source, Excerpt) else None,
        "whyUnquoted": source if isinstance(source, str) else None,
        "stack": [functions[frame] for frame in finding.stack or filter(None, [function])],
        "statement": statement_text(finding.statement),
        "unit": finding.unit and finding.unit.start,
        "moment": finding.moment,
        "when": text(finding.when),
    }
