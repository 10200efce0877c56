"""Decides which installed packages count as the user's code, where nobody has said."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from tbprof.model import Function, Profile

_APPLICATION = re.compile(r"(?:--[\w-]+=)?([A-Za-z_]\w*)(?:\.\w+)*:[A-Za-z_][\w.]*(?:\(.*\))?")  # shop.wsgi:app
# These are there to run the user's code.
_FRAMEWORKS = frozenset({
    "aiohttp", "bokeh", "bottle", "cheroot", "dash", "django", "falcon", "fastapi", "flask", "gevent", "gradio",
    "gunicorn", "hypercorn", "panel", "starlette", "streamlit", "tornado", "uvicorn", "waitress", "werkzeug",
})  # fmt: skip
_SOURCE_FILES = (".py", ".ipynb")


def _package(function: Function) -> str | None:
    return function.file.partition("/")[0].removesuffix(".py") if "-packages/" in function.path else None


def _words(command: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(command)
    return command.split()


def _named_applications(words: Sequence[str]) -> set[str]:
    """The packages that a server's command line tells it to serve."""
    named = {found[1] for word in words if (found := _APPLICATION.fullmatch(word))}
    for before, word in pairwise(words):
        if before == "--app" or word.endswith((".wsgi", ".asgi")):
            named.add(re.split(r"[.:]", word)[0])
    return named


def _launched(profile: Profile, words: Sequence[str]) -> str | None:
    """The package behind `python -m NAME`, or behind the script that an installer wrote."""
    if "-m" in words[:-1]:
        return words[words.index("-m") + 1].partition(".")[0]
    script = os.path.basename(next((word for word in words[1:] if not word.startswith("-")), ""))
    if script.endswith(_SOURCE_FILES):
        return None
    # Such a script imports its own package, and nothing else.
    inside: set[int] = set()
    for path, node in enumerate(profile.paths):
        function = node.function
        is_script = function.name == "<module>" and os.path.basename(function.path) == script
        if is_script or (node.parent in inside and profile.in_standard_library(function)):
            inside.add(path)
        elif node.parent in inside and function.name == "<module>":
            return _package(function) or script
    return script.replace("-", "_")


def _started_by_the_script(profile: Profile) -> set[str]:
    """Of the packages that the user's script calls, the one that a framework hands most of the units' time to."""
    called = {_package(edge.callee) for edge in profile.edges if profile.is_user_code(edge.caller)}
    times: Counter[str] = Counter()
    for label, caller, callee, cost in profile.edges:
        package = _package(callee) if label.route else None
        if package and package in called and package not in _FRAMEWORKS and _package(caller) in _FRAMEWORKS:
            times[package] += cost.total[profile.measures[0]]
    return {package for package, _ in times.most_common(1)}


def _behind_a_launcher(profile: Profile) -> set[str]:
    """The application, if a script of the user's only started it."""
    if any(label.route and profile.is_user_code(function) for label, function, _, _ in profile.calls):
        return set()
    packages = {_package(handler.function) for handler in profile.handlers.values()}
    return {name for name in packages if name and name not in _FRAMEWORKS} or _started_by_the_script(profile)


def with_user_packages(profile: Profile) -> Profile:
    """An installed application is the user's code. A framework that was given the user's code to run is not."""
    commands = [_words(process.command) for process in profile.processes if process.profiled]
    if profile.user_packages or not commands:
        return profile
    installed = set(map(_package, {call.function for call in profile.calls}))
    packages = {name for words in commands for name in _named_applications(words)}
    is_framework = packages or any(word.endswith(_SOURCE_FILES) for word in commands[0][2:])
    if not is_framework and not profile.ran_user_code and (launched := _launched(profile, commands[0])):
        packages = {launched}
    packages = packages & installed or _behind_a_launcher(profile)
    return replace(profile, user_packages=tuple(sorted(packages & installed))) if packages & installed else profile
