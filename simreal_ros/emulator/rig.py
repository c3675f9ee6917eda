"""Six virtual servos, their arm and their adapter, with the faults that are in force."""

import collections
import functools
import math
import random
import select
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.joints import JointVector
from simreal_ros.emulator import wire
from simreal_ros.emulator.adapter import Adapter
from simreal_ros.emulator.faults import Fault, fault_name, parse_fault
from simreal_ros.emulator.firmware import SUPPLY_VOLTS, VirtualServo
from simreal_ros.emulator.mechanism import STEP_SECONDS, Mechanism
from simreal_ros.servo import packets
from simreal_ros.servo.registers import BAUD_RATES, MULTI_TURN_BIT, Register
from simreal_ros.twin.model import build_spec

_SETTLE_SECONDS = 0.6
_IDLE_SECONDS = 0.02
_MAX_BACKLOG_SECONDS = 1.0
_PACKET_GAP_SECONDS = 0.05
_BROWN_OUT_VOLTS = 3.0


class Emulator:
    """``serve`` answers the port. The other methods may be called from any thread.

    Without ``real_time`` the arm moves only in ``advance``, so minutes can pass in a test's second.
    """

    def __init__(
        self,
        link: Path,
        calibration: Calibration,
        *,
        spec: mujoco.MjSpec | None = None,
        faults: Iterable[Fault] = (),
        seed: int = 0,
        real_time: bool = True,
    ) -> None:
        self.lock = threading.RLock()
        self.calibration = calibration
        self.servos = [VirtualServo(joint) for joint in calibration.joints]
        self.mechanism = Mechanism(spec or build_spec(), calibration)
        self.adapter = Adapter(link)
        self.player: Callable[[float], JointVector] | None = None
        """The pose to hold, as a function of the seconds since the host first read positions."""
        self.struck: collections.Counter[str] = collections.Counter()
        self._goal_log: collections.deque[tuple[float, list[int]]] = collections.deque(maxlen=10_000)
        self._real_time, self._rng = real_time, random.Random(seed)
        self._steps = self._requests = 0
        self._scheduled: list[tuple[float, Fault]] = [(fault.at, fault) for fault in faults]
        self._active: dict[Fault, tuple[float, list[Callable[[], None]]]] = {}
        self._reachable = list(self.servos)
        self._inbox, self._last_goal = b"", b""
        self._heard_at = self._epoch = time.monotonic()
        self._played_from = math.inf
        self._serving = False
        for _ in range(round(_SETTLE_SECONDS / STEP_SECONDS)):
            self.mechanism.step(self.servos)

    @property
    def time(self) -> float:
        """Seconds since it was plugged in."""
        return self._steps * STEP_SECONDS

    def serve(self, stop: threading.Event) -> None:
        """Plug in, and answer until ``stop`` is set."""
        try:
            with self.lock:
                self._serving, self._epoch = True, time.monotonic()
                self._step()
                self._update_supply_and_plugs()
            while not stop.is_set():
                self._wait()
                with self.lock:
                    self._catch_up()
                    self._listen()
        finally:
            with self.lock:
                self._serving = False
                self.adapter.unplug()

    def advance(self, seconds: float) -> None:
        with self.lock:
            self._listen()
            for _ in range(round(seconds / STEP_SECONDS)):
                self._step()

    def inject(self, text: str) -> None:
        fault = parse_fault(text)
        with self.lock:
            self._listen()
            self._scheduled.append((self.time + fault.at, fault))
            self._run_schedule()
            self._step()

    def clear(self, name: str) -> None:
        """End every fault of this name, whether or not it has begun."""
        name = fault_name(name)
        with self.lock:
            self._listen()
            self._scheduled = [entry for entry in self._scheduled if entry[1].name != name]
            for fault in [fault for fault in reversed(self._active) if fault.name == name]:
                self._end(fault)
            self._step()

    def hold(self, pose: ArrayLike | None) -> None:
        """Put the arm in a pose by hand and keep it there, or with None let go."""
        with self.lock:
            self.mechanism.held = None if pose is None else np.array(pose, float).reshape(len(self.servos))
            self._step()

    def state(self) -> dict[str, Any]:
        """The true state, for tests. Lists are in the order of the joints."""
        with self.lock:
            self._listen()
            goals = [servo[Register.GOAL_POSITION] for servo in self.servos]
            return {
                "time": self.time,
                "position": self.mechanism.position.tolist(),
                "ticks": [servo.position for servo in self.servos],
                "torque": [servo.holding for servo in self.servos],
                "goal": self.calibration.to_radians(goals).tolist(),
                "goal_ticks": goals,
                "goal_writes": sum(servo.writes[Register.GOAL_POSITION.address] for servo in self.servos),
                "writes": sum(servo.writes.total() for servo in self.servos),
                "eeprom_writes": sum(servo.eeprom_writes for servo in self.servos),
                "requests": self._requests,
                "duty": [servo.pwm / 1000 for servo in self.servos],
                "alarms": [servo.alarms for servo in self.servos],
                "temperature": [servo.winding.temperature for servo in self.servos],
                "faults": [fault.name for fault in self._active],
                "struck": dict(self.struck),
            }

    def goals(self) -> list[tuple[float, list[int]]]:
        """When each of the latest changes of goal arrived, on the monotonic clock, and its ticks."""
        with self.lock:
            self._listen()
            return list(self._goal_log)

    def _wait(self) -> None:
        """Wait for a request or the next physics step. Stepping on time keeps replies prompt."""
        with self.lock:
            fd, due, now = self.adapter.fd, self.adapter.next_due, time.monotonic()
            wake = self._epoch + self.time + STEP_SECONDS if self._real_time else now + _IDLE_SECONDS
        seconds = max(min(wake, due or wake) - now, 0.0)
        try:
            select.select([] if fd is None else [fd], [], [], seconds)
        except OSError:
            return  # Another thread has just pulled the plug.

    def _catch_up(self) -> None:
        if not self._real_time:
            return
        behind = time.monotonic() - self._epoch - self.time
        # After a long suspension, answering matters more than the time that was missed.
        self._epoch += max(behind - _MAX_BACKLOG_SECONDS, 0.0)
        for _ in range(int(min(behind, _MAX_BACKLOG_SECONDS) / STEP_SECONDS)):
            self._step()

    def _step(self) -> None:
        if self._scheduled or self._active:
            self._run_schedule()
        if self.player:
            self.mechanism.held = self.player(max(self.time - self._played_from, 0.0))
        self.mechanism.step(self.servos)
        self._steps += 1

    def _listen(self) -> None:
        self.adapter.flush()
        received, now = self.adapter.receive(), time.monotonic()
        if not received:
            if now - self._heard_at > _PACKET_GAP_SECONDS:
                self._inbox, self._heard_at = b"", now
                self.adapter.forget_dead_host()
            return
        self._heard_at = now
        if self._has("echo"):
            self.adapter.send(received)
        requests, self._inbox = packets.split(self._inbox + received)
        rate = self.adapter.baud_rate()
        baud = BAUD_RATES.index(rate) if rate in BAUD_RATES else None
        for request in requests:
            self._answer(request, [servo for servo in self._reachable if servo.baud == baud], now)

    def _answer(self, request: packets.Packet, servos: list[VirtualServo], now: float) -> None:
        self._requests += 1
        replies, busy = wire.answer(request, servos)
        if replies:
            stream, delay, struck = wire.disturb(replies, self._active, self._rng)
            self.adapter.send(stream, busy + delay)
            self.struck.update(struck)
        if request.code == packets.Instruction.SYNC_READ:
            self._played_from = min(self._played_from, self.time)
        elif request.code == packets.Instruction.SYNC_WRITE and request.data != self._last_goal:
            self._last_goal = request.data
            self._goal_log.append((now, [servo[Register.GOAL_POSITION] for servo in self.servos]))

    def _has(self, name: str) -> bool:
        return any(fault.name == name for fault in self._active)

    def _run_schedule(self) -> None:
        for entry in [entry for entry in self._scheduled if entry[0] <= self.time]:
            self._scheduled.remove(entry)
            fault = entry[1]
            undo = [action for joint in fault.joints for action in self._apply_fault(joint, fault)]
            self._active[fault] = (self.time + fault.lasts, undo)
            self._update_supply_and_plugs()
        for fault, (until, _) in list(self._active.items()):
            if until <= self.time:
                self._end(fault)
            elif fault.name == "heat":
                for joint in fault.joints:
                    self.servos[joint].winding.temperature = fault.options["celsius"]

    def _end(self, fault: Fault) -> None:
        _, undo = self._active.pop(fault)
        for action in undo:
            action()
        self._update_supply_and_plugs()

    def _update_supply_and_plugs(self) -> None:
        supplies = [fault.options["volts"] for fault in self._active if fault.name == "voltage"]
        volts = SUPPLY_VOLTS if not supplies or supplies[-1] is None else supplies[-1]
        absent = {joint for fault in self._active if fault.name == "absent" for joint in fault.joints}
        for joint, servo in enumerate(self.servos):
            powered = volts > _BROWN_OUT_VOLTS and joint not in absent and not self._has("power-loss")
            if powered and not servo.powered:
                servo.power_up()
            servo.volts, servo.powered = volts, powered
        self._reachable = [servo for servo in self.servos if servo.powered]
        if self._serving and not self._has("unplug"):
            self.adapter.plug()
        else:
            self.adapter.unplug()

    def _apply_fault(self, joint: int, fault: Fault) -> list[Callable[[], None]]:
        """Change one servo, and return the calls that change it back."""
        servo = self.servos[joint]

        def burn(register: Register, value: int) -> Callable[[], None]:
            undo = functools.partial(servo.burn, register, servo[register])
            servo.burn(register, value)
            return undo

        def put(owner: object, name: str, value: object) -> Callable[[], None]:
            undo = functools.partial(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
            return undo

        match fault.name:
            case "duplicate":
                return [burn(Register.ID, fault.options["id"])]
            case "register":
                return [burn(fault.options["name"], fault.options["value"])]
            case "voltage" if fault.options["volts"] is None:
                return [burn(Register.MAX_VOLTAGE, 80)]
            case "multi-turn":
                return [burn(Register.PHASE, servo[Register.PHASE] | MULTI_TURN_BIT), put(servo, "turns", 2)]
            case "overload":
                return [put(servo, "stuck_overloaded", True), functools.partial(setattr, servo, "alarms", 0)]
            case "heat":
                return [put(servo.winding, "temperature", fault.options["celsius"])]
            case "false-heat":
                return [put(servo, "false_heat_every", fault.options["every"])]
            case "jam":
                self.mechanism.block(joint, fault.options["angle"])
                return [functools.partial(self.mechanism.unblock, joint)]
            case "reversed":
                return [put(servo, "polarity", -1)]
        return []
