"""Jinja compiles a template to Python, whose lines nobody can look up. This records the way back to the template's."""

from __future__ import annotations

from typing import Any

from tbprof.agent import journal, labels
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import hide_frame, replaces
from tbprof.agent.work import catch_all

INTEGRATION = Integration("Jinja", tested="3.1")

_MOST_TEMPLATES = 10_000
_described: dict[str, tuple[int, str]] = {}  # by path: the journal's serial number, and the lines that it was given


def _describe(template: Any) -> None:
    _described[template.filename] = journal.serial, template._debug_info
    journal.add("template", path=template.filename, rows=template.debug_info)


@labels.untraced
def _note(template: Any) -> None:
    path, lines = getattr(template, "filename", None), getattr(template, "_debug_info", None)
    if type(path) is str and path[:1] != "<" and len(_described) < _MOST_TEMPLATES:
        if _described.get(path) != (journal.serial, lines):
            INTEGRATION.ask(_describe, template)
        catch_all.note_template(getattr(template, "name", None), path)


@INTEGRATION.on_import("jinja2.environment")
def _templates(module: Any) -> None:
    original = module.Environment._load_template

    # Every template that is rendered, extended or included comes through here, from the cache or not.
    @replaces(module.Environment, "_load_template")
    def load_template(self: Any, *args: Any, **keywords: Any) -> Any:
        try:
            template = original(self, *args, **keywords)
        except BaseException:
            hide_frame()
            raise
        _note(template)
        return template
