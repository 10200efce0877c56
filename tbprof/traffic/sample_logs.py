"""Logs like those of TensorFlow's MNIST tutorial, the same on every machine."""

import math
import random
import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tbprof.errors import UserError

RUNS = ("lr_1e-3/train", "lr_1e-3/test", "lr_1e-4/train", "lr_1e-4/test")
LAYERS = ("layer1", "layer2")
_START_TIME = 1_700_000_000
_HISTOGRAMS_PER_TAG = 10
_IMAGES_PER_TAG = 2
_BUCKETS = 30
_SIDE = 28

# Digits drawn as on a seven-segment display. A segment is a box: left, top, right, bottom.
_SEGMENTS = {
    "a": (8, 4, 20, 7),
    "b": (17, 4, 20, 15),
    "c": (17, 13, 20, 24),
    "d": (8, 21, 20, 24),
    "e": (8, 13, 11, 24),
    "f": (8, 4, 11, 15),
    "g": (8, 12, 20, 15),
}
_DIGITS = ("abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg")


def write_sample_logs(logdir: Path, *, steps: int = 1000) -> None:
    """Write four runs of `steps` steps, each with four scalars, two histograms and an image."""
    for run in RUNS:
        noise = random.Random(run)
        events = ({"step": step, "summary": {"value": list(_values(run, step, steps, noise))}} for step in range(steps))
        write_events(logdir / run, "sample", events)


def write_events(folder: Path, suffix: str, events: Iterable[dict[str, Any]]) -> None:
    """Write an event file, from the fields of each Event but its time."""
    try:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter
    except ImportError as error:
        raise UserError(f"the sample logs need TensorBoard ({error}). Install it: pip install tensorboard") from error

    try:
        folder.mkdir(parents=True, exist_ok=True)
        # EventFileWriter would put the time and the host in the file and its name.
        with (folder / f"events.out.tfevents.{_START_TIME}.{suffix}").open("wb") as file:
            writer = RecordWriter(file)
            writer.write(Event(wall_time=_START_TIME, file_version="brain.Event:2").SerializeToString())
            for fields in events:
                writer.write(Event(wall_time=_START_TIME + fields.get("step", 0) / 4, **fields).SerializeToString())
    except OSError as error:
        raise UserError(f"cannot write the sample logs in {folder}: {error.strerror}") from error


def _values(run: str, step: int, steps: int, noise: random.Random) -> Iterator[dict[str, Any]]:
    """One step's summaries, in the `simple_value`, `histo` and `image` forms that TensorFlow 1 and PyTorch write."""
    untrained = math.exp(-(8 if run.startswith("lr_1e-3") else 3) * step / steps)
    jitter = noise.uniform(-0.01, 0.01)
    yield {"tag": "accuracy", "simple_value": 0.97 - 0.86 * untrained + jitter}
    yield {"tag": "cross_entropy", "simple_value": 0.08 + 2.2 * untrained - 3 * jitter}
    for depth, layer in enumerate(LAYERS, 1):
        deviation = 0.1 + 0.05 * depth * (1 - untrained)
        yield {"tag": f"{layer}/weights/stddev", "simple_value": deviation}
        if step % math.ceil(steps / _HISTOGRAMS_PER_TAG) == 0:
            yield {"tag": f"{layer}/weights", "histo": _bell_curve(deviation)}
    if step % math.ceil(steps / _IMAGES_PER_TAG) == 0:
        png = _digit_png(noise.randrange(10))
        yield {"tag": "input", "image": {"height": _SIDE, "width": _SIDE, "colorspace": 1, "encoded_image_string": png}}


def _bell_curve(deviation: float) -> dict[str, Any]:
    edges = [6 * (bucket + 1) / _BUCKETS - 3 for bucket in range(_BUCKETS)]
    counts = [round(1000 * math.exp(-((edge - 3 / _BUCKETS) ** 2) / 2)) for edge in edges]
    return {
        "min": -3 * deviation,
        "max": 3 * deviation,
        "num": sum(counts),
        "sum_squares": sum(counts) * deviation**2,
        "bucket_limit": [edge * deviation for edge in edges],
        "bucket": counts,
    }


def _digit_png(digit: int) -> bytes:
    rows = [bytearray(_SIDE) for _ in range(_SIDE)]
    for segment in _DIGITS[digit]:
        left, top, right, bottom = _SEGMENTS[segment]
        for row in rows[top:bottom]:
            row[left:right] = b"\xff" * (right - left)

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    grayscale_header = struct.pack(">IIBBBBB", _SIDE, _SIDE, 8, 0, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", grayscale_header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
