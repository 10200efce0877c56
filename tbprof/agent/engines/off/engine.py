"""For servers that are timed from outside: the agent only says where they listen and when they are ready."""

from tbprof.agent.engines.engine import Engine, Settings


def create(settings: Settings) -> Engine:
    return Engine()
