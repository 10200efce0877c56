"""Made-up long runs, written by the real writer and kept by the real archivist, on a scripted clock."""

import random
from datetime import datetime

from support import Run

from tbprof.model import ClockReading
from tbprof.recording import store
from tbprof.recording.archive import DEFAULT_KEEP, Archivist, spool_size
from tbprof.recording.clock_watch import ClockWatch
from tbprof.recording.step_writer import StepWriter
from tbprof.recording.writer import FORMAT_VERSION, RUN_FILE, Writer

SECOND, MILLISECOND = 10**9, 10**6
LAUNCH = 1000 * SECOND
ROUTES = ("cart", "search", "login")
_COLUMNS = ("calls", "entries", "wall", "waited", "awaiting", "overlap")
_FIRST_TAG = 3


class Worker:
    """Serves `GET /NAME` with the function `NAME`, called by `serve`, which runs one statement."""

    def __init__(self, run, pid):
        self._run, self.pid, self._served = run, pid, set()
        self._hung_node = None
        self.file = file = StepWriter(str(run.recording / f"{pid}-{run.now}.jsonl"), run.now, spool_size(run.keep))
        process = {"pid": pid, "parent": 1, "forked": False, "argv": ["shop"], "stdlib": "/usr/lib/python3.13"}
        file.add("process", version=FORMAT_VERSION, time=run.now, **process)
        file.add("mark", name="ready", time=run.now)
        file.add("functions", rows=[(name, "/srv/shop.py", line, 0) for line, name in enumerate(("serve", *ROUTES), 1)])
        nodes = [(-1, 0, 0, "main")]
        for number, name in enumerate(ROUTES):
            file.add("activity", tag=_FIRST_TAG + number, kind="requests", route=f"GET /{name}", unit="http")
            nodes.append((0, number + 1, _FIRST_TAG + number, "main"))
        file.add("stacks", columns=_COLUMNS, nodes=nodes, costs=[], running=[], time=run.now)

    def serve(self, name, latencies, seconds):
        """In the step that is under way, and lasts that long."""
        number, route, now = ROUTES.index(name), f"GET /{name}", self._run.now
        if name not in self._served:
            self._served.add(name)
            self.file.add("served", tag=_FIRST_TAG + number, route=route, time=now + 1)
        rows = [
            (self.pid, "main", route, now + n, time, 200, 10, 0, time, 0, 0, 0, 0) for n, time in enumerate(latencies)
        ]
        self.file.add("requests", columns=("work", "wait", "cost", "gil", "gc"), rows=rows)
        count = len(latencies)
        costs = [(number + 1, count, count, sum(latencies), 0, 0, 0)]
        self.file.add("stacks", columns=_COLUMNS, nodes=[], costs=costs, running=[], time=now + seconds * SECOND)
        self.file.add("queries", rows=[(route, "select ?", "/srv/shop.py", name, 9, count, count, 1, count, 1, 0)])

    def hang(self, name, since, units=1):
        """Say that requests have been inside `login` since that second of the run, all through this step."""
        number, end = ROUTES.index(name), self._run.now + 2 * SECOND
        if self._hung_node is None:
            self._hung_node = len(ROUTES) + 1
            frames = [("/srv/shop.py", name, number + 2, 20), ("/srv/shop.py", "login", 4, 41)]
            self.file.add("holder_stack", rows=[*frames, ("/usr/lib/python3.13/socket.py", "SocketIO.readinto", 7, 9)])
            self.file.add("nodes", nodes=[(number + 1, 3, _FIRST_TAG + number, "main")], sites=[])
        costs = [(self._hung_node, 0, 0, *[2 * SECOND * units] * 2, 0, 0)]
        self.file.add("stacks", columns=_COLUMNS, nodes=[], costs=costs, running=[], time=end)
        self.file.add("hanging", time=end, rows=[(f"GET /{name}", "main", units, LAUNCH + since * SECOND, 0)])

    def end(self):
        self._run.workers.remove(self)
        self.file.add("end", how="exit", time=self._run.now, cpu=1, memory=1)
        self.file.flush()


class LongRun:
    def __init__(self, folder, began="2026-01-05T14:00:00+01:00", zone="CET", keep=DEFAULT_KEEP, **facts):
        self.folder, self.now, self.keep = folder, LAUNCH, keep
        self.recording = store.create(folder, "both")
        self.log = Writer(str(self.recording / RUN_FILE))
        started = datetime.fromisoformat(began).timestamp()
        facts |= {"mode": "both", "clocks": ["wall", "cpu"], "target": "shop", "cwd": "/srv", "children": True}
        self.log.add(
            "run", version=FORMAT_VERSION, masked=True, started=started, time=LAUNCH, sample_interval=0, **facts
        )
        self._clock = ClockWatch(self.log)
        self.set_clock(began, zone)
        self.workers = [Worker(self, 100)]
        self.archivist = Archivist(self.recording, keep, lambda pid: any(w.pid == pid for w in self.workers))
        self.latencies = {name: [] for name in ROUTES}
        self._random = random.Random(1)

    def set_clock(self, time, zone):
        time = datetime.fromisoformat(time)
        offset = int(time.utcoffset().total_seconds())
        self._clock.note(ClockReading(self.now, round(time.timestamp()) * SECOND, offset, zone))

    def end_step(self, seconds=2):
        self.now += seconds * SECOND
        for worker in self.workers:
            worker.file.end_step(self.now)
            worker.file.flush()

    def serve(self, name, seconds, *, each_step=1, milliseconds=10, step=2):
        """Every worker serves that many in each step, which take up to a tenth longer than `milliseconds`."""
        for _ in range(seconds // step):
            for worker in self.workers:
                times = [round(milliseconds * MILLISECOND * self._random.uniform(1, 1.1)) for _ in range(each_step)]
                worker.serve(name, times, step)
                self.latencies[name] += times
            self.end_step(step)

    def size(self):
        return sum(path.stat().st_size for path in self.recording.iterdir() if path.is_file())

    def end(self):
        for worker in list(self.workers):
            worker.end()
        self.log.add("ended", time=self.now, status=0, stopped=True)
        self.log.flush()
        return Run(self.folder, 0, "", "")
