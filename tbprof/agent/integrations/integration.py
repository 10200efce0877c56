"""What every integration is made of, and the one way in which it stands down."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from tbprof.agent import imports, journal, labels, patching

T = TypeVar("T")
Hook = Callable[[Any], None]


class Integration:
    """An integration may fail; the program may not. Each file of this package has one, named INTEGRATION."""

    def __init__(self, library: str, *, tested: str) -> None:
        self.library = library
        self.tested = tested
        self._hooks: list[tuple[str, Hook, bool]] = []
        self._warned = False

    def on_import(self, module: str, *, always: bool = False) -> Callable[[Hook], Hook]:
        """Call the decorated function with `module`, once that is imported. `always`: even with labels turned off.

        If it raises, what it changed through `patching` is put back, and the integration stands down.
        """

        def register(hook: Hook) -> Hook:
            self._hooks.append((module, hook, always))
            return hook

        return register

    def install(self, labelled: bool) -> None:
        for module, hook, always in self._hooks:
            if labelled or always:
                imports.when_imported(module, partial(self._apply, hook))

    def _apply(self, hook: Hook, module: Any) -> None:
        try:
            patching.all_or_nothing(hook, module)
        except Exception as error:
            self.stand_down(error)

    @labels.untraced_method
    def ask(self, question: Callable[..., T], /, *args: Any) -> T | None:
        """`question(*args)`, which reads the library's objects, as the profiler's own work. None if it fails."""
        token = labels.enter(labels.PROFILER)
        try:
            return question(*args)
        except Exception as error:
            self.stand_down(error)
            return None
        finally:
            labels.leave(token)

    def stand_down(self, error: Exception) -> None:
        if not self._warned:
            self._warned = True
            # Not the message of just any exception, which may quote a user's data.
            reason = error if isinstance(error, AttributeError | patching.Moved) else type(error).__name__
            journal.note(
                "hook",
                f"This version of {self.library} could not be hooked ({reason}), so its work may lack a route or "
                f"have a plainer name. tbprof was tested with {self.library} {self.tested}.",
            )
