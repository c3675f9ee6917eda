import pytest

from simreal_ros.arm.profile import load_profile
from simreal_ros.errors import InputError
from support import SAMPLES


def test_version_1_opens_whole():
    profile = load_profile(SAMPLES / "profile-v1.json")
    assert profile.home_rad.tolist() == [0.0, -0.8, 0.5, 1.3, 0.0, 0.3]
    assert profile.rest_rad.tolist() == [0.0, -1.8, 1.6, 1.1, 0.0, -0.1]
    assert (profile.floor, profile.trim_rad.tolist()) == (-0.012, [0, 0, 0.05, 0, 0, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 3", "newer release"),
        ("flor: 0", "did you mean 'floor'"),
        ("rest: {gripper: 0}", "nothing is given for shoulder_pan"),
        ("trim: {elbow_flex: 5}", "trim.elbow_flex"),
    ],
)
def test_a_bad_profile_names_the_cause(tmp_path, text, message):
    (tmp_path / "arm.simreal.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_profile(tmp_path / "arm.json")
