"""Version 1 left what it knew of TensorBoard to the loader. This says the same in the records of version 2."""

from collections.abc import Iterator

from tbprof.recording.records import Record

_DATA_SERVER = "TensorBoard's Rust data server"
_LOAD_IN_PYTHON = "Pass --load_fast=false to load in Python."


def implied_by(record: Record) -> Iterator[Record]:
    if record["type"] == "run" and record.get("expects_requests"):
        advice = "Open the dashboards while it runs, or pass --tour."
        yield {"type": "known_server", "name": "TensorBoard", "advice": advice}
        yield {"type": "user_code", "packages": ["tensorboard"]}
    elif record["type"] == "process":
        yield {"type": "activity", "tag": 0, "kind": "loading", "route": "", "role": "Reloader"}
    elif record["type"] == "mark" and record["name"] == "data_server":
        text = f"{_DATA_SERVER} loaded the logs, unprofiled. {_LOAD_IN_PYTHON}"
        yield {"type": "note", "topic": "data-server", "text": text}
        yield {"type": "peer", "package": "grpc", "name": _DATA_SERVER, "advice": _LOAD_IN_PYTHON}
