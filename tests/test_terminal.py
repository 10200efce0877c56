"""In a real terminal, and in real shells."""

import os
import subprocess

import pexpect
import pyte
import pytest
from support import BIN, CASES, PYTHON, ROOT, need, write_program


class Terminal:
    def __init__(self, command, cwd, **env):
        inherited = {name: value for name, value in os.environ.items() if name not in ("PAGER", "LESS", "NO_COLOR")}
        inherited |= {"TERM": "xterm", "LESSHISTFILE": "-", **env}
        self.child = pexpect.spawn(command[0], command[1:], cwd=cwd, env=inherited, dimensions=(100, 100), timeout=90)
        self.screen = pyte.Screen(100, 100)
        self._stream = pyte.ByteStream(self.screen)
        self.raw = b""

    def wait_for(self, text):
        while not any(text in line for line in self.screen.display):
            data = self.child.read_nonblocking(65536, timeout=90)
            self.raw += data
            self._stream.feed(data)

    def finish(self):
        self.raw += self.child.read()
        self.child.close()
        return self.child.exitstatus


@pytest.mark.heavy
def test_ctrl_c_on_tensorboard_ends_in_less_with_long_lines_chopped(tmp_path, logdir):
    need("less")
    terminal = Terminal([f"{BIN}/tbprof", "wall", f"--logdir={logdir}", "--port=0"], tmp_path, LESS="-i")
    terminal.wait_for("Press CTRL+C to quit")
    terminal.child.sendintr()
    terminal.wait_for("... [see profile-tottime.txt]")
    lines = [line.rstrip() for line in terminal.screen.display]
    top = next(index for index, line in enumerate(lines) if line.startswith("By tottime ("))
    assert lines[top + 22] == "... [see profile-tottime.txt]"
    assert any(line.endswith(">") and len(line) == 100 for line in lines[top : top + 22])
    assert terminal.screen.buffer[top][0].bold
    assert terminal.child.isalive()
    terminal.child.send("q")
    assert terminal.finish() == 0


@pytest.mark.parametrize(
    "options, env, prefix",
    [
        (["--no-pager"], {}, ""),
        ([], {"PAGER": "sed 's/^/paged:/'"}, "paged:"),
        ([], {"PAGER": ""}, ""),
        ([], {"PATH": "/nowhere"}, ""),
        ([], {"PAGER": "less -E -X", "NO_COLOR": "1"}, ""),
    ],
    ids=["no-pager", "PAGER", "empty PAGER", "without less", "NO_COLOR"],
)
def test_other_ways_to_show_the_summary(options, env, prefix, tmp_path):
    command = [f"{BIN}/tbprof", "wall", "--top=1", *options, "--", PYTHON, str(CASES / "recursion.py")]
    terminal = Terminal(command, tmp_path, **env)
    assert terminal.finish() == 0
    assert f"\n{prefix}... [see profile-ncalls.txt]".encode() in terminal.raw
    assert b"\x1b[1m" not in terminal.raw


def test_the_program_keeps_the_terminal_and_job_control(tmp_path):
    write_program(tmp_path, "import sys\nprint('tty', sys.stdin.isatty())\nprint('hello,', input())")
    terminal = Terminal(["bash", "--norc"], tmp_path, PS1="ready$ ", HISTFILE="")
    terminal.child.sendline("tbprof wall --no-pager --top=1 -- python app.py")
    terminal.wait_for("tty True")
    terminal.child.sendcontrol("z")
    terminal.wait_for("Stopped")
    terminal.child.sendline("fg; exit")
    terminal.child.sendline("reader")
    terminal.wait_for("hello, reader")
    assert terminal.finish() == 0


@pytest.mark.parametrize("shell", ["bash", "zsh"])
@pytest.mark.parametrize(
    "source", [f"source '{ROOT}/shell/tbprof.bash'", "source <(tbprof shell)"], ids=["file", "shell"]
)
def test_shell_functions_pass_arguments_and_status_through(shell, source, tmp_path):
    need(shell)
    write_program(tmp_path, "import sys; print(sys.argv[1:]); sys.exit(7)")
    script = f"""set -u; {source}
        tb-profile-wall-time -- python app.py 'a b' '' '$x*'; echo "status $?"
        tb-profile-cpu-time -- python app.py; echo "status $?"
    """
    env = {**os.environ, "HOME": str(tmp_path)}
    done = subprocess.run([shell, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout.startswith("['a b', '', '$x*']\ntbprof wall:")
    assert done.stdout.splitlines().count("status 7") == 2 and "tbprof cpu:" in done.stdout
    assert all(line.startswith("tbprof: ") for line in done.stderr.splitlines())


@pytest.mark.parametrize("shell", [["bash", "--norc"], ["zsh", "-f"]], ids=["bash", "zsh"])
def test_tab_completion(shell, tmp_path):
    need(shell[0])
    (tmp_path / "my-logs").mkdir()
    terminal = Terminal(shell, tmp_path, HOME=str(tmp_path))
    terminal.child.sendline("source <(tbprof shell); echo set-$((1 + 1))")
    terminal.wait_for("set-2")
    for typed, completed in [
        ("tb-profile-cpu-time --durat", "tb-profile-cpu-time --duration"),
        ("tbprof repo", "tbprof report"),
        ("tbprof report --sort nc", "--sort ncalls"),
        ("tb-profile-wall-time --logdir=my-", "--logdir=my-logs"),
    ]:
        terminal.child.send(f"\x15{typed}\t")
        terminal.wait_for(completed)
    terminal.child.close(force=True)


def test_windows_gets_one_clear_refusal():
    pretend = "from tbprof.cli.main import main; import os; os.name = 'nt'; main()"
    # Windows lacks these, so the refusal must come before they are imported.
    source = f"import sys; sys.modules.update(fcntl=None, resource=None, termios=None); {pretend}"
    done = subprocess.run([PYTHON, "-c", source, "wall"], capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "Windows is not supported" in done.stderr
