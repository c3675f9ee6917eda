"""A script that runs a user's command, and on SIGTERM ends it with all that it started.

The kernel tells only one process that its parent has died, and ``ros2 run`` passes no signal on.
"""

import contextlib
import os
import signal
import subprocess
import sys

PATIENCE_S = 1.5


def main(command: list[str]) -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        child = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
        )
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}.", file=sys.stderr)
        return 126
    assert child.stdout is not None
    with contextlib.suppress(KeyboardInterrupt, OSError):
        while output := os.read(child.stdout.fileno(), 65536):
            os.write(2, output)
        child.wait()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # What it prints from here on is dropped: many nodes answer Ctrl-C with a traceback.
    for number in (signal.SIGINT, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(child.pid, number)
            child.communicate(timeout=PATIENCE_S)
    return code if (code := child.wait()) >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
