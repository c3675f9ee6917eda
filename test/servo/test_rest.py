"""``simreal rest`` never drops a raised arm unasked."""

import contextlib
import json
import signal

import numpy as np
import pytest

from simreal_ros.arm.joints import GRIPPER, HOME
from simreal_ros.arm.motion import PEAK_SPEED
from simreal_ros.servo.follower import ServoFollower
from support import simreal, wait_for
from support.emulator import CALIBRATION, PROFILE


@pytest.fixture
def raised(live_arm, link):
    live_arm.hold(HOME)
    with contextlib.closing(ServoFollower(link, CALIBRATION)) as follower:
        follower.set_torque(True)
    live_arm.hold(None)
    return live_arm


def test_it_moves_slowly_and_lets_go_only_at_rest(raised, talk):
    dialogue = talk("rest")
    state = wait_for(lambda: not all((state := raised.state())["torque"]) and state, "torque to go off")
    assert state["position"][:GRIPPER] == pytest.approx(PROFILE.rest_rad[:GRIPPER], abs=0.05)
    assert "at rest" in dialogue.end()
    times, ticks = zip(*raised.goals(), strict=True)
    travel = np.abs(np.subtract(*CALIBRATION.to_radians([ticks[-1], ticks[0]])))
    assert np.all(travel / (times[-1] - times[0]) < PEAK_SPEED)
    assert "already off" in talk("rest").end()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGTSTP])
def test_a_signal_freezes_it_on_the_way(raised, talk, number):
    dialogue = talk("rest")
    wait_for(lambda: raised.state()["position"][2] > HOME[2] + 0.08, "the arm to set off")
    dialogue.process.send_signal(number)
    assert "--release" in dialogue.end(expect=130)
    raised.advance(1.0)
    state = raised.state()
    assert all(state["torque"])
    assert state["position"][2] < PROFILE.rest_rad[2] - 0.2


def test_a_blocked_arm_goes_on_holding(raised, link):
    raised.inject("jam:elbow_flex")
    assert "in the way" in simreal("rest", "--port", link, expect=2).stderr
    assert all(raised.state()["torque"])


def test_without_a_rest_pose_it_asks_for_a_hand(raised, link, talk, tmp_path):
    (file := tmp_path / "bare.json").write_text(json.dumps(CALIBRATION.to_dict()))
    assert "--release" in simreal("rest", "--port", link, "--calibration", file, "--yes", expect=2).stderr
    dialogue = talk("rest", "--calibration", file)
    dialogue.hear("Hold the arm")
    assert all(raised.state()["torque"])
    dialogue.answer()
    dialogue.end()
    assert not any(raised.state()["torque"])


def test_release_works_on_an_arm_that_the_driver_refuses(raised, link):
    raised.inject("voltage")
    assert "--release" in simreal("rest", "--port", link, expect=2).stderr
    assert all(raised.state()["torque"])
    simreal("rest", "--port", link, "--release", "--yes")
    assert not any(raised.state()["torque"])
