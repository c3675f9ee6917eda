"""Emulated arms for tests: as the command in a process of its own, or in a thread with a clock in hand."""

import contextlib
import gc
import os
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

from simreal_ros.arm.calibration import load_calibration
from simreal_ros.arm.profile import load_profile
from simreal_ros.emulator import control
from simreal_ros.emulator.faults import parse_fault
from simreal_ros.errors import ArmLostError, BusError
from support import ROOT, SIMREAL, wait_for

CALIBRATION_FILE = ROOT / "config" / "emulated_calibration.json"
CALIBRATION = load_calibration(CALIBRATION_FILE)
PROFILE = load_profile(CALIBRATION_FILE)


@dataclass
class RemoteArm:
    """The emulator behind a link, whoever started it. See ``Emulator`` for what each method does."""

    link: Path
    process: subprocess.Popen | None = None

    @property
    def url(self):
        return Path(f"{self.link}.url").read_text()

    def state(self):
        return control.ask(self.link, "state")

    def goals(self):
        return control.ask(self.link, "goals")

    def inject(self, fault):
        control.ask(self.link, "inject", fault)

    def clear(self, name):
        control.ask(self.link, "clear", name)

    def hold(self, pose):
        control.ask(self.link, "hold", None if pose is None else list(map(float, pose)))


@contextlib.contextmanager
def emulated_arm(link, *arguments):
    """Run ``simreal emulate --link LINK ARGUMENTS``, and yield once the servos answer."""
    command = [*SIMREAL, "emulate", "--link", str(link), *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: process.poll() is not None or os.path.exists(link), "the emulator's link")
            assert process.poll() is None, "the emulator exited"
            yield RemoteArm(Path(link), process)
        finally:
            process.terminate()


@contextlib.contextmanager
def threaded_arm(link, *faults, calibration=CALIBRATION, real_time=False, **options):
    """Yield an ``Emulator`` that a thread serves. By default its time passes only in ``advance``."""
    from simreal_ros.emulator.rig import Emulator

    emulator = Emulator(link, calibration, faults=map(parse_fault, faults), real_time=real_time, **options)
    stop = threading.Event()
    thread = threading.Thread(target=emulator.serve, args=(stop,), daemon=True)
    thread.start()
    gc.disable()  # A full collection stops that thread for long enough that a driver takes the arm for lost.
    try:
        wait_for(link.exists, "the emulator's link")
        yield emulator
    finally:
        gc.enable()
        stop.set()
        thread.join()


def fresh(arm):
    """The next sample that gets through. A busy machine may make a reply late."""

    def attempt():
        with contextlib.suppress(BusError):
            return arm.read()

    return wait_for(attempt, "a fresh sample")


def lost(arm):
    """Read until the arm is reported lost, and return the message."""

    def attempt():
        try:
            arm.read()
        except BusError as error:
            return isinstance(error, ArmLostError) and str(error)

    return wait_for(attempt, "the arm to be reported lost")


@contextlib.contextmanager
def vendor_sdk(link):
    """The SDK's own port and packet handlers, with none of our code."""
    import scservo_sdk

    port = scservo_sdk.PortHandler(str(link))
    assert port.openPort()
    try:
        yield port, scservo_sdk.PacketHandler(0)
    finally:
        port.closePort()


def patient(port):
    """The SDK's 34 ms are too few on a busy machine, where a test needs its reply."""
    port.setPacketTimeout = lambda _: port.setPacketTimeoutMillis(5000)
    return port


def run_for(controller, arm, seconds, goal=None, period=0.01):
    """Cycle a Controller for some emulated seconds."""
    for _ in range(round(seconds / period)):
        if goal is not None:
            controller.command(goal)
        controller.cycle(period)
        arm.advance(period)
