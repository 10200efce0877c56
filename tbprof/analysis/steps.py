"""Says what a library was doing for the user's code, from the names on the stack."""

import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from tbprof.analysis.blame import Cause
from tbprof.analysis.paths import Paths, is_importer, is_inline, total
from tbprof.analysis.thresholds import MOST, SMALL
from tbprof.model import Function

IMPORTING, ENCODING, COMPRESSING, SENDING = "importing", "encoding", "compressing", "sending"
CONNECTING = "connecting"

# Whole files that have one purpose.
_FILES = {
    "compiling regular expressions": r"(re/_compiler|sre_compile)\.py",
    "compiling templates": r"jinja2/(compiler|parser|lexer|visitor)\.py|mako/(codegen|lexer)\.py",
    "compiling with Numba": r"numba/core/compiler\.py",
    "logging": r"logging/(__init__|handlers)\.py",
}
_FUNCTIONS = {"Template.compile_nodelist": "compiling templates"}
# Words of a function's own name. Its class says too little: a Compiler also executes.
_WORDS = {
    "hashing": r"hash(ing)?|md5|sha\d+|pbkdf2|scrypt|hashpw|checkpw",
    COMPRESSING: r"compress|gzip|deflate",
    "copying": r"(deep)?copy",
    ENCODING: r"(iter|b64)?encoder?|dumps?|seriali[sz]e|jsonify|savefig"
    r"|to (arrow|json|csv|html|excel|dict|representation)",
    "parsing": r"parse|decode|loads|deserialize|read (csv|json|excel|parquet)|to datetime",
    "compiling": r"compile",
    "validating": r"validate",
    "sorting": r"sort(ed)?|argsort",
    CONNECTING: r"connect|create connection|handshake|getaddrinfo|load verify",
    SENDING: r"send(all|file)?|write|stream response",
}
_CLASSES = {"hashing": r"\w*Hasher\.\w+"}


class Step(NamedTuple):
    function: Function
    doing: str  # empty if its name does not tell
    time: int


@cache
def doing(function: Function) -> str:
    if is_importer(function):
        return IMPORTING
    if known := _FUNCTIONS.get(function.name):
        return known
    words = " ".join(re.findall(r"[a-z0-9]+", function.short_name.rpartition(".")[2].lower()))
    found = (
        *(kind for kind, files in _FILES.items() if re.fullmatch(files, function.file)),
        *(kind for kind, names in _CLASSES.items() if re.fullmatch(names, function.name)),
        *(kind for kind, names in _WORDS.items() if re.search(rf"\b({names})\b", words)),
    )
    return found[0] if found else ""


def _heavy_steps(paths: Paths, cause: Cause) -> list[Step]:
    """The functions below the cause that have most of its time, the outermost first. A recursion counts once."""
    whole, totals = total(cause.pieces), paths.totals(cause.pieces)
    # Each stack has a share of the whole, so only a bounded number are this large at any depth.
    large = [path for path, time in totals.items() if time >= SMALL * SMALL * whole]
    nothing: tuple[Function, ...] = ()

    def extended(above: tuple[Function, ...], path: int) -> tuple[Function, ...]:
        function = paths.nodes.function(path)
        return (*above, function) if above or function == cause.function else nothing

    way, times, depths = paths.inherited(extended, nothing), Counter[Function](), dict[Function, int]()
    for path in sorted(large, key=totals.__getitem__):
        if (stack := way(path)) and stack[-1] not in stack[:-1]:
            times[stack[-1]] += totals[path]
            depths[stack[-1]] = len(stack)
    heavy = [f for f, time in times.items() if time >= MOST * whole and not (paths.is_user_code(f) or is_inline(f))]
    return [Step(f, doing(f), times[f]) for f in sorted(heavy, key=lambda f: (depths[f], -times[f]))]


def explaining(paths: Paths, cause: Cause) -> Step | None:
    """The outermost name that tells the purpose decides it. The deepest step with that purpose is named."""
    steps = _heavy_steps(paths, cause)
    # A client sends its request on the way to whatever takes the time. Only a server's sending is the work itself.
    if paths.is_user_code(cause.function) or any(step.doing not in ("", SENDING) for step in steps):
        steps = [step._replace(doing="") if step.doing == SENDING else step for step in steps]
    told = [step for step in steps if step.doing]
    if told:
        purpose = next((step.doing for step in told if step.doing.startswith(f"{told[0].doing} ")), told[0].doing)
        return [step for step in told if step.doing == purpose][-1]
    named = [step for step in steps if "<" not in step.function.short_name]
    # The private parts of the standard library mean nothing to most readers.
    telling = [
        step for step in named if step.function.is_builtin or not paths.profile.in_standard_library(step.function)
    ]
    return next(reversed(telling or named), None)
