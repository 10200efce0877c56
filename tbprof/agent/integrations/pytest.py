"""pytest: loads tbprof's plugin, which makes each test a unit, even where tbprof is not installed."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces

INTEGRATION = Integration("pytest", tested="9.2")

_NAME, _MODULE = "tbprof", "tbprof.pytest_plugin"


@INTEGRATION.on_import("_pytest.config")
def _plugins(module: Any) -> None:
    original = module.PytestPluginManager.consider_env

    # pytest calls this once it has loaded the plugins that are installed, and those that -p names.
    @replaces(module.PytestPluginManager, "consider_env")
    def consider_env(self: Any) -> None:
        original(self)
        if not (self.has_plugin(_NAME) or self.is_blocked(_NAME)):
            self.import_plugin(_MODULE)
