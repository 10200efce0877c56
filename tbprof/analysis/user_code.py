"""Decides which installed packages count as the user's code, where nobody has said."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from tbprof import model
from tbprof.model import Function, Profile

_APPLICATION = re.compile(r"(?:--[\w-]+=)?([A-Za-z_]\w*)(?:\.\w+)*:[A-Za-z_][\w.]*(?:\(.*\))?")  # shop.wsgi:app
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
    launchers = {call.function for call in profile.calls if os.path.basename(call.function.path) == script}
    called = [edge for edge in profile.edges if edge.caller in launchers and _package(edge.callee)]
    costliest = max(called, key=lambda edge: edge.cost.total[profile.measures[0]], default=None)
    return _package(costliest.callee) if costliest else None


def _has_code_of_its_own(profile: Profile) -> bool:
    """Whether loose files had a part in the work, as a file of settings has not."""
    working = {call.function for call in profile.calls if call.label.activity not in (model.IMPORTS, model.INIT)}
    return any(map(profile.is_user_code, working))


def with_user_packages(profile: Profile) -> Profile:
    """An installed application is the user's code. A framework that was given the user's code to run is not."""
    commands = [_words(process.command) for process in profile.processes if process.profiled]
    if profile.user_packages or not commands:
        return profile
    installed = set(map(_package, {call.function for call in profile.calls}))
    packages = {name for words in commands for name in _named_applications(words)}
    is_framework = packages or any(word.endswith(_SOURCE_FILES) for word in commands[0][2:])
    if not is_framework and not _has_code_of_its_own(profile) and (launched := _launched(profile, commands[0])):
        packages = {launched}
    return replace(profile, user_packages=tuple(sorted(packages & installed))) if packages & installed else profile
