import json

import pytest

from simreal_ros.arm.calibration import load_calibration
from simreal_ros.arm.profile import profile_path
from simreal_ros.errors import InputError
from support import SAMPLES

FOLDER = SAMPLES / "sources" / "prefixed-calibration"


@pytest.mark.parametrize(
    ("file", "choice", "prefix"),
    [
        ("lekiwi.json", "", "arm_"),
        ("two-arms.json", ":left", "left_arm_"),
        ("two-arms.json", ":Right_Arm", "right_arm_"),
    ],
)
def test_an_arm_is_found_among_a_robots_motors(file, choice, prefix):
    motors = json.loads((FOLDER / file).read_text())
    expected = {name.removeprefix(prefix): entry for name, entry in motors.items() if name.startswith(prefix)}
    assert load_calibration(f"{FOLDER / file}{choice}").to_dict() == expected


@pytest.mark.parametrize("choice", ["", ":arm", ":middle"])
def test_of_two_arms_one_must_be_named(choice):
    with pytest.raises(InputError, match=r"two-arms.json:left_arm or .*two-arms.json:right_arm"):
        load_calibration(f"{FOLDER / 'two-arms.json'}{choice}")


def test_each_of_two_arms_has_its_own_profile():
    names = [profile_path(FOLDER / f"two-arms.json:{arm}").name for arm in ("left", "Left_Arm", "right")]
    assert names == ["two-arms.left.simreal.yaml"] * 2 + ["two-arms.right.simreal.yaml"]


def test_a_prefixed_arm_that_lacks_a_joint_is_refused_by_its_name(tmp_path):
    motors = json.loads((FOLDER / "lekiwi.json").read_text())
    del motors["arm_wrist_roll"]
    (tmp_path / "a.json").write_text(json.dumps(motors))
    with pytest.raises(InputError, match=r"it lacks wrist_roll\."):
        load_calibration(tmp_path / "a.json")
