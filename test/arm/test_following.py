"""Trajectories and gripper goals over a controller and a twin, with no graph."""

import numpy as np
import pytest
from scipy.interpolate import BPoly

from simreal_ros.arm.controller import Controller
from simreal_ros.arm.envelope import MAX_SPEED, Refusal
from simreal_ros.arm.following import TrajectoryFollower
from simreal_ros.arm.goals import (
    GRIPPER_TOLERANCE_RAD,
    Ending,
    Goal,
    GripperGoal,
    JointTolerance,
    TrajectoryGoal,
)
from simreal_ros.arm.joints import ARM_JOINTS, GRIPPER, HOME
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.arm.trajectory import MAX_WAYPOINTS, Knot, Trajectory, Waypoint
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.simulation import Simulation

DT = 0.01


class Arm:
    def __init__(self, spec=None, profile=None):
        self.twin = Simulation(load_twin("default"), spec)
        self.controller = Controller(self.twin, profile=profile)
        self.follower = TrajectoryFollower(lambda: self.controller)
        self.controller.enable()
        self.run(0.3)

    def start(self, goal, **options):
        """The list that gets its outcome."""
        ended = []
        self.execution = self.follower.start(goal, on_end=ended.append, **options)
        return ended

    def run(self, seconds, until=()):
        """The goals that were written."""
        goals = []
        while len(goals) < round(seconds / DT) and not until:
            self.position = self.controller.sense().position
            self.follower.step(DT)
            goals.append(self.controller.act(DT))
            self.twin.advance(DT)
        return np.array(goals)

    def outcome(self, goal):
        self.run(8, until=(ended := self.start(goal)))
        (outcome,) = ended
        return outcome


@pytest.fixture
def arm():
    return Arm()


def pan(angle, seconds):
    return Trajectory(["shoulder_pan"], [Waypoint(seconds, [angle])])


def with_block(body, **geom):
    spec = build_spec()
    spec.body(body).add_geom(type=6, **geom)
    return spec


@pytest.mark.parametrize("order", [1, 2, 3])
def test_segments_are_the_hermite_splines_of_what_their_ends_give(order):
    times, values = [0.0, 0.3, 1.0, 1.2], np.random.default_rng(order).normal(size=(4, 3, 2))
    points = [Waypoint(time, *rows[:order]) for time, rows in zip(times[1:], values[1:], strict=True)]
    trajectory = Trajectory(ARM_JOINTS[:2], points)
    spline = BPoly.from_derivatives(times, values[:, :order])
    for time in np.arange(0.005, 1.2, 0.05):
        position, velocity = trajectory.at(time, start=Knot(0.0, values[0]))
        assert position == pytest.approx(spline(time)) and velocity == pytest.approx(spline(time, 1))


@pytest.mark.parametrize(
    ("names", "points", "reason"),
    [
        ([], [(1, [])], "no joints"),
        (["elbow"], [(1, [0])], "unknown joint 'elbow'"),
        (["gripper"] * 2, [(1, [0, 0])], "twice"),
        (["gripper"], [], "0 points"),
        (["gripper"], [(1, [0])] * (MAX_WAYPOINTS + 1), "10001 points"),
        (["gripper"], [(1, [0]), (1, [0.1])], "rise strictly"),
        (["gripper"], [(-1, [0])], "negative"),
        (["gripper"], [(1, [], [0.1])], "0 positions"),
        (["gripper"], [(1, [0], [0, 0])], "2 velocities"),
        (["gripper"], [(1, [0], [np.nan])], "NaN"),
        (["gripper"], [(1, [0]), (2, [45]), (3, [0])], "looks like degrees"),
    ],
)
def test_a_bad_trajectory_is_refused_whole_and_the_running_one_goes_on(arm, names, points, reason):
    ended = arm.start(Goal(pan(0.1, 0.1)))
    with pytest.raises(Refusal, match=reason):
        arm.start(Goal(Trajectory(names, [Waypoint(*point) for point in points])))
    arm.run(0.2)
    assert ended[0].succeeded


def test_it_is_followed_on_time_from_the_last_goal_and_succeeds_once_the_arm_is_still(arm):
    before = arm.controller.applied
    ended = arm.start(TrajectoryGoal(pan(0.5, 1.0)))
    goals = arm.run(1.0)
    assert goals[:, 0] == pytest.approx(np.linspace(before[0], 0.5, 101)[1:]) and not ended
    assert np.all(goals[:, 1:] == before[1:])
    arm.run(1.0, until=ended)
    assert ended[0].ending is Ending.REACHED and abs(arm.position[0] - 0.5) < 0.02


def test_its_stamp_shifts_it_unless_another_clock_made_it(arm):
    points = [Waypoint(0, [0.0]), Waypoint(1, [0.2])]
    arm.start(Goal(Trajectory(["shoulder_pan"], points)), age=0.1)
    assert arm.run(0.4)[-1, 0] == pytest.approx(0.1)
    arm.start(Goal(pan(0.3, 0.5)), age=-0.5)
    assert arm.run(0.5)[-1, 0] == pytest.approx(0.2)
    for age, reason in ((2.0, "ended 1.00 s ago"), (-1e9, "starts in")):
        with pytest.raises(Refusal, match=reason):
            arm.start(Goal(pan(0.0, 1.0)), age=age)


def test_one_that_is_too_fast_gets_the_envelopes_speed_and_succeeds_only_on_arrival(arm):
    arm.outcome(Goal(pan(0.0, 0.1)))
    ended = arm.start(TrajectoryGoal(pan(1.8, 0.1)))
    assert np.diff(arm.run(3, until=ended)[:, 0]).max() == pytest.approx(MAX_SPEED[0] * DT)
    assert ended[0].succeeded and abs(arm.position[0] - 1.8) < 0.03
    assert arm.outcome(TrajectoryGoal(pan(-1.2, 0.0))).succeeded and abs(arm.position[0] + 1.2) < 0.03


def test_one_that_ends_below_the_floor_fails_and_says_so():
    arm = Arm(profile=ArmProfile(floor=0.08))
    outcome = arm.outcome(TrajectoryGoal(Trajectory(["shoulder_lift"], [Waypoint(1.0, [0.6])])))
    assert outcome.ending is Ending.OFF_GOAL and "floor" in outcome.reason


def test_one_that_is_blocked_fails_and_stops_pushing():
    arm = Arm(with_block("world", pos=(0.2, -0.12, 0.15), size=(0.1, 0.03, 0.15)))
    assert arm.outcome(TrajectoryGoal(pan(1.2, 1.0))).ending is Ending.OFF_GOAL
    assert abs(arm.run(0.5)[-1, 0] - arm.position[0]) < 0.03 and arm.position[0] < 0.8


def test_a_spline_that_swings_far_outside_the_limits_is_halted(arm):
    outcome = arm.outcome(Goal(Trajectory(["shoulder_pan"], [Waypoint(2.0, [0.0], [-12.0])])))
    assert outcome.ending is Ending.HALTED and "between its points" in outcome.reason


def test_tolerances_abort_and_hold(arm):
    off = arm.outcome(TrajectoryGoal(pan(1.5, 0.5), path=[JointTolerance("shoulder_pan", 0.05)]))
    assert off.ending is Ending.OFF_PATH and "shoulder_pan" in off.reason and "0.05 rad" in off.reason
    assert np.ptp(arm.run(0.5)[:, 0]) == 0 and arm.position[0] < 0.2
    assert arm.outcome(TrajectoryGoal(pan(1.5, 0.3), goal_time=0.02)).ending is Ending.OFF_GOAL
    tight = [JointTolerance("shoulder_pan", 1e-6)]
    assert arm.outcome(TrajectoryGoal(pan(0.5, 0.5), goal=tight)).ending is Ending.OFF_GOAL
    erased = [JointTolerance("shoulder_pan", -1, -1)]
    assert arm.outcome(TrajectoryGoal(pan(-1.5, 0.3), goal=erased, goal_time=0.02)).succeeded
    ended = arm.start(TrajectoryGoal(pan(-1.0, 0.2), goal=tight, goal_time=-1))
    arm.run(3)
    assert not ended
    for bad in (JointTolerance("elbow", 0.1), JointTolerance("gripper", -2)):
        with pytest.raises(Refusal):
            TrajectoryGoal(pan(0, 1), path=[bad])


def test_cancelling_holds_its_joints_and_leaves_the_gripper_to_its_own_goal(arm):
    jaws = arm.start(GripperGoal(1.3, start=HOME[GRIPPER], speed=1.0))
    ended = arm.start(TrajectoryGoal(pan(1.0, 1.0)))
    assert arm.run(0.5)[-1, GRIPPER] == pytest.approx(0.8, abs=0.01)
    arm.follower.cancel(arm.execution)
    cancelled_at = arm.position[0]
    arm.run(1.5)
    assert ended[0].ending is Ending.CANCELLED and abs(arm.position[0] - cancelled_at) < 0.03
    assert jaws[0].ending is Ending.REACHED


def test_a_newer_trajectory_takes_over_with_no_jump_in_position_or_speed(arm):
    first = arm.start(TrajectoryGoal(pan(1.0, 1.0)))
    before = arm.run(0.5)
    second = arm.start(TrajectoryGoal(Trajectory(["shoulder_pan"], [Waypoint(1.0, [0.0], [0.0])])))
    speeds = np.diff(np.vstack([before, arm.run(2, until=second)])[:, 0]) / DT
    assert first[0].ending is Ending.PREEMPTED and second[0].succeeded
    assert np.abs(np.diff(speeds)).max() < 0.1


@pytest.mark.parametrize("interruption", ["stop", "disable", "home"])
def test_nothing_goes_on_after_an_interruption_even_one_between_two_cycles(arm, interruption):
    ended = arm.start(Goal(pan(1.0, 3.0)))
    arm.run(0.3)
    getattr(arm.controller, interruption)()
    with pytest.raises(Refusal):
        arm.start(Goal(pan(1.0, 1.0)))
    arm.controller.enable()
    arm.run(3)
    assert [outcome.ending for outcome in ended] == [Ending.HALTED] and arm.position[0] < 0.15


def test_free_jaws_reach_any_goal_and_jaws_on_an_object_stall_and_keep_their_grip(arm):
    for position in (1.2, 1.15, 0.1, 0.5, 2.0):
        assert arm.outcome(GripperGoal(position, start=arm.position[GRIPPER])).ending is Ending.REACHED
    spec = with_block("gripper", name="held", pos=(0.007, 0, -0.085), size=(0.015, 0.015, 0.015))
    spec.add_pair(geomname1="held", geomname2="moving_pad")
    arm = Arm(spec)
    arm.outcome(GripperGoal(1.0, start=arm.position[GRIPPER]))
    assert arm.outcome(GripperGoal(-0.17, start=1.0)).ending is Ending.STALLED
    assert arm.outcome(TrajectoryGoal(pan(0.3, 0.3))).succeeded
    assert arm.controller.applied[GRIPPER] < arm.position[GRIPPER] - GRIPPER_TOLERANCE_RAD
