"""One process under py-spy, sampled in slices so that a recording can be read while it grows."""

import itertools
from concurrent.futures import Executor
from pathlib import Path

from tbprof.model import NANOSECONDS
from tbprof.modes.sample.py_spy import Options, Slice
from tbprof.modes.sample.samples_file import SamplesFile
from tbprof.supervise.process_tree import ProcessTree

SLICE_SECONDS = 10
_SCRATCH_FOLDER = "sampler"
_serials = itertools.count()


class SampledProcess:
    def __init__(self, pid: int, journal: Path, stdlib: str, options: Options, converter: Executor) -> None:
        """`converter` has one thread, the only one that touches the file of samples."""
        self.pid, self.journal = pid, journal
        self.file = SamplesFile(journal, pid, stdlib, NANOSECONDS // options.rate, options.spool_size)
        self.refusal: str | None = None
        self.was_attached = False
        self._options, self._converter = options, converter
        self._current: Slice | None = None
        self._next: Slice | None = None

    @property
    def is_attaching(self) -> bool:
        return self._next is not None

    @property
    def is_sampled(self) -> bool:
        return self._current is not None

    def begin_slice(self) -> None:
        """The slice before it goes on until this one has attached, so there is no gap."""
        self._retire(self._next)
        self._next = self.refusal = None
        scratch = self.journal.parent / _SCRATCH_FOLDER / f"slice-{next(_serials)}"
        try:
            scratch.parent.mkdir(exist_ok=True)
            self._next = Slice(self._options, self.pid, scratch, 6 * SLICE_SECONDS)
        except OSError as error:
            self._refused(f"cannot start py-spy: {error.strerror}: {error.filename}.")

    def advance(self) -> None:
        if self._next is not None:
            exited = self._next.has_exited
            if self._next.has_attached():
                self._retire(self._current)
                self._current, self._next, self.was_attached = self._next, None, True
            elif exited:
                self._refused(self._next.refusal())
        elif self._current is not None:
            if self._current.has_exited:
                self.stop()
            elif self._current.age > SLICE_SECONDS:
                self.begin_slice()

    def stop(self) -> None:
        self._retire(self._current)
        self._retire(self._next)
        self._current = self._next = None

    def _refused(self, reason: str) -> None:
        self.refusal = reason
        self.stop()
        self._converter.submit(self._tell_of_refusal, reason)

    def _tell_of_refusal(self, reason: str) -> None:
        # py-spy also fails on a process that has just ended, which is no news.
        if self.pid in ProcessTree(self.pid, takes_orphans=False).look() and self.journal.exists():
            self.file.note(reason)

    def _retire(self, ending: Slice | None) -> None:
        if ending is not None:
            ending.stop()
            self._converter.submit(self._save, ending)

    def _save(self, ended: Slice) -> None:
        try:
            attached = ended.has_attached()
            batch = ended.collect()
            if attached and batch is not None:
                self.file.add(batch)
            elif attached:
                self.file.note(
                    f"py-spy ended without saving, so the samples of process {self.pid} are incomplete from there on."
                )
        except Exception as error:  # in an executor, it would otherwise pass unseen
            self.file.note(f"Some samples of process {self.pid} are missing, as tbprof failed: {type(error).__name__}")
