"""The runner's half of `tbprof lines`: what to pick, and what to say of a pick that came to nothing."""

import contextlib
import difflib
import json
import os
import re
import shlex
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tbprof.analysis.lines import hottest_application_functions
from tbprof.errors import UserError
from tbprof.modes.mode import Mode
from tbprof.recording import store
from tbprof.recording.load import load
from tbprof.recording.writer import RUN_FILE, Writer
from tbprof.targets.choose import USAGE_ERROR
from tbprof.terminal import say

_OUTCOMES_FILE = "picks.jsonl"
_POLL_SECONDS = 0.25
_ANONYMOUS = re.compile(r"<\w+>")
_HOW_TO_PICK = "Give --function MODULE:QUALNAME, put @profile on a function, or run `tbprof wall` first."


class Pick(NamedTuple):
    text: str
    module: str  # a module's name, or a file's absolute path
    name: str  # empty for the whole module


def _parse(text: str) -> Pick:
    module, colon, name = text.rpartition(":") if ":" in text else (text, "", "")
    name = re.sub(r"#\d+", "", name)  # reports number the functions that share a name and a line
    names = [part for part in name.split(".") if not _ANONYMOUS.fullmatch(part)] if colon else []
    is_file = "/" in module or (module.endswith(".py") and os.path.isfile(module))
    if not (all(part.isidentifier() for part in names) and (is_file or all(module.split(".")))):
        raise UserError(f"--function {text} is not MODULE or MODULE:QUALNAME, such as app.views:Page.get.", USAGE_ERROR)
    if is_file and not os.path.isfile(module):
        raise UserError(f"--function {text}: there is no file {module}.", USAGE_ERROR)
    return Pick(text, os.path.realpath(module) if is_file else module, name)


def _guess(out: Path) -> list[Pick]:
    """From the newest recording that timed functions, which one of `tbprof lines` did not."""
    for recording in reversed(store.recordings(out)):
        if not recording.name.endswith("-lines") and (found := hottest_application_functions(load(recording))):
            names = ", ".join(function._replace(name=name).short_name for function, name in found)
            say(f"unless the program uses @profile, timing the hottest functions of {recording.name}: {names}")
            return [Pick(f"{function.file}:{name}", function.path, name) for function, name in found]
    say("no --function and no earlier profile, so only functions under @profile are timed")
    return []


def _closest(wanted: str, names: Iterable[str]) -> list[str]:
    known = sorted(set(names))
    same_ending = [name for name in known if name.rpartition(".")[2] == wanted.rpartition(".")[2]]
    return list(dict.fromkeys(same_ending[:3] + difflib.get_close_matches(wanted, known, cutoff=0.5)))[:5]


class PickWatcher:
    """Collects what each process made of the picks. A wrong name is told at once, and not after an hour's clicking."""

    def __init__(self, picks: Sequence[Pick], *, guessed: bool) -> None:
        self._picks, self._guessed = picks, guessed
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self.has_wrong_name = False

    def attach(self, pid: int, recording: Path) -> None:
        self._recording = recording
        self._thread.start()

    def _outcomes(self) -> list[dict[str, Any]]:
        outcomes = []
        with contextlib.suppress(OSError):
            for line in (self._recording / _OUTCOMES_FILE).read_bytes().splitlines():
                with contextlib.suppress(ValueError):  # still being written
                    outcomes.append(json.loads(line))
        return outcomes

    def _wrong_name(self, pick: Pick, outcomes: list[dict[str, Any]], *, final: bool) -> str | None:
        own = [outcome for outcome in outcomes if outcome.get("text") == pick.text]
        if any(outcome["found"] for outcome in own) or not any(final or outcome["final"] for outcome in own):
            return None
        if self._guessed:
            return f"{pick.text}, from the earlier profile, no longer exists."
        if not pick.name:
            top_level = shlex.quote(f"{pick.text}:<module>")
            return (
                f"--function {pick.text}: that module defines no Python function. For its top level, give {top_level}."
            )
        names = sorted({name for outcome in own for name in outcome["names"]})
        closest = _closest(pick.name, names) or difflib.get_close_matches(pick.name, names, cutoff=0)
        hint = f" Closest matches: {', '.join(closest)}." if closest else ""
        return f"--function {pick.text}: {pick.text.rpartition(':')[0]} has no Python function {pick.name}.{hint}"

    def _never_imported(self, pick: Pick, outcomes: list[dict[str, Any]]) -> str:
        if self._guessed:
            return f"{pick.text}, from the earlier profile, was not timed: its module was never imported."
        modules = {name for outcome in outcomes if outcome["type"] == "modules" for name in outcome["names"]}
        parts = pick.module.split(".")
        closest = [] if pick.module.startswith("/") else _closest(pick.module, modules)
        hint = f" Closest matches among those that were: {', '.join(closest)}." if closest else ""
        if not pick.name and len(parts) > 1 and not pick.module.startswith("/"):
            hint += " To name a function, put a colon after its module."
        return f"--function {pick.text}: module {pick.module} was never imported.{hint}"

    def _watch(self) -> None:
        # A launcher has a __main__ of its own, so the one that was meant may be yet to come.
        untold = [] if self._guessed else [pick for pick in self._picks if pick.module != "__main__"]
        while untold and not self._over.wait(_POLL_SECONDS):
            outcomes = self._outcomes()
            found = {outcome["text"] for outcome in outcomes if outcome.get("found")}
            for pick in list(untold):
                if message := self._wrong_name(pick, outcomes, final=False):
                    say(message)
                if message or pick.text in found:
                    untold.remove(pick)

    def detach(self) -> None:
        self._over.set()
        self._thread.join()
        outcomes = self._outcomes()
        if any(outcome["type"] == "decorated" for outcome in outcomes):
            return
        started = (self._recording / _OUTCOMES_FILE).exists()
        notes = [f"No function was picked. {_HOW_TO_PICK}"] if started and not self._picks else []
        for pick in self._picks:
            if message := self._wrong_name(pick, outcomes, final=True):
                notes.append(message)
                self.has_wrong_name = not self._guessed
            elif started and not any(outcome.get("text") == pick.text for outcome in outcomes):
                notes.append(self._never_imported(pick, outcomes))
        log = Writer(str(self._recording / RUN_FILE))
        for text in notes:
            log.add("note", topic="lines", text=text)
        log.flush()


def lines_mode(functions: Sequence[str], out: Path) -> tuple[Mode, PickWatcher]:
    picks = [_parse(text) for text in dict.fromkeys(functions)]
    picks = picks or _guess(out)
    watcher = PickWatcher(picks, guessed=not functions)
    settings = {"picks": picks, "guessed": not functions, "outcomes": _OUTCOMES_FILE}
    return Mode("lines", ("wall",), "lines", settings, observer=watcher), watcher
