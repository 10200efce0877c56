"""Runs the user's own command against a server that is ready."""

import contextlib
import os
import signal
import subprocess
import threading
from typing import IO

from tbprof.errors import UserError
from tbprof.supervise import process_tree
from tbprof.traffic.address import Address

_POLL_SECONDS = 0.001  # short, because `compare` times the command
_GRACE_SECONDS = 3.0


def _end(driver: subprocess.Popen[bytes]) -> None:
    """Stop the command and all that it started, such as a browser, which may have left its process group."""
    running = driver.poll() is None
    started = process_tree.ProcessTree(driver.pid) if running else None
    for number in (signal.SIGTERM, signal.SIGKILL):
        process_tree.send(started.look() if started else (), number)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(driver.pid, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            driver.wait(_GRACE_SECONDS)


def drive(command: str, address: Address, stop: threading.Event, output: IO[bytes] | None = None) -> None:
    """Run `command` in a shell, unprofiled, until it ends or `stop` is set. Its failure is a UserError.

    TBPROF_URL has no slash at its end, so that "$TBPROF_URL/path" is right.
    """
    driver = process_tree.start_child(
        ["/bin/sh", "-c", command],
        env={**os.environ, "TBPROF_URL": address.url.rstrip("/")},
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        # A session of its own lets us tell the processes that it leaves behind from the server's.
        start_new_session=True,
    )
    try:
        while (status := driver.poll()) is None and not stop.wait(_POLL_SECONDS):
            pass
    finally:
        _end(driver)
        process_tree.forget_child(driver)
    if status:
        ending = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
        raise UserError(f"the --drive command {ending}.")
