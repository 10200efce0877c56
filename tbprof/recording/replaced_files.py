"""Keeps a file of the user's that has the name of one of the report's, such as a template called profile.html."""

import contextlib
import json
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path

from tbprof.errors import UserError
from tbprof.recording import store
from tbprof.terminal import say

_CHECKSUMS = "written.json"  # in the folder of recordings: the checksum of each file that tbprof last wrote
# Every report has this file, and it has begun so in every release.
_ALWAYS_WRITTEN, _ITS_START = "profile-routes.txt", b"Routes by total time"


def _checksums(out: Path, names: Sequence[str]) -> dict[str, int]:
    found = {}
    for name in names:
        with contextlib.suppress(OSError):
            if (out / name).is_file():
                found[name] = zlib.crc32((out / name).read_bytes())
    return found


def _last_written(out: Path, present: dict[str, int]) -> dict[str, int]:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads((out / store.FOLDER / _CHECKSUMS).read_bytes()))
    # The recordings were deleted, or the files are from a release that kept no checksums.
    has_a_report = _ALWAYS_WRITTEN in present and (out / _ALWAYS_WRITTEN).read_bytes().startswith(_ITS_START)
    return present if has_a_report else {}


def _rename(path: Path) -> None:
    endings = chain([".bak"], (f".{number}.bak" for number in count(2)))
    backup = next(free for ending in endings if not (free := path.with_name(path.name + ending)).exists())
    try:
        path.rename(backup)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
    say(f"renamed your {path} to {backup.name}, as the report needs that name. --out puts the report elsewhere.")


@contextlib.contextmanager
def keeping_users_files(out: Path, names: Sequence[str]) -> Iterator[None]:
    """Around the writing of `names` in `out`. First renames those that tbprof did not write, or that were edited."""
    present = _checksums(out, names)
    written = _last_written(out, present)
    for name, checksum in present.items():
        if written.get(name) != checksum:
            _rename(out / name)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            (out / store.FOLDER / _CHECKSUMS).write_text(json.dumps(_checksums(out, names)))
