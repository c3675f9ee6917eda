"""The SDK's port handler, with exclusive access, blocking reads and an error for a lost device."""

import contextlib
import errno
import fcntl
import grp
import os
import select
import stat
import termios
import time
from collections.abc import Sequence
from pathlib import Path

import scservo_sdk
import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from simreal_ros.errors import ArmLostError, BusError, InputError, SimrealError
from simreal_ros.servo.registers import BAUD_RATES

if not hasattr(scservo_sdk, "PacketHandler"):
    raise SimrealError(
        "The module scservo_sdk is not feetech-servo-sdk's: ftservo-python-sdk and vassar-feetech-servo-sdk "
        "overwrite it. Uninstall those, then run `pip install --force-reinstall feetech-servo-sdk==1.0.0`."
    )

STABLE_NAMES = Path("/dev/serial/by-id")

_STOP_THE_OTHER = "Two programs would garble the bus: stop that one first."
# termios.error is no OSError. SerialException is one.
_DEVICE_ERRORS = (OSError, termios.error)


class PortError(InputError):
    def __init__(self, problem: str, remedy: str = "`simreal doctor` lists the ports.") -> None:
        super().__init__(f"{problem} {remedy}")
        self.problem, self.remedy = problem, remedy


class SerialPort(scservo_sdk.PortHandler):
    """Raises PortError where the port cannot be opened, and ArmLostError where it goes away.

    DTR and RTS are raised, as the SDK and LeRobot raise them, and then never changed: some adapters are
    microcontrollers, which an edge on those lines resets.
    """

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.sent = b""
        self.recent: tuple[bytes, ...] = ()
        """The last few requests, whose echoes may still be on their way."""
        self.ser = _open(path)
        self.is_open = True
        self._fd: int = self.ser.fileno()
        self._watched = [self._fd]

    def setBaudRate(self, baudrate: int) -> bool:
        """Change the baud rate without reopening the port, which would drop the lock."""
        try:
            self.ser.baudrate = self.baudrate = baudrate
        except (ValueError, *_DEVICE_ERRORS):
            return False
        return True

    def clearPort(self) -> None:
        """Do nothing. The SDK's version, called before each request, only waits for the output."""

    def discard_input(self) -> bytes:
        """Returns what was waiting."""
        stale = b""
        while select.select(self._watched, (), (), 0)[0] and len(stale) < 1 << 16:
            stale += self.receive(0.0)
        return stale

    def writePort(self, packet: Sequence[int]) -> int:
        if not self.is_open:
            raise self._lost()
        self.sent = bytes(packet)
        self.recent = (*self.recent[-3:], self.sent)
        try:
            return os.write(self._fd, self.sent)
        except BlockingIOError:
            raise BusError(f"The adapter on {self.port_name} is not taking data.") from None
        except OSError as error:
            raise self._lost() from error

    def receive(self, deadline: float) -> bytes:
        """Sleep until bytes come, or return none at a monotonic deadline.

        It looks once even after the deadline, so a host that was busy elsewhere still gets its reply.
        """
        # Not poll, which macOS does not offer on devices.
        if not select.select(self._watched, (), (), max(0.0, deadline - time.monotonic()))[0]:
            return b""
        try:
            data = os.read(self._fd, 4096)
        except BlockingIOError:
            return b""
        except OSError as error:
            raise self._lost() from error
        if not data:
            raise self._lost()
        return data

    def closePort(self) -> None:
        if self.is_open:
            self.is_open = False
            self._watched = []
            with contextlib.suppress(*_DEVICE_ERRORS):
                fcntl.ioctl(self._fd, termios.TIOCNXCL)
            with contextlib.suppress(*_DEVICE_ERRORS):
                self.ser.close()

    def _lost(self) -> ArmLostError:
        # While the old handle is open, Linux gives a replugged adapter the next free name.
        self.closePort()
        return ArmLostError(f"The port {self.port_name} is gone. Check the USB cable.")


def _open(path: str) -> serial.Serial:
    if not os.path.exists(path):
        ports = ", ".join(find_ports())
        hint = f"These are plugged in: {ports}." if ports else "Plug in the arm's USB cable."
        raise PortError(f"There is no port {path}.", f"{hint} `simreal doctor` lists the ports.")
    if not stat.S_ISCHR(os.stat(path).st_mode):
        raise PortError(f"{path} is not a serial port.")
    # Before opening, which would change the other program's baud rate and discard its input.
    if users := other_users(path):
        raise PortError(f"{path} is in use by {users[0]}.", _STOP_THE_OTHER)
    try:
        device = serial.Serial(path, BAUD_RATES[0], timeout=0, exclusive=True)
    except _DEVICE_ERRORS as error:
        code = getattr(error, "errno", None)
        if code in (errno.EBUSY, errno.EAGAIN):
            raise PortError(f"{path} is in use by another program.", _STOP_THE_OTHER) from error
        if code in (errno.EACCES, errno.EPERM):
            raise PortError(f"You have no permission to open {path}.", permission_remedy(path)) from error
        raise PortError(f"Cannot open {path} as a serial port ({error}).") from error
    with contextlib.suppress(*_DEVICE_ERRORS):
        # pyserial's lock binds only those who ask for it. This one binds all but root.
        fcntl.ioctl(device.fileno(), termios.TIOCEXCL)
        attributes = termios.tcgetattr(device.fileno())
        attributes[2] &= ~termios.HUPCL
        termios.tcsetattr(device.fileno(), termios.TCSANOW, attributes)
    with contextlib.suppress(ValueError, RuntimeError, *_DEVICE_ERRORS):
        # FTDI adapters otherwise keep each reply for 16 ms. Others do not know the request.
        device.set_low_latency_mode(True)
    return device


def permission_remedy(path: str) -> str:
    try:
        group = grp.getgrgid(os.stat(path).st_gid).gr_name
    except (KeyError, OSError):
        group = "root"
    if group == "root":
        return f"Run `sudo chmod a+rw {path}`, which lasts until it is unplugged."
    return f"Run `sudo usermod -aG {group} $USER`, then log out and in again."


def other_users(path: str) -> list[str]:
    """Other processes that have the port open, whether or not they locked it, as far as /proc shows."""
    device = os.path.realpath(path)
    users = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            held = _open_files(process)
            # A program that provides a virtual port, such as socat, holds both its ends.
            provides = device.startswith("/dev/pts/") and held & {"/dev/ptmx", "/dev/pts/ptmx"}
            if device in held and not provides and int(process.name) != os.getpid():
                users.append(f"{(process / 'comm').read_text().strip()} (process {process.name})")
    return users


def _open_files(process: Path) -> set[str]:
    held = set()
    for entry in os.listdir(process / "fd"):
        with contextlib.suppress(OSError):
            held.add(os.readlink(f"{process}/fd/{entry}"))
    return held


def find_ports() -> dict[str, ListPortInfo]:
    """USB serial adapters, by device name."""
    return {port.device: port for port in sorted(list_ports.comports()) if port.vid is not None}


def stable_name(path: str) -> str | None:
    """The name that udev gives this adapter whichever socket it is in, and in whatever order."""
    device = os.path.realpath(path)
    return next((str(link) for link in STABLE_NAMES.glob("*") if os.path.realpath(link) == device), None)
