"""`tbprof memory` follows a program into its children, and through each way of ending."""

import pytest
from support import PYTHON, profile_program, refusal, write_program
from test_memory import MB, about, kept

from tbprof.agent.engines.memory.shortage import Limit, Shortage, limits


@pytest.mark.every_python
def test_forks_spawns_threads_and_greenlets_add_up_and_nothing_is_printed(tmp_path):
    source = """
        import _thread, os, subprocess, sys, threading
        held = []
        def keep(size):
            held.append(bytes(size))
        if sys.argv[1:]:
            sys.exit(keep(4_000_000))
        print([name for name in sys.modules if name.startswith(("memray", "rich", "typing_extensions"))], flush=True)
        keep(8_000_000)
        if not os.fork():
            keep(16_000_000)
            os._exit(0)
        os.wait()
        subprocess.run([sys.executable, "app.py", "spawned"], preexec_fn=os.getpid)
        done = threading.Event()
        def bare():
            keep(32_000_000)
            done.set()
        _thread.start_new_thread(bare, ())
        done.wait()
        import gevent
        def green():
            for _ in range(32):
                gevent.sleep(0)
                keep(1_000_000)
        gevent.joinall([gevent.spawn(green), gevent.spawn(green)])
    """
    run = profile_program("memory", tmp_path, source)
    assert run.stdout.startswith("[]\ntbprof memory")
    assert [line for line in run.stderr.splitlines() if not line.startswith("tbprof: ")] == []
    report = run.report()
    assert kept(report, "keep") == about(124 * MB)
    assert kept(run.report("--thread=bare"), "keep") == about(32 * MB)
    assert report.function("green")["cumulative_retained_bytes"] == about(64 * MB)
    callers = run.report("--callers=keep", "--thread=main").function("keep")["callers"]
    assert {row["name"] for row in callers} == {"<module>", "green"}
    assert not report["warnings"]


@pytest.mark.every_python
def test_the_main_thread_leaves_start_up_when_another_begins_to_serve(tmp_path):
    source = """
        import threading, urllib.request
        from wsgiref.simple_server import demo_app, make_server
        def load():
            return bytes(10_000_000)
        def refresh():
            return bytes(20_000_000)
        def serve(servers, listening):
            servers.append(make_server("127.0.0.1", 0, demo_app))
            listening.set()
            servers[0].serve_forever()
        before, servers, listening = load(), [], threading.Event()
        threading.Thread(target=serve, args=[servers, listening], daemon=True).start()
        listening.wait()
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{servers[0].server_port}")
        after = refresh()
    """
    findings = profile_program("memory", tmp_path, source).report()["findings"]
    assert [(f["function"], f["activity"]) for f in findings] == [("refresh", "background"), ("load", "init")]


SERVING = """
    import os, signal, sys, time
    def keep():
        return bytes(20_000_000)
    def main():
        state = keep()
        {}
    main()
"""


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("ending", "exit_code"),
    [
        ("globals()['state'] = state", 0),
        ("os._exit(3)", 3),
        ("os.execv(sys.executable, [sys.executable, '-c', ''])", 0),
        ("signal.raise_signal(signal.SIGTERM)", 143),
        # The handler unwinds `main`, which frees its variables before any exit handler runs.
        ("signal.signal(signal.SIGTERM, lambda *_: sys.exit(4)); signal.raise_signal(signal.SIGTERM)", 4),
    ],
)
def test_every_ending_keeps_what_was_held_at_the_stop(tmp_path, ending, exit_code):
    run = profile_program("memory", tmp_path, SERVING.format(ending), check=False)
    assert (run.returncode, kept(run.report(), "keep")) == (exit_code, about(20 * MB))


@pytest.mark.every_python
def test_ctrl_c_is_as_the_program_knows_it(tmp_path):
    source = """
        import signal, traceback
        def keep():
            return bytes(20_000_000)
        def main():
            state = keep()
            assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt as error:
                print([frame.name for frame in traceback.extract_tb(error.__traceback__)])
        main()
    """
    run = profile_program("memory", tmp_path, source)
    assert run.stdout.startswith("['main']\n")
    assert kept(run.report(), "keep") == about(20 * MB)


def test_an_interrupt_in_another_group_is_no_stop(tmp_path):
    source = """
        import os, signal
        os.setsid()
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.raise_signal(signal.SIGINT)
        def keep():
            return bytes(20_000_000)
        state = keep()
    """
    assert kept(profile_program("memory", tmp_path, source).report(), "keep") == about(20 * MB)


def test_sigkill_says_what_it_lost(tmp_path):
    write_program(tmp_path, SERVING.format("signal.raise_signal(signal.SIGKILL)"))
    assert "all that it held is missing" in refusal("memory", "--", PYTHON, "app.py", cwd=tmp_path)


def write_files(root, files):
    for name, text in files.items():
        write_program(root, text, name)
    return str(root)


MACHINE = {"proc/meminfo": "MemTotal:  8000000 kB\nMemAvailable:  6000000 kB\nSwapFree:  1000 kB\n"}


def test_the_limits_are_those_of_the_machine_and_of_each_enclosing_cgroup(tmp_path):
    files = {
        **MACHINE,
        "proc/self/cgroup": "4:cpu,memory:/unseen\n0::/pod/box\n",
        "sys/fs/cgroup/pod/box/memory.max": "max\n",
        "sys/fs/cgroup/pod/box/memory.current": "700\n",
        "sys/fs/cgroup/pod/memory.max": "1000\n",
        "sys/fs/cgroup/pod/memory.current": "900\n",
        "sys/fs/cgroup/pod/memory.swap.max": "0\n",
        "sys/fs/cgroup/pod/memory.stat": "anon 850\nactive_file 20\ninactive_file 30\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "500\n",
        "sys/fs/cgroup/memory/memory.usage_in_bytes": "400\n",
        "sys/fs/cgroup/memory/memory.stat": "inactive_file 1\ntotal_inactive_file 7\n",
    }
    machine, swap = Limit(8_192_000_000, 6_144_000_000 + 1_024_000), 1_024_000
    assert list(limits(write_files(tmp_path, files))) == [machine, Limit(1000, 150), Limit(500, 107 + swap)]
    assert list(limits(str(tmp_path / "no proc"))) == []


def test_only_a_growing_process_near_a_limit_is_short_of_memory(tmp_path):
    shortage = Shortage(0, write_files(tmp_path, MACHINE))
    assert not shortage.is_near(4000 * MB)
    write_files(tmp_path, {"proc/meminfo": "MemTotal:  8000000 kB\nMemAvailable:  300000 kB\n"})
    assert not shortage.is_near(4000 * MB)
    assert shortage.is_near(4010 * MB)


def test_a_process_saves_before_the_lack_of_memory_kills_it(tmp_path):
    write_files(tmp_path, {"proc/meminfo": "MemTotal:  8000000 kB\nMemAvailable:  1000 kB\n"})
    source = """
        import glob, signal, sys, time
        def keep():
            return b"x" * 20_000_000
        state = keep()
        sys._tbprof.running_session().engine.shortage.root = "."
        while not any(b'"held"' in open(path, "rb").read() for path in glob.glob(".tbprof/*/[0-9]*.jsonl")):
            more = [globals().get("more"), b"x" * 200_000]
            time.sleep(0.05)
        signal.raise_signal(signal.SIGKILL)
    """
    report = profile_program("memory", tmp_path, source, check=False).report()
    assert kept(report, "keep") == about(20 * MB)
    assert report.warns("Memory had nearly run out") and not report.warns("all that it held is missing")


def test_a_daemon_closes_every_descriptor_and_keeps_its_files(tmp_path):
    source = """
        import contextlib, os, time
        os.closerange(3, 64)
        for descriptor in range(3, 64):
            with contextlib.suppress(OSError):
                os.close(descriptor)
        files = [open(f"{number}.txt", "w+") for number in range(6)]
        for file in files:
            print("mine", file=file, flush=True)
        def keep():
            return bytes(20_000_000)
        state = keep()
    """
    assert kept(profile_program("memory", tmp_path, source).report(), "keep") == about(20 * MB)
    assert [(tmp_path / f"{number}.txt").read_text() for number in range(6)] == ["mine\n"] * 6
