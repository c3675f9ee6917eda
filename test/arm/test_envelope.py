import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, load_calibration
from simreal_ros.arm.envelope import MAX_SPEED, OVERSHOOT_RAD, RAMP_SPEED, Envelope, Hindrance, Refusal
from simreal_ros.arm.joints import HOME, JOINTS
from simreal_ros.arm.kinematics import clearance
from simreal_ros.episodes.source import load_source

LOWER, UPPER = DEFAULT_CALIBRATION.limits
poses = arrays(float, 6, elements=st.floats(0, 1)).map(lambda share: LOWER + share * (UPPER - LOWER))


def travel(envelope, goal, target, steps, dt=0.01):
    goals = [goal]
    for _ in range(steps):
        goals.append(envelope.step(goals[-1], target, dt)[0])
    return np.array(goals)


@pytest.mark.parametrize("trim", [-1.5, 1.5])
def test_a_trimmed_roll_keeps_off_both_its_stops_and_its_encoders_seam(trim):
    envelope = Envelope(DEFAULT_CALIBRATION, trim=trim * np.eye(6)[4])
    assert LOWER[4] <= envelope.lower[4] < envelope.upper[4] <= UPPER[4]
    assert -np.pi < envelope.lower[4] - trim < envelope.upper[4] - trim < np.pi


@given(st.lists(st.floats() | st.floats(-2.2, 2.2), max_size=8))
def test_any_values_are_refused_or_end_within_the_limits_and_near_what_was_asked(values):
    try:
        target = Envelope(DEFAULT_CALIBRATION).admit(values, previous=HOME)
    except Refusal:
        near = len(values) == 6 and np.all(
            (values >= LOWER - OVERSHOOT_RAD) & (values <= UPPER + OVERSHOOT_RAD)
        )
        assert not near
    else:
        assert np.all((target >= LOWER) & (target <= UPPER))
        assert np.abs(target - values).max() <= OVERSHOOT_RAD + 1e-12


@given(poses, st.permutations(range(6)))
def test_the_order_of_named_joints_does_not_matter(pose, order):
    names = [JOINTS[joint] for joint in order]
    assert np.allclose(Envelope(DEFAULT_CALIBRATION).admit(pose[order], previous=HOME, names=names), pose)


@given(st.lists(poses, min_size=1, max_size=4), st.sampled_from([0.01, 1 / 30, 5.0]))
def test_no_commands_take_the_goal_too_fast_into_the_floor_or_into_the_arm(commands, dt):
    envelope, goal, target = Envelope(DEFAULT_CALIBRATION, floor=0.0), HOME, HOME
    for command in commands:
        target = envelope.admit(command, previous=target)
        goals = travel(envelope, goal, target, 80, dt)
        assert np.all(np.abs(np.diff(goals, axis=0)) <= np.multiply(MAX_SPEED, min(dt, 0.1)) + 1e-9)
        height, gap = np.min([clearance(goal) for goal in goals], axis=0)
        assert height >= envelope.floor - 1e-6 and gap >= -1e-6
        goal = goals[-1]


def test_the_floor_and_the_arm_itself_do_stop_a_goal():
    envelope = Envelope(DEFAULT_CALIBRATION, floor=0.0)
    below = np.array([0, 1.2, 0.3, 0.5, 0, 0])
    assert envelope.step(travel(envelope, HOME, below, 400)[-1], below, 0.01)[1] is Hindrance.FLOOR
    samples = np.random.default_rng(0).uniform(LOWER, UPPER, (5000, 6))
    inside = next(pose for pose in samples if clearance(pose)[1] < -0.01 and clearance(pose)[0] > 0.02)
    assert envelope.obstacle(inside, start=HOME) is Hindrance.COLLISION


def test_motion_away_from_the_floor_is_allowed_from_below_it():
    envelope, below = Envelope(DEFAULT_CALIBRATION, floor=0.0), np.array([0, 0.9, 0.3, 0.5, 0, 0])
    assert clearance(below)[0] < envelope.floor
    assert np.allclose(travel(envelope, below, HOME, 400)[-1], HOME)


def test_a_far_command_is_ramped_to_and_a_stream_of_near_ones_is_not():
    envelope, pan = Envelope(DEFAULT_CALIBRATION), np.eye(6)[0]
    envelope.step(HOME, HOME, 0.01)
    near = envelope.admit(HOME + 0.3 * pan, previous=HOME)
    assert envelope.step(HOME, near, 0.01)[0][0] == pytest.approx(MAX_SPEED[0] * 0.01)
    far = envelope.admit(HOME + 1.5 * pan, previous=near)
    assert envelope.step(near, far, 0.01)[0][0] == pytest.approx(0.3 + RAMP_SPEED * 0.01)


@pytest.mark.parametrize(
    ("arm", "file"), [("right", "desk-right-follower.json"), ("right", None), ("left", None)]
)
def test_real_teleoperation_is_never_refused_or_held_back(shared_data, arm, file):
    calibration = load_calibration(shared_data / "calibration" / file) if file else DEFAULT_CALIBRATION
    episodes = load_source(shared_data / "two-arm-desk", arm=arm).episodes
    assert sum(len(episode.command) for episode in episodes) == 35_144
    for episode in episodes:
        envelope, behind = Envelope(calibration), []
        goal = target = episode.position[0]
        for command in episode.command:
            target = envelope.admit(command, previous=target)
            goal, obstacle = envelope.step(goal, target, 1 / 30)
            assert obstacle is None
            behind.append(np.abs(goal - target).max())
        assert max(behind[30:]) < 0.01
