"""Has gdb call the extension's `tbprof_enter` in another process, at a safe point."""

import contextlib
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator

from tbprof.attach.process import Python, Refusal, no_permission, status_of
from tbprof.attach.remote_exec import FIRST_VERSION
from tbprof.attach.safe_points import safe_thread

_ENTRY = b"tbprof_enter"
_DONE = "tbprof: done"
_PATIENCE_SECONDS = 10
_SETTINGS = (
    "set confirm off",
    "set pagination off",
    "set width 0",
    # Whatever gdb reads while it is attached makes the pause longer. Nor may it run the process's scripts, or download.
    "set auto-solib-add off",
    "set auto-load off",
    "set debuginfod enabled off",
    "set libthread-db-search-path /nonexistent",
    "set print thread-events off",
    "set language c",
    "set unwindonsignal on",
    "handle all nostop noprint pass",
    "handle SIGINT nostop noprint pass",
)


class _Gdb:
    def __init__(self, program: str) -> None:
        reading, writing = os.pipe()
        # A gdb that died in the middle of a call would crash the server. So Ctrl-C does not reach it, and it holds
        # both ends of its output, which spares it SIGPIPE if tbprof is killed. It detaches when its input ends.
        self._process = subprocess.Popen(
            [program, "--quiet", "--nx", "--readnever"],
            stdin=subprocess.PIPE,
            stdout=writing,
            stderr=writing,
            pass_fds=[reading],
            start_new_session=True,
            env={**os.environ, "LC_ALL": "C"},
        )
        os.close(writing)
        self._output = os.fdopen(reading, errors="replace")

    def run(self, *commands: str) -> str:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), "\n".join([*commands, f"echo \\n{_DONE}\\n", ""]).encode())
        return "".join(iter(lambda: "" if _DONE in (line := self._output.readline()) else line, ""))

    def close(self) -> None:
        self._process.communicate()
        self._output.close()


@contextlib.contextmanager
def _started(python: Python) -> Iterator[_Gdb]:
    if (program := shutil.which("gdb")) is None:
        raise Refusal(
            f"entering {'an idle ' * (python.version.minor >= FIRST_VERSION)}{python.version} needs gdb: install it "
            f"(`apt install gdb`), or look from outside with `tbprof sample --pid {python.pid}`."
        )
    with contextlib.closing(_Gdb(program)) as gdb:
        gdb.run(*_SETTINGS, f"file {python.folder}/exe")
        yield gdb


def _calls(library: str, code: str) -> list[str]:
    """The three texts go into one block of the process's memory, which is freed again."""
    texts = [os.fsencode(library), _ENTRY, code.encode()]
    block = b"\0".join(texts)
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % byte[0][0], block).decode()
    return [
        f"set $block = ((char *(*)(unsigned long)) malloc)({len(block) + 1})",
        f'set {{char[{len(block) + 1}]}} $block = "{escaped}"',
        "set $entry = (void *) 0",
        f"set $library = ((void *(*)(char *, int)) dlopen)($block, {os.RTLD_NOW})",
        "if $library",
        f"set $entry = ((void *(*)(void *, char *)) dlsym)($library, $block + {len(texts[0]) + 1})",
        "else",
        'printf "failed: %s\\n", ((char *(*)(void)) dlerror)()',
        "end",
        "if $entry",
        f'printf "entered: %d\\n", ((int (*)(char *)) $entry)($block + {len(block) - len(texts[2])})',
        "end",
        "call ((void (*)(void *)) free)($block)",
    ]


def _stop(gdb: _Gdb, python: Python) -> None:
    if (tracer := status_of(python.folder)["TracerPid"]) != "0":
        raise Refusal(f"process {tracer} is debugging process {python.pid} already: end that first.")
    if "Operation not permitted" in gdb.run(f"attach {python.pid}"):
        raise no_permission(python.pid)


def enter(python: Python, library: str, code: str) -> None:
    """Have the process load `library`, and run `code` on a new thread. Raises OSError if the process has ended."""
    if status_of(python.folder)["State"].startswith("T"):
        raise Refusal(f"process {python.pid} is stopped: let it go on with `kill -CONT {python.pid}`.")
    with _started(python) as gdb:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        _stop(gdb, python)
        while (thread := safe_thread(python)) is None:
            gdb.run("detach")
            if time.monotonic() > deadline:
                raise Refusal(
                    f"process {python.pid} stayed in compiled code, where entering is not safe: try again, or look "
                    f"from outside with `tbprof sample --pid {python.pid} --native`."
                )
            time.sleep(0.05)
            _stop(gdb, python)
        found = re.search(r"Thread (\d+) has target id", gdb.run(rf"thread find \(LWP\|process\) {thread}$"))
        calls = [f"thread {found[1]}", r"sharedlibrary /lib\(c\|dl\)[.-]", *_calls(library, code)] if found else []
        output = gdb.run(*calls, "detach")
    if "entered: 0\n" not in output:
        reason = re.search(r"(?:failed|entered): (.*)|\(gdb\) ([A-Z].*)", output)
        raise Refusal(
            f"gdb could not load tbprof into process {python.pid} ({reason[1] or reason[2] if reason else 'no answer'})"
            f": look from outside with `tbprof sample --pid {python.pid}`."
        )
