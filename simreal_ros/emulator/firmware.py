"""One STS3215: its memory, what writing to it does, and its protections."""

import collections
import math
import struct

from simreal_ros.arm.backend import AlarmKind
from simreal_ros.arm.calibration import JointCalibration
from simreal_ros.arm.joints import TICKS_PER_TURN
from simreal_ros.emulator import motor
from simreal_ros.servo.registers import (
    FIRST_RAM_ADDRESS,
    MEMORY_SIZE,
    MODEL_STS3215,
    MULTI_TURN_BIT,
    SPEED_IN_TICKS_BIT,
    ZERO_IS_TOP_SPEED_BIT,
    Register,
)

SUPPLY_VOLTS = 12.0

_FACTORY = {
    Register.FIRMWARE_MAJOR: 3,
    Register.FIRMWARE_MINOR: 10,
    Register.MODEL: MODEL_STS3215,
    Register.RESPONSE_LEVEL: 1,
    Register.MAX_TEMPERATURE: 70,
    Register.MAX_VOLTAGE: 140,
    Register.MIN_VOLTAGE: 40,
    Register.MAX_TORQUE: 1000,
    Register.PHASE: 12,
    Register.PROTECTION_MASK: 44,
    Register.LED_MASK: 47,
    Register.P_GAIN: 32,
    Register.D_GAIN: 32,
    Register.STARTUP_FORCE: 16,
    Register.CW_DEAD_ZONE: 1,
    Register.CCW_DEAD_ZONE: 1,
    Register.PROTECTION_CURRENT: 500,
    Register.RESOLUTION: 1,
    Register.PROTECTIVE_TORQUE: 20,
    Register.OVERLOAD_TIME: 200,
    Register.OVERLOAD_TORQUE: 80,
    Register.SPEED_P_GAIN: 10,
    Register.OVERCURRENT_TIME: 200,
    Register.SPEED_I_GAIN: 10,
    Register.LOCK: 1,
    Register.MAX_ACCELERATION: 100,
}
_WRITABLE = frozenset(
    [*range(Register.ID.address, Register.POSITION.address), Register.MAX_ACCELERATION.address]
)
_RAM = range(FIRST_RAM_ADDRESS, Register.LOCK.address + 1)
_TORQUE, _GOAL = Register.TORQUE_ENABLE.address, Register.GOAL_POSITION.address
_REZERO, _DAMP = 128, 2
_VOLTAGE, _TEMPERATURE, _CURRENT, _OVERLOAD = (
    kind.bit for kind in (AlarmKind.VOLTAGE, AlarmKind.TEMPERATURE, AlarmKind.CURRENT, AlarmKind.OVERLOAD)
)
_AMPERES_PER_COUNT = 0.0065
_STALLED_TICKS_PER_SECOND = 100
_FEEDBACK = struct.Struct("<3H5B2xH")


class VirtualServo:
    """A servo with factory settings, and the ID, offset and limits that ``lerobot-calibrate`` leaves."""

    def __init__(self, calibration: JointCalibration) -> None:
        self.memory = bytearray(MEMORY_SIZE)
        self.eeprom = bytearray(MEMORY_SIZE)
        """What the memory holds after power-up."""
        self.loop, self.winding = motor.PositionLoop(), motor.Winding()
        self.volts = SUPPLY_VOLTS
        self.powered = True
        self.alarms = self.pwm = self.turns = 0
        self.stuck_overloaded = False
        self.false_heat_every = self._reads = 0
        self.polarity = 1
        """-1 for a motor whose leads are swapped."""
        self.writes: collections.Counter[int] = collections.Counter()
        """How many packets have written from each address."""
        self.eeprom_writes = 0
        self._encoder: int | None = None
        self._deferred: tuple[int, bytes] | None = None
        self._goal_written = False
        self._overload_seconds = self._overcurrent_seconds = 0.0
        calibrated = {
            Register.ID: calibration.id,
            Register.HOMING_OFFSET: calibration.homing_offset,
            Register.MIN_POSITION: calibration.range_min,
            Register.MAX_POSITION: calibration.range_max,
        }
        for register, value in (_FACTORY | calibrated).items():
            self.burn(register, value)
        self.power_up()

    def __getitem__(self, register: Register) -> int:
        return register.decode(self.memory)

    @property
    def position(self) -> int:
        shifted = (self._encoder or 0) - self._offset
        return shifted + self.turns * TICKS_PER_TURN if self._multi_turn else shifted % TICKS_PER_TURN

    @property
    def holding(self) -> bool:
        return self.powered and self.memory[_TORQUE] == 1

    def burn(self, register: Register, value: int) -> None:
        """Set a register and its EEPROM copy directly, without counting a write."""
        span = slice(register.address, register.address + register.size)
        self.memory[span] = register.encode(value)
        if register.address < FIRST_RAM_ADDRESS or register in _FACTORY:
            self.eeprom[span] = self.memory[span]
        self._goal_written |= register is Register.GOAL_POSITION
        self._reload()

    def power_up(self) -> None:
        self.memory[:] = self.eeprom
        self._set(Register.TORQUE_LIMIT, self[Register.MAX_TORQUE])
        self.powered, self._goal_written, self._deferred = True, False, None
        self.alarms = self.turns = 0
        self._reload()

    def read(self, address: int, count: int) -> bytearray:
        self._reads += 1
        false_heat = self.false_heat_every and self._reads % self.false_heat_every == 0
        in_ticks = self.memory[Register.PHASE.address] & SPEED_IN_TICKS_BIT
        speed = round(self.loop.speed / 50) * (50 if in_ticks else 1)
        _FEEDBACK.pack_into(
            self.memory,
            Register.POSITION.address,
            _sign_magnitude(self.position),
            _sign_magnitude(speed),
            self.pwm | Register.LOAD.sign if self.pwm > 0 else -self.pwm,
            round(self.volts * 10),
            150 if false_heat else round(self.winding.temperature),
            self._deferred is not None,
            self.alarms,
            speed != 0,
            round(abs(self.winding.current) / _AMPERES_PER_COUNT),
        )
        return self.memory[address : address + count]

    def write(self, address: int, data: bytes) -> None:
        self.writes[address] += 1
        if address == _GOAL and len(data) == 2:
            self.memory[_GOAL : _GOAL + 2] = data
            self._take_goal()
            return
        was_holding, locked = self.holding, self[Register.LOCK]
        cells = {cell: byte for cell, byte in enumerate(data, address) if cell in _WRITABLE}
        stored = [] if locked else [cell for cell in cells if cell not in _RAM]
        for cell, byte in cells.items():
            self.memory[cell] = byte
        for cell in stored:
            self.eeprom[cell] = self.memory[cell]
        self.eeprom_writes += bool(stored)
        self._reload()
        if _TORQUE in cells:
            self._switch(cells[_TORQUE], was_holding)
        if _GOAL in cells:
            self._take_goal()

    def defer(self, address: int, data: bytes) -> None:
        self._deferred = address, data

    def act(self) -> None:
        if self._deferred:
            self.write(*self._deferred)
        self._deferred = None

    def step(self, shaft_ticks: float, shaft_speed: float, dt: float) -> float:
        """The torque on the shaft, given its angle from the encoder's zero and its speed in rad/s."""
        self._count(math.floor(shaft_ticks + 0.5) % TICKS_PER_TURN, dt)
        self._watch_supply_and_heat()
        if not self.holding or self._mode or self.alarms & self._protection_mask & (_TEMPERATURE | _VOLTAGE):
            self.loop.idle(self.position)
            self.pwm = 0
            if self.stuck_overloaded:
                self.alarms |= _OVERLOAD
            damped = self.powered and self.memory[_TORQUE] == _DAMP
            return self.winding.torque(0.0 if damped else None, shaft_speed, dt)
        self.pwm = self._protected(self.loop.pwm(self._goal, self.position, self._tuning, dt), dt)
        return self.winding.torque(self.polarity * self.volts * self.pwm / 1000, shaft_speed, dt)

    def _count(self, encoder: int, dt: float) -> None:
        moved = 0 if self._encoder is None else encoder - self._encoder
        if abs(moved) > TICKS_PER_TURN // 2:
            seam = -1 if moved > 0 else 1
            self.turns += seam
            moved += seam * TICKS_PER_TURN
        self._encoder = encoder
        self.loop.count(moved, dt)

    def _watch_supply_and_heat(self) -> None:
        degrees = self.winding.temperature
        hot = degrees > self._max_degrees - (5 if self.alarms & _TEMPERATURE else 0)
        off_supply = not self._volts_range[0] <= self.volts <= self._volts_range[1]
        self.alarms &= ~(_TEMPERATURE | _VOLTAGE)
        self.alarms |= (_TEMPERATURE if hot else 0) | (_VOLTAGE if off_supply else 0)

    def _protected(self, pwm: int, dt: float) -> int:
        straining = abs(pwm) > self._overload_pwm
        stalled = straining and abs(self.loop.speed) < _STALLED_TICKS_PER_SECOND
        self._overload_seconds = self._overload_seconds + dt if stalled else 0.0
        if self.stuck_overloaded or self._overload_seconds > self._overload_time:
            self.alarms |= _OVERLOAD
        elif not straining:
            self.alarms &= ~_OVERLOAD
        if self.alarms & self._protection_mask & _OVERLOAD:
            pwm = min(max(pwm, -self._protective_pwm), self._protective_pwm)
        # The sense resistor is in the supply line, which carries the motor's current for the duty's share.
        drawn = abs(self.winding.current * pwm) / 1000
        self._overcurrent_seconds = self._overcurrent_seconds + dt if drawn > self._max_amperes else 0.0
        if self._overcurrent_seconds > self._overcurrent_time:
            self.alarms |= _CURRENT
            self.memory[_TORQUE] = 0 if self._protection_mask & _CURRENT else 1
        return pwm

    def _switch(self, value: int, was_holding: bool) -> None:
        if value == _REZERO:
            offset = (self._encoder or 0) - TICKS_PER_TURN // 2
            self.burn(Register.HOMING_OFFSET, max(offset, -Register.HOMING_OFFSET.largest))
            self.memory[_TORQUE] = 0
        elif value != 1:
            self.alarms &= ~(_OVERLOAD | _CURRENT)
        elif not was_holding:
            self.alarms &= ~_CURRENT
            # Otherwise it resumes the last goal that it was given.
            if not self._goal_written:
                self._set(Register.GOAL_POSITION, self.position)
                self._reload()

    def _take_goal(self) -> None:
        self._goal_written = True
        self.memory[_TORQUE] = 1
        self.alarms &= ~_CURRENT
        self._goal = self._clamped_goal()

    def _clamped_goal(self) -> int:
        goal, (low, high) = self[Register.GOAL_POSITION], self._limits
        return goal if low == high else min(max(goal, low), high)

    def _set(self, register: Register, value: int) -> None:
        self.memory[register.address : register.address + register.size] = register.encode(value)

    def _reload(self) -> None:
        """Decode, once a write, what the loop needs at every step."""
        phase, ceiling = self[Register.PHASE], max(self[Register.MAX_ACCELERATION], 1)
        speed = abs(self[Register.GOAL_VELOCITY]) * (1 if phase & SPEED_IN_TICKS_BIT else 50)
        self._tuning = motor.Tuning(
            p=self[Register.P_GAIN],
            i=self[Register.I_GAIN],
            d=self[Register.D_GAIN],
            dead_zone=max(self[Register.CW_DEAD_ZONE], self[Register.CCW_DEAD_ZONE]),
            startup_pwm=self[Register.STARTUP_FORCE],
            max_pwm=min(self[Register.TORQUE_LIMIT], motor.FULL_PWM),
            acceleration=100 * min(self[Register.ACCELERATION] or ceiling, ceiling),
            speed=min(speed, motor.TOP_SPEED) or (motor.TOP_SPEED if phase & ZERO_IS_TOP_SPEED_BIT else 0),
        )
        self.id, self.baud, self._mode = self[Register.ID], self[Register.BAUD], self[Register.MODE]
        self._offset, self._multi_turn = self[Register.HOMING_OFFSET], bool(phase & MULTI_TURN_BIT)
        self._limits = self[Register.MIN_POSITION], self[Register.MAX_POSITION]
        self._goal = self._clamped_goal()
        self._protection_mask = self[Register.PROTECTION_MASK]
        self._max_degrees = self[Register.MAX_TEMPERATURE]
        self._volts_range = self[Register.MIN_VOLTAGE] / 10, self[Register.MAX_VOLTAGE] / 10
        self._overload_pwm = 10 * self[Register.OVERLOAD_TORQUE]
        self._protective_pwm = 10 * self[Register.PROTECTIVE_TORQUE]
        self._overload_time = self[Register.OVERLOAD_TIME] / 100
        self._max_amperes = self[Register.PROTECTION_CURRENT] * _AMPERES_PER_COUNT
        self._overcurrent_time = self[Register.OVERCURRENT_TIME] / 100


def _sign_magnitude(value: int) -> int:
    return min(abs(value), 0x7FFF) | (0x8000 if value < 0 else 0)
