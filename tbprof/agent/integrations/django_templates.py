"""Django's templates, which are interpreted and so have no frames. Each line of one gets a frame of its own."""

from __future__ import annotations

from collections.abc import Callable
from types import CodeType, FunctionType, MethodType
from typing import Any

from tbprof.agent import labels
from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import assign, hide_frame, replaces
from tbprof.agent.work import catch_all

INTEGRATION = Integration("Django", tested="5.2")

TEMPLATE_LINE = "<template>"  # the name of such a frame, whose file and first line are the template's
_MOST_LINES = 50_000
_NAMES: dict[str, Any] = {key: TEMPLATE_LINE for key in ("co_name", "co_qualname") if hasattr(CodeType, key)}


class _WithItsLine:
    """Stands for Node.render_annotated. It works when the method is looked up, so only the line's frame stays."""

    def __init__(self, original: Callable[[Any, Any], Any]) -> None:
        def render(node: Any, context: Any) -> Any:
            try:
                return original(node, context)
            except BaseException:
                hide_frame()
                raise

        self._original, self._render = original, render
        self._lines: dict[tuple[str, int], Callable[..., Any]] = {}

    def _add(self, path: object, line: object) -> Callable[..., Any]:
        # A template that was made from a string has no file to point at.
        if type(path) is not str or type(line) is not int or path[:1] != "/" or len(self._lines) >= _MOST_LINES:
            return self._original
        render = self._render
        code = render.__code__.replace(co_filename=path, co_firstlineno=line, **_NAMES)
        return self._lines.setdefault((path, line), FunctionType(code, render.__globals__, closure=render.__closure__))

    def _bind(self, node: Any, owner: type | None = None) -> Any:
        if node is None:
            return self._original
        try:
            place = node.origin.name, node.token.lineno
            return MethodType(self._lines[place] if place in self._lines else self._add(*place), node)
        except (AttributeError, TypeError):  # a node that the parser did not make
            return MethodType(self._original, node)

    __get__ = labels.untraced_method(_bind)


@INTEGRATION.on_import("django.template.base")
def _lines(module: Any) -> None:
    assign(module.Node, "render_annotated", _WithItsLine(module.Node.render_annotated))


@INTEGRATION.on_import("django.template.backends.django")
def _pages(module: Any) -> None:
    original = module.Template.render

    @replaces(module.Template, "render")
    def render(self: Any, *args: Any, **keywords: Any) -> Any:
        try:
            catch_all.note_template(self.template.name, self.template.origin.name)
            return original(self, *args, **keywords)
        except BaseException:
            hide_frame()
            raise
