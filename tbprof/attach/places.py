"""Where an attached process finds tbprof's code, and where it writes.

A process of our own user writes straight into the recording. One of another user, or in a container, may reach neither
that nor tbprof. It gets a copy of the code, and a folder that only it and root can open, both in its /tmp.
"""

import contextlib
import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tbprof.attach.process import Python, Refusal
from tbprof.recording import handshake

PACKAGE = Path(__file__).parent.parent
_TMP = Path("/tmp")
_READABLE = 0o755


class Place(NamedTuple):
    ours: Path  # the path by which tbprof reaches it
    theirs: Path


OWN_TMP = Place(_TMP, _TMP)


def _copy_code(into: Path) -> None:
    shutil.copytree(PACKAGE, into / PACKAGE.name, ignore=shutil.ignore_patterns("c", "html"))
    for path in (into, *into.rglob("*")):
        path.chmod(_READABLE)


def _fingerprint() -> str:
    files = sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".so"))
    return hashlib.sha256(repr([(str(path), path.stat().st_mtime_ns) for path in files]).encode()).hexdigest()[:12]


@contextlib.contextmanager
def temporary_folder_of(python: Python) -> Iterator[Place]:
    """It is held open, so it can be reached after the process has ended."""
    try:
        descriptor = os.open(python.folder / "root" / _TMP.name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError as error:
        raise Refusal(f"process {python.pid} has no {_TMP} for tbprof to use: run tbprof as its user.") from error
    try:
        yield Place(Path(f"/proc/self/fd/{descriptor}"), _TMP)
    finally:
        os.close(descriptor)


def shared_code(tmp: Place) -> Path:
    """A copy of the package, as the process sees it. It stays, as the agent reads more of it at the next attach."""
    name = f"tbprof-code-{os.geteuid()}-{_fingerprint()}"
    if not os.path.lexists(tmp.ours / name):
        with tempfile.TemporaryDirectory(dir=tmp.ours) as scratch:
            _copy_code(Path(scratch, name))
            with contextlib.suppress(OSError):  # another tbprof may have got there first
                Path(scratch, name).rename(tmp.ours / name)
    found = (tmp.ours / name).lstat()
    if found.st_uid != os.geteuid() or not stat.S_ISDIR(found.st_mode):
        raise Refusal(f"{tmp.theirs / name} is not tbprof's own copy of its code: remove it.")
    return tmp.theirs / name / PACKAGE.name


class Outbox:
    """The folder that some processes write to. Their agents record for as long as this holds its lock."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self._lock = open(handshake.attachment_file(str(place.ours)), "x")  # noqa: SIM115
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    def release(self) -> None:
        self._lock.close()

    def collect(self, recording: Path) -> None:
        """Bring what was written into the recording."""


class ForeignOutbox(Outbox):
    """Its owner could put links in it, so once it is theirs tbprof writes nothing there, and reads only their files."""

    def __init__(self, tmp: Place, uid: int) -> None:
        self._uid, self._parent = uid, Path(tempfile.mkdtemp(prefix="tbprof-", dir=tmp.ours))
        folder = self._parent / "recording"
        folder.mkdir(0o700)
        (folder / handshake.FOLDER).mkdir()
        super().__init__(Place(folder, tmp.theirs / self._parent.name / folder.name))
        for path in (Path(self._lock.name), folder / handshake.FOLDER, folder):
            os.chown(path, uid, -1)
        self._parent.chmod(0o711)

    def size(self) -> int:
        return sum(path.lstat().st_size for path in self.place.ours.iterdir())

    def collect(self, recording: Path) -> None:
        for path in self.place.ours.glob("[0-9]*.jsonl"):
            with contextlib.suppress(FileExistsError), open(path, "rb", opener=_open_itself) as source:
                found = os.fstat(source.fileno())
                if stat.S_ISREG(found.st_mode) and found.st_uid == self._uid:
                    with (recording / path.name).open("xb") as copy:
                        shutil.copyfileobj(source, copy)
        for code in handshake.write_errors(str(self.place.ours)):
            handshake.report_write_error(str(recording), 0, code)
        shutil.rmtree(self._parent, ignore_errors=True)


def _open_itself(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
