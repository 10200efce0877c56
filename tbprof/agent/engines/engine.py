"""What the agent asks of an engine."""

from __future__ import annotations

from types import CodeType
from typing import Any

from tbprof.recording.writer import PROCESS

Settings = dict[str, Any]


class Unavailable(ImportError):
    """The engine cannot run in this interpreter. The message gives the remedy."""


class Engine:
    """Measures nothing. The session calls these under PROFILER, except for the three that concern one thread.

    An engine serves one session. What it can know is declared in `knows`, so that no other code asks which engine runs.
    """

    knows: frozenset[str] = frozenset({PROCESS})
    starts_late = False  # whether it can start in a program that is running, and start again after a stop

    def start(self) -> None:
        pass

    def stop(self) -> None:
        """Stop measuring and keep nothing."""

    def restart_in_child(self) -> None:
        """Forget what the parent process measured, and go on."""

    def set_default_tag(self, tag: int) -> None:
        pass

    def tick(self) -> None:
        """Called a few times a second on the heartbeat thread."""

    def checkpoint(self) -> None:
        """Add the figures so far to the journal, and go on. It is called at the end of each step, or on any thread."""

    def catch_up(self) -> None:
        """Start-up is about to let other threads work. Get heavy saving over with, as they would wait for it."""

    def finish(self) -> None:
        """Stop measuring and add the results to the journal. Any thread may be the one to call this."""

    def release(self) -> None:
        """After `finish`, in a process that goes on: free what the figures took."""

    def enter_block(self, code: CodeType, label: object) -> None:
        """This thread's running call of `code` has a new label, for a `with` block. Not called under PROFILER."""

    def leave_block(self, account: object, label: object) -> None:
        """The block has ended. This thread's running calls for its account have `label` again."""

    def begin_thread(self) -> None:
        pass

    def end_thread(self) -> None:
        pass

    def switch_greenlet(self, origin: Any, target: Any) -> None:
        pass
