"""A comparison as text, Markdown or JSON."""

import json
import re
from collections.abc import Callable

from tbprof.compare.estimate import CONFIDENCE, MAX_ROUNDS, Estimate
from tbprof.compare.verdict import Comparison, RouteResult, verdict
from tbprof.model import NANOSECONDS
from tbprof.render.table import duration, table
from tbprof.terminal import printable

_HEADERS = ("base", "head", "ratio", "interval", "verdict")
_BODY_NOTES = {"same": "", "differ": "bodies differ", "vary": "bodies vary", "unseen": ""}
_WIDEST_BOUND = 100

Quote = Callable[[object], str]


def as_text(comparison: Comparison) -> str:
    def quote(name: object) -> str:
        return printable(str(name))

    blocks = [f"base: {quote(comparison.base)}\nhead: {quote(comparison.head)}\n{_method(comparison)}"]
    blocks += [table([title, *_HEADERS, ""], rows, "lrrrrll") for title, rows in _tables(comparison, quote).items()]
    return "\n\n".join([*blocks, "\n".join([*_notes(comparison, quote), _conclusion(comparison, quote)])])


def as_markdown(comparison: Comparison) -> str:
    blocks = [
        f"**tbprof compare:** {_conclusion(comparison, _code)}",
        f"- base: {_code(comparison.base)}\n- head: {_code(comparison.head)}\n- {_method(comparison)}",
    ]
    for title, rows in _tables(comparison, lambda name: _code(name).replace("|", "\\|")).items():
        lines = [[title, *_HEADERS, "note"], ["---", *["---:"] * 4, "---", "---"], *rows]
        blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    if notes := _notes(comparison, _code):
        blocks.append("\n".join(f"- {note}" for note in notes))
    return "\n\n".join(blocks)


def as_json(comparison: Comparison) -> str:
    def fields(found: Estimate) -> dict[str, object]:
        times = {"base": found.base / NANOSECONDS, "head": found.head / NANOSECONDS}
        return {**times, "ratio": found.ratio, "low": found.low, "high": found.high, "verdict": verdict(found)}

    document = {
        "base": comparison.base,
        "head": comparison.head,
        "rounds": comparison.rounds,
        "repeat": comparison.repeat,
        "confidence": CONFIDENCE,
        "fail_above": comparison.fail_above,
        "startup": fields(comparison.startup),
        "routes": [
            {
                "method": result.route.method,
                "route": result.route.template,
                "requests": result.requests,
                "warm": fields(result.warm),
                "first": fields(result.first),
                "bodies": result.bodies,
            }
            for result in comparison.routes
        ],
        "not_measured": [
            {"method": route.method, "route": route.template, "reason": reason}
            for route, reason in comparison.not_measured.items()
        ],
        "regressions": list(comparison.regressions),
        "rounds_needed": comparison.undecided,
        "warnings": comparison.warnings,
    }
    return json.dumps(document, indent=2)


def _method(comparison: Comparison) -> str:
    return (
        f"{comparison.rounds} rounds of 1 + {comparison.repeat} passes. The ratio is head / base. "
        f"The intervals hold together with {CONFIDENCE:.0%} confidence."
    )


def _tables(comparison: Comparison, quote: Quote) -> dict[str, list[list[str]]]:
    routes = comparison.routes
    noise = {name: f"too noisy: needs {_about(count)} rounds" for name, count in comparison.undecided.items()}

    def note(result: RouteResult) -> str:
        return "; ".join(filter(None, [_BODY_NOTES[result.bodies], noise.get(str(result.route))]))

    warm = [[quote(result.route), *_cells(result.warm), note(result)] for result in routes]
    first = [[quote(result.route), *_cells(result.first), ""] for result in routes]
    tables = {"warmed up": warm}
    if comparison.judges_startup:
        startup = ["start-up", *_cells(comparison.startup), noise.get("start-up", "")]
        tables["start-up and first requests"] = [startup, *first]
    else:
        tables["first requests"] = first
    return {title: rows for title, rows in tables.items() if rows}


def _about(rounds: int) -> str:
    return f"about {rounds:,}" if rounds <= MAX_ROUNDS else f"over {MAX_ROUNDS:,}"


def _cells(found: Estimate) -> list[str]:
    high = f"{found.high:.2f}" if found.high < _WIDEST_BOUND else f">{_WIDEST_BOUND}"
    if found.low >= _WIDEST_BOUND:
        high = f"{found.high:.3g}"
    return [
        duration(found.base),
        duration(found.head),
        f"{found.ratio:.2f}",
        f"{found.low:.2f} to {high}",
        verdict(found),
    ]


def _notes(comparison: Comparison, quote: Quote) -> list[str]:
    notes = [f"warning: {quote(warning)}" for warning in comparison.warnings]
    notes += [f"not measured: {quote(route)}: {reason}" for route, reason in comparison.not_measured.items()]
    return notes + [
        f"response bodies differ: {quote(each.route)}" for each in comparison.routes if each.bodies == "differ"
    ]


def _conclusion(comparison: Comparison, quote: Quote) -> str:
    def listed(estimates: dict[str, Estimate]) -> str:
        return ", ".join(f"{quote(name)} ({found.ratio:.2f}x)" for name, found in estimates.items())

    limit = f"{100 * (comparison.fail_above or 0):g}%"
    if comparison.regressions:
        return f"Failed. Clearly more than {limit} slower: {listed(comparison.regressions)}."
    sentences = []
    for word in ("slower", "faster"):
        if changed := {name: found for name, found in comparison.estimates.items() if verdict(found) == word}:
            sentences.append(f"{word.capitalize()}: {listed(changed)}.")
    if comparison.not_measured:
        total = len(comparison.not_measured) + len(comparison.routes)
        return " ".join([f"Could not measure {len(comparison.not_measured):,} of {total:,} routes.", *sentences])
    sentences = sentences or ["No clear change."]
    if undecided := comparison.undecided:
        sentences.append(_too_noisy(undecided, comparison.tolerance, quote))
    if comparison.fail_above is not None:
        sentences.append(f"Passed: nothing is clearly more than {limit} slower.")
    return " ".join(sentences)


def _too_noisy(undecided: dict[str, int], tolerance: float, quote: Quote) -> str:
    which = quote(next(iter(undecided))) if len(undecided) == 1 else f"{len(undecided):,} rows"
    needed = max(undecided.values())
    remedy = f"About {needed} rounds would do: --rounds {needed}."
    if needed > MAX_ROUNDS:
        remedy = f"Not even {MAX_ROUNDS:,} rounds would do: try a quieter machine, or fewer rows with --route."
    return f"The runs are too noisy to decide on {which}, where a change of {100 * tolerance:g}% could hide. {remedy}"


def _code(name: object) -> str:
    """A code span, inside which Markdown, HTML and mentions are only text."""
    text = printable(str(name))
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"
