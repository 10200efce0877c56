"""Runs beside the server, in its process group. Says which signals reached it, and stops the server if tbprof dies.

tbprof blocks the signals before it starts this script, and the mask is inherited.
"""

import _signal as signal  # the script starts twice as fast without `signal`
import os
import sys


def main() -> None:
    server = 0
    for line in sys.stdin:
        question, number = line.split()
        if question == "guard":
            server = int(number)
            continue
        seen = int(number) in signal.sigpending()
        if seen:
            signal.sigwait([int(number)])
        os.write(1, b"y" if seen else b"n")
    if server:
        os.kill(server, signal.SIGTERM)


if __name__ == "__main__":
    try:  # noqa: SIM105
        main()
    except OSError:  # tbprof or the server is gone already
        pass
