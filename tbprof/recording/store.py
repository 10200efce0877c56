"""The folder of recordings inside an output folder."""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from pathlib import Path

from tbprof.errors import UserError
from tbprof.recording import handshake
from tbprof.recording.writer import RUN_FILE

FOLDER = ".tbprof"


def prepare(out: Path) -> Path:
    """Make sure that a run could be saved in `out`, and return the folder of its recordings."""
    store = out / FOLDER
    try:
        store.mkdir(parents=True, exist_ok=True)
        # Written every time, which also proves that the disk takes data.
        (store / ".gitignore").write_text("*\n")
        if not os.access(out, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        raise UserError(f"cannot write to {out}: {error.strerror}. Give another folder with --out.") from error
    return store


def create(out: Path, mode: str) -> Path:
    store = prepare(out)
    while True:
        # In UTC, so that names sort by age all year round.
        moment = datetime.now(timezone.utc).strftime("%Y%m%dT%H%M%S.%f")[:-3]
        folder = store / f"{moment}Z-{mode}"
        try:
            folder.mkdir()
            (folder / handshake.FOLDER).mkdir()
        except FileExistsError:
            continue
        except OSError as error:
            raise UserError(f"cannot write to {store}: {error.strerror}. Give another folder with --out.") from error
        return folder


def fill_folder(folder: Path, fill: Callable[[Path], None]) -> None:
    """Have `fill` make `folder`, which appears only when it is whole."""
    try:
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            made = Path(scratch) / folder.name
            fill(made)
            if not folder.exists():  # another run may have got there first
                made.rename(folder)
    except OSError as error:
        raise UserError(f"cannot write {folder}: {error.strerror}") from error


def recordings(out: Path) -> list[Path]:
    """Oldest first. `out` may also be the store itself."""
    store = out if out.name == FOLDER else out / FOLDER
    return sorted(path.parent for path in store.glob(f"*/{RUN_FILE}"))


def newest(out: Path) -> Path:
    found = recordings(out)
    if not found:
        raise UserError(f"no recording in {out / FOLDER}. Make one with `tbprof wall`, or name one, or give its --out.")
    return found[-1]


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        # Some network file systems have no locks, and a run is worth more than the lock.
        with contextlib.suppress(OSError):
            fcntl.flock(stack.enter_context(path.open("ab")), fcntl.LOCK_EX)
        yield


def marked_live(recording: Path) -> contextlib.AbstractContextManager[None]:
    """A lock rather than a file, so that a killed tbprof does not look alive."""
    return _locked(recording / RUN_FILE)


def is_live(recording: Path) -> bool:
    try:
        with (recording / RUN_FILE).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextlib.contextmanager
def files_in_place(recording: Path, *, to_move_them: bool = False) -> Iterator[None]:
    """Readers share this lock. tbprof takes it alone to archive or delete the files of a live run."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            folder = os.open(recording, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX if to_move_them else fcntl.LOCK_SH)
        yield


def sole_writer(out: Path) -> contextlib.AbstractContextManager[None]:
    """Keeps the report files of two runs that end together from mixing."""
    return _locked(out / FOLDER / "lock")
