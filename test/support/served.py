"""A policy server in a process of its own."""

import contextlib
import select
import signal
import subprocess
import tempfile

from support import ROOT
from support.lerobot_env import lerobot_environ, lerobot_python


@contextlib.contextmanager
def serving(command, env=None):
    """Yields the URL that the command prints. It must end cleanly on Ctrl-C."""
    with tempfile.TemporaryFile("w+") as log:
        options = {"stdout": subprocess.PIPE, "stderr": log, "bufsize": 0, "env": env, "cwd": ROOT / "test"}
        with subprocess.Popen([str(part) for part in command], **options) as process:
            try:
                line = b"started"
                while line and b"ws://" not in line and select.select([process.stdout], [], [], 240)[0]:
                    line = process.stdout.readline()
                log.seek(0)
                assert b"ws://" in line, log.read()
                yield line.split()[-1].decode()
                process.send_signal(signal.SIGINT)
                assert process.wait(60) == 0
                log.seek(0)
                assert "Traceback" not in (said := log.read()), said
            finally:
                process.kill()


def serving_checkpoint(checkpoint, *flags, module="simreal_ros"):
    command = [lerobot_python(), "-m", module, "serve", checkpoint, "--port", 0, *flags]
    return serving(command, lerobot_environ())
