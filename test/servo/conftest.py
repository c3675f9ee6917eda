import contextlib
import subprocess

import pytest

from simreal_ros.servo.bus import Bus
from simreal_ros.servo.follower import ServoFollower
from support import SIMREAL
from support.emulator import CALIBRATION, PROFILE, threaded_arm


@pytest.fixture
def link(tmp_path):
    return tmp_path / "arm"


@pytest.fixture
def arm(link):
    """An emulated arm whose time passes only in ``advance``."""
    with threaded_arm(link) as emulator:
        yield emulator


@pytest.fixture
def bus(arm, link):
    with Bus(str(link)) as opened:
        yield opened


@pytest.fixture
def connect(arm, link):
    """Makes followers, and closes them."""
    with contextlib.ExitStack() as stack:

        def follower(calibration=CALIBRATION, profile=PROFILE, kind=ServoFollower):
            return stack.enter_context(contextlib.closing(kind(link, calibration, profile)))

        yield follower


class Dialogue:
    """A command that asks questions, and the person who reads and answers them."""

    def __init__(self, process):
        self.process = process
        self.heard = ""

    def hear(self, text):
        """Read on to the next line that has this text."""
        while text not in (line := self.process.stderr.readline()):
            assert line, f"it ended without saying {text!r}:\n{self.heard}"
            self.heard += line
        self.heard += line
        return line

    def answer(self, text=""):
        print(text, file=self.process.stdin, flush=True)

    def end(self, expect=0):
        self.process.stdin.close()
        self.heard += self.process.stderr.read() + self.process.stdout.read()
        assert self.process.wait() == expect, self.heard
        assert "Traceback" not in self.heard
        return self.heard


@pytest.fixture
def talk(link):
    """Starts ``simreal COMMAND --port LINK ...``."""
    with contextlib.ExitStack() as stack:

        def start(command, *arguments):
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            words = [*SIMREAL, command, "--port", link, *arguments]
            process = stack.enter_context(subprocess.Popen(words, text=True, **pipes))
            stack.callback(process.kill)
            return Dialogue(process)

        yield start


@pytest.fixture
def live_arm(link):
    """An emulated arm in real time."""
    with threaded_arm(link, real_time=True) as emulator:
        yield emulator
