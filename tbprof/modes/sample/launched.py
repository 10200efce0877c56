"""Chooses what to sample in a launched server: each process whose agent asks.

py-spy's own --subprocesses would lose a process that execs, as Bazel's launchers do, or that leaves the tree.
"""

from concurrent.futures import Executor
from pathlib import Path

from tbprof.modes.sample.py_spy import Options
from tbprof.modes.sample.sampled_process import SampledProcess
from tbprof.recording import sampler_link
from tbprof.recording.sampler_link import SliceRequest


class Launched:
    is_over = False  # only tbprof knows

    def __init__(self, recording: Path, options: Options, converter: Executor) -> None:
        self._recording, self._options, self._converter = recording, options, converter
        self._by_journal: dict[str, SampledProcess] = {}
        self._unanswered: dict[SliceRequest, SampledProcess] = {}
        self.active: list[SampledProcess] = []

    @property
    def processes(self) -> list[SampledProcess]:
        return list(self._by_journal.values())

    def _take_up(self, request: SliceRequest, *, superseded: bool) -> SampledProcess:
        if request.journal not in self._by_journal:
            for before_exec in self.active:
                if before_exec.pid == request.pid:
                    before_exec.stop()
            journal = self._recording / f"{request.journal}.jsonl"
            self._by_journal[request.journal] = SampledProcess(request.pid, journal, self._options, self._converter)
        process = self._by_journal[request.journal]
        if request.tag == sampler_link.STOP:
            process.stop()
        elif not superseded:
            process.begin_slice(request.tag)
        if process not in self.active:
            self.active.append(process)
        return process

    def step(self) -> None:
        requests = [r for r in sampler_link.open_requests(str(self._recording)) if r not in self._unanswered]
        latest = {request.journal: request for request in requests}
        for request in requests:
            self._unanswered[request] = self._take_up(request, superseded=latest[request.journal] != request)
        for process in self.active:
            process.advance()
        for request, process in list(self._unanswered.items()):
            if not process.is_attaching:
                request.answer(process.refusal)
                del self._unanswered[request]
        self.active = [process for process in self.active if process.is_attaching or process.is_sampled]

    def close(self) -> None:
        sampler_link.close_down(str(self._recording))
