"""Each of xprof's tools has a route, and no other value of a query is recorded."""

import os
from types import SimpleNamespace

COUNTS = {"overview_page": 2, "trace_viewer": 2, "op_profile": 1, "other": 1}
UNITS, WORK = {f"GET /data [{tool}]": count for tool, count in COUNTS.items()}, {}
MOVED = ("xprof", "data_impl")
OPTIONAL = "xprof"


def check(run):
    assert run.report("--route=[overview_page]").calls("ProfilePlugin.data_impl") == 2
    assert not [path for path in run.recording.glob("*.jsonl") if "s3cret" in path.read_text()]


if __name__ == "__main__":
    from werkzeug.test import Client
    from xprof.profile_plugin import ProfilePlugin

    from tbprof.middleware import WSGIMiddleware

    os.makedirs("logs", exist_ok=True)
    flags = SimpleNamespace(master_tpu_unsecure_channel="")
    plugin = ProfilePlugin(SimpleNamespace(logdir="logs", data_provider=None, flags=flags))
    client = Client(WSGIMiddleware(plugin.get_plugin_apps()["/data"]))
    for tool in ("overview_page", "overview_page", "trace_viewer@", "trace_viewer", "op_profile", "s3cret"):
        with client.get("/data", query_string={"run": "today", "tag": tool, "host": "host"}) as response:
            print(response.status_code)
