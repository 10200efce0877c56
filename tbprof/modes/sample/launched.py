"""Chooses what to sample in a launched server: each process whose agent asks.

py-spy's own --subprocesses would lose a process that execs, as Bazel's launchers do, or that leaves the tree.
"""

from concurrent.futures import Executor
from pathlib import Path

from tbprof.modes.sample.py_spy import Options
from tbprof.modes.sample.sampled_process import Subject
from tbprof.recording import sampler_link
from tbprof.recording.sampler_link import Request


class Launched:
    is_over = False  # only tbprof knows

    def __init__(self, recording: Path, options: Options, converter: Executor) -> None:
        self._recording, self._options, self._converter = recording, options, converter
        self._by_journal: dict[str, Subject] = {}
        self._unanswered: dict[Request, Subject] = {}
        self.active: list[Subject] = []

    @property
    def subjects(self) -> list[Subject]:
        return list(self._by_journal.values())

    def _take_up(self, request: Request, *, superseded: bool) -> Subject:
        if request.journal not in self._by_journal:
            for before_exec in self.active:
                if before_exec.pid == request.pid:
                    before_exec.stop()
            journal = self._recording / f"{request.journal}.jsonl"
            self._by_journal[request.journal] = Subject(request.pid, journal, self._options, self._converter)
        subject = self._by_journal[request.journal]
        if request.tag == sampler_link.STOP:
            subject.stop()
        elif not superseded:
            subject.begin_slice(request.tag)
        if subject not in self.active:
            self.active.append(subject)
        return subject

    def step(self) -> None:
        requests = [r for r in sampler_link.open_requests(str(self._recording)) if r not in self._unanswered]
        latest = {request.journal: request for request in requests}
        for request in requests:
            self._unanswered[request] = self._take_up(request, superseded=latest[request.journal] != request)
        for subject in self.active:
            subject.advance()
        for request, subject in list(self._unanswered.items()):
            if not subject.is_attaching:
                request.answer(subject.refusal)
                del self._unanswered[request]
        self.active = [subject for subject in self.active if subject.is_attaching or subject.is_sampled]

    def close(self) -> None:
        sampler_link.close_down(str(self._recording))
