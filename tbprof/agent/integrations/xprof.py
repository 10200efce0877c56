"""xprof serves all of its tools from one path, and tells them apart by the query. Each gets a route of its own."""

from __future__ import annotations

from typing import Any

from tbprof.agent.integrations.integration import Integration
from tbprof.agent.patching import replaces
from tbprof.agent.work import routes, unit

INTEGRATION = Integration("xprof", tested="2.24")


def _tool_route(module: Any, work: unit.Unit, request: Any) -> str | None:
    if work.route.route == routes.OTHER:
        return None
    tool = str(request.args.get("tag", "")).rstrip("@^#")
    # A query's value is the user's data, unless it is a name that xprof itself lists.
    is_listed = any(tool == name.rstrip("@^#") for name in module.XPLANE_TOOLS)
    return f"{work.route.route} [{tool if is_listed else 'other'}]"


@INTEGRATION.on_import("xprof.profile_plugin")
def _plugin(module: Any) -> None:
    original = module.ProfilePlugin.data_impl

    @replaces(module.ProfilePlugin, "data_impl")
    def data_impl(self: Any, request: Any) -> Any:
        work = unit.current()
        if work is None:
            return original(self, request)
        if name := INTEGRATION.ask(_tool_route, module, work, request):
            work.rename(routes.HTTP, name, routes.BY_DETAIL)
        return work.route.visibly(original)(self, request)
