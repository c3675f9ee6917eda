import json

import numpy as np
import pytest

from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from simreal_ros.sysid.fit import fit_twin
from simreal_ros.sysid.plausibility import doubts
from support import SAMPLES, simreal
from support.datasets import teleoperated, write_lerobot_v2

CASES = SAMPLES / "sources"


@pytest.fixture(scope="module")
def honest():
    source = load_source(CASES / "wrong-fps" / "true-30hz")
    return fit_twin(source), source


def test_a_true_frame_rate_raises_no_doubt(honest):
    twin, source = honest
    assert doubts(twin, [source]) == []


def test_sysid_warns_of_frames_that_came_slower_than_stated(tmp_path):
    done = simreal("sysid", CASES / "wrong-fps" / "really-15hz", "--out", tmp_path / "twin.yaml", "--json")
    (warning,) = json.loads(done.stdout)["warnings"]
    assert "frame rate" in warning and "looks wrong" in warning and "--true-fps" in warning
    assert done.stderr.count("looks wrong") == 1


def test_frames_that_came_faster_than_stated_are_doubted():
    source = load_source(CASES / "wrong-fps" / "really-90hz")
    (warning,) = doubts(fit_twin(source), [source])
    assert "looks wrong" in warning and "at least" in warning


def test_the_true_rate_gives_back_the_servos_speed(honest):
    source = load_source(CASES / "wrong-fps" / "really-15hz", true_fps=15)
    twin = fit_twin(source)
    assert doubts(twin, [source]) == []
    speeds = [np.median([servo.max_velocity for servo in each.joints.values()]) for each in (twin, honest[0])]
    assert speeds[0] == pytest.approx(speeds[1], rel=0.1)


def test_a_fit_that_is_no_better_than_the_default_is_doubted(honest):
    twin, source = honest
    held = twin.held_out.model_copy(update={"error": twin.held_out.baselines["default"]})
    (warning,) = doubts(twin.model_copy(update={"held_out": held}), [source])
    assert "no better than the default" in warning


def test_a_bags_measured_times_are_not_blamed(honest):
    twin = honest[0]
    late = {name: servo.model_copy(update={"delay": 0.15}) for name, servo in twin.joints.items()}
    (warning,) = doubts(
        twin.model_copy(update={"joints": late}), [load_source(CASES / "bags" / "trajectory")]
    )
    assert "150 ms" in warning and "--commands" in warning and "frame rate" not in warning


def test_one_frame_a_second_is_refused_as_too_slow(tmp_path):
    _, command, _ = teleoperated(60, fps=1)
    # At that rate each position is the last command, which must not be taken for hand-guided data.
    write_lerobot_v2(tmp_path, [(np.arange(60.0), command, np.roll(command, 1, axis=0))])
    with pytest.raises(InputError, match="1 frames a second, which is too slow to fit"):
        fit_twin(load_source(tmp_path))
