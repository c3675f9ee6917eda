"""The backend's clocks over a controller and a twin, with no graph. Time passes only where a test says."""

import numpy as np
import pytest

from simreal_ros.arm.controller import Controller
from simreal_ros.arm.envelope import Refusal
from simreal_ros.arm.joints import HOME
from simreal_ros.arm.mode import Mode
from simreal_ros.nodes.clocks import SHADOW_LAG_NS, JointCommand, LockstepClock, RealTimeClock, ShadowClock
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.simulation import Simulation

MS, START = 10**6, 50 * 10**9


class Arm:
    def __init__(self):
        self.twin = Simulation(load_twin("default"))
        self.controller = Controller(self.twin)
        self.controller.enable()
        self.advance = self.twin.advance
        self.now, self.states, self.writes, self.pan = START, [], [], None

    def step_seconds(self):
        return 0.04

    def moves_unprompted(self):
        return self.controller.mode is Mode.HOMING

    def observe(self, stamp):
        self.controller.sense()
        self.states.append(stamp)

    def accept(self, command, age=0.0):
        try:
            self.controller.command(command.values, names=command.names, age=age)
        except Refusal:
            return False
        return True

    def act(self, stamp, dt):
        self.pan = self.controller.act(dt)[0]
        self.writes.append(stamp)

    def ticks(self, clock, count):
        for _ in range(count):
            self.now += 10 * MS
            clock.tick()


@pytest.fixture
def arm():
    return Arm()


def pan(angle, stamp=0):
    return JointCommand([angle], ["shoulder_pan"], stamp)


def test_real_time_writes_a_command_at_once_in_place_of_the_next_write(arm):
    clock = RealTimeClock(arm, lambda: arm.now)
    arm.ticks(clock, 1)
    arm.now += 3 * MS
    clock.command(pan(0.005))
    assert arm.pan == 0.005 and arm.writes == [START + 10 * MS, START + 13 * MS]
    arm.ticks(clock, 2)
    assert len(arm.states) == len(arm.writes) == 3
    assert arm.twin.time == pytest.approx(0.033)


def test_a_flood_of_commands_gets_no_more_writes_and_the_last_is_not_lost(arm):
    clock = RealTimeClock(arm, lambda: arm.now)
    for angle in np.linspace(0, 0.02, 50).reshape(10, 5):
        for each in angle:
            clock.command(pan(each))
        arm.ticks(clock, 1)
    assert arm.pan == 0.02 and len(arm.writes) == 11


def test_real_time_refuses_a_stale_command_and_caps_a_pause(arm):
    clock = RealTimeClock(arm, lambda: arm.now)
    clock.command(pan(0.005, stamp=START - 600 * MS))
    assert not arm.writes and arm.controller.interventions["refused"] == 1
    arm.now += 60_000 * MS
    clock.tick()
    assert arm.twin.time == 1.0


def test_a_shadow_applies_commands_at_their_stamps_and_never_goes_back(arm):
    clock = ShadowClock(arm, lambda: arm.now)
    arm.ticks(clock, 1)
    assert arm.states == [arm.now - SHADOW_LAG_NS]
    stamp = arm.now - 50 * MS
    for given in (stamp, stamp - 900 * MS, arm.now + 900 * MS):
        clock.command(pan(0.005, given))
    assert arm.pan == 0.005 and arm.writes[1:] == [stamp] * 3
    arm.ticks(clock, 26)
    assert arm.states[1:] == [stamp, stamp + 10 * MS]


def test_lockstep_steps_only_for_the_last_stamp_and_repeats_it_meanwhile(arm):
    clock = LockstepClock(arm, steady=lambda: arm.now / 1e9)
    first = clock.stamp
    arm.ticks(clock, 25)
    clock.command(pan(0.5, first - 1))
    clock.command(pan(0.005))
    assert arm.states == [first] * 3 and arm.twin.time == 0
    clock.command(JointCommand([], stamp=first))
    assert arm.pan == 0.005 and arm.states[-1] == first + 40 * MS and arm.twin.time == 0.04
    assert not arm.controller.interventions


def test_lockstep_steps_for_each_bare_command(arm):
    clock = LockstepClock(arm)
    clock.restart()
    clock.command(JointCommand((HOME + 0.005).tolist(), bare=True))
    clock.command(JointCommand([], bare=True))
    assert arm.pan == 0.005 and arm.states[-2:] == [2040 * MS, 2080 * MS]


def test_lockstep_restarts_on_a_whole_second_and_sends_that_state_again_when_answered(arm):
    clock = LockstepClock(arm)
    clock.restart()
    for _ in range(2):
        clock.command(pan(0.0, clock.stamp))
    assert arm.states == [2000 * MS, 2000 * MS, 2040 * MS, 2080 * MS]


def test_lockstep_runs_a_slow_move_without_commands(arm):
    arm.twin.restart(HOME + 0.1)
    clock = LockstepClock(arm)
    arm.controller.home()
    arm.ticks(clock, 100)
    assert arm.controller.mode is Mode.ACTIVE and 0 < arm.twin.time < 3
