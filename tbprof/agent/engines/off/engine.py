"""For servers that are timed from outside: the agent only says where they listen and when they are ready."""

from tbprof.agent import journal
from tbprof.agent.engines.engine import Engine, Settings
from tbprof.recording.masking import source


class _Off(Engine):
    knows = frozenset()

    def finish(self) -> None:
        # From these, `tbprof compare` learns which words of a path are the program's own.
        journal.add("modules", files=source.loaded_files())


def create(settings: Settings) -> Engine:
    return _Off()
