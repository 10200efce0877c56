"""xprof's tools, on the real plugin."""

import pytest
from support import profile_program

PROGRAM = """
    from types import SimpleNamespace
    from werkzeug.test import Client
    from xprof.profile_plugin import ProfilePlugin
    from tbprof.middleware import WSGIMiddleware

    flags = SimpleNamespace(master_tpu_unsecure_channel="")
    plugin = ProfilePlugin(SimpleNamespace(logdir="logs", data_provider=None, flags=flags))
    client = Client(WSGIMiddleware(plugin.get_plugin_apps()["/data"]))
    for tool in ("overview_page", "overview_page", "trace_viewer@", "trace_viewer", "op_profile", "s3cret"):
        with client.get("/data", query_string={"run": "today", "tag": tool, "host": "host"}) as response:
            print(response.status_code)
"""


@pytest.mark.heavy
def test_each_tool_has_a_route_and_no_other_query_value_is_recorded(tmp_path):
    pytest.importorskip("xprof")
    (tmp_path / "logs").mkdir()
    run = profile_program("wall", tmp_path, PROGRAM)
    counts = {"overview_page": 2, "trace_viewer": 2, "op_profile": 1, "other": 1}
    assert run.report().route_counts() == {f"GET /data [{tool}]": count for tool, count in counts.items()}
    assert run.report("--route=[overview_page]").calls("ProfilePlugin.data_impl") == 2
    assert not [path for path in run.recording.glob("*.jsonl") if "s3cret" in path.read_text()]
