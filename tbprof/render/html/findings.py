"""What the page is given of the findings: the first screen's words, and the way to each one's evidence."""

from typing import Any

from tbprof.analysis.findings.finding import Finding
from tbprof.model import Profile
from tbprof.render.first_screen import subject
from tbprof.render.html.excerpts import Excerpt, excerpt
from tbprof.render.html.frames import FunctionTable, statement_text, text

MOST_FINDINGS = 30
MOST_OTHER_WORK = 10


def _quoted(source: Excerpt) -> dict[str, Any]:
    return {"first": source.first, "lines": list(map(text, source.lines))}


def finding_data(finding: Finding, profile: Profile, functions: FunctionTable) -> dict[str, Any]:
    function = finding.function
    source = function and excerpt(profile, function, finding.line)
    return {
        "kind": finding.kind,
        "route": text(finding.route),
        "activity": text(finding.activity),
        "time": finding.time,
        "size": finding.size,
        "subject": text(subject(finding)),
        "headline": text(finding.headline),
        "detail": text(finding.detail),
        "remarks": list(map(text, finding.lines)),
        "function": function and functions[function],
        "line": finding.line,
        "source": _quoted(source) if isinstance(source, Excerpt) else None,
        "whyUnquoted": source if isinstance(source, str) else None,
        "stack": [functions[frame] for frame in finding.stack or filter(None, [function])],
        "statement": statement_text(finding.statement),
        "unit": finding.unit and finding.unit.start,
        "moment": finding.moment,
        "when": text(finding.when),
    }
