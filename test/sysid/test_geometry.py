import dataclasses

import mujoco
import numpy as np
import pytest

from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, RELEASE_GEOMETRY, Geometry
from simreal_ros.arm.joints import GRIPPER, HOME
from simreal_ros.arm.kinematics import fingertip_height, gripper_pose
from simreal_ros.report.geometry import geometry_json, geometry_text
from simreal_ros.sysid.fidelity import PredictionErrors
from simreal_ros.sysid.fit import fit_twin, recorded_geometry
from simreal_ros.sysid.geometry import MAKERS_STOPS, estimate_geometry
from simreal_ros.sysid.geometry_evidence import shut_reading
from simreal_ros.sysid.mjcf import export_mjcf
from simreal_ros.sysid.replay import replay
from simreal_ros.sysid.samples import Samples
from simreal_ros.twin.file import Stops, load_twin, save_twin
from support import SAMPLES, hidden_rig
from support.twins import as_source, excitation, record

TRUTH = Geometry(
    zeros={"shoulder_lift": 0.06, "elbow_flex": -0.17, "wrist_flex": 0.09}, jaws_meet=0.25, table=-0.025
)


@pytest.fixture(scope="module")
def demonstrations(tmp_path_factory):
    episodes = hidden_rig.in_twin(TRUTH, 16, landings=0.8)
    return as_source(tmp_path_factory.mktemp("hidden") / "demonstrations.csv", *episodes)


@pytest.fixture(scope="module")
def twin(demonstrations):
    return fit_twin(demonstrations)


@pytest.fixture(scope="module")
def in_the_air():
    return record(load_twin(), excitation(10))


def estimated(episode, stops=None):
    return estimate_geometry([Samples.of(episode)], [episode.position], stops or {}, DEFAULT_GEOMETRY)


def test_hidden_zeros_jaws_and_table_are_found(twin):
    assert hidden_rig.fingertip_errors(DEFAULT_GEOMETRY, TRUTH)[0].mean() > 0.015
    assert hidden_rig.fingertip_errors(twin.geometry, TRUTH)[0].mean() < 0.004
    assert twin.geometry.jaws_meet == pytest.approx(TRUTH.jaws_meet, abs=0.01)
    found = geometry_json(twin)
    assert {"shoulder_pan", "wrist_roll"} <= set(found["undetermined"]) and found["grasps"] == 16
    assert not {"shoulder_lift", "jaws_meet"} & set(found["undetermined"])
    for name in MAKERS_STOPS:
        assert abs(found["zeros"][name] - getattr(TRUTH.zeros, name)) < 3 * found["uncertainty"][name]


def test_a_replay_meets_the_table_that_was_found(twin, tmp_path):
    unseen = as_source(tmp_path / "unseen.csv", *hidden_rig.in_twin(TRUTH, 3, seed=1, landings=1))
    free, stopped = (replay(one, unseen) for one in (twin.model_copy(update={"geometry": None}), twin))
    assert fingertip_height(np.concatenate(free), TRUTH).min() < -0.006
    assert fingertip_height(np.concatenate(stopped), TRUTH).min() > -0.003
    errors = [PredictionErrors.of(unseen.episodes, angles).arm_error for angles in (stopped, free)]
    assert errors[0] < errors[1]


def test_the_file_and_the_mjcf_carry_it(twin, tmp_path):
    save_twin(tmp_path / "twin.yaml", twin)
    assert load_twin(tmp_path / "twin.yaml") == twin
    assert load_twin(SAMPLES / "twin-v2.yaml").knows_table
    exported = load_twin("stock").model_copy(update={"geometry": twin.geometry})
    model = mujoco.MjModel.from_xml_string(export_mjcf(exported).xml)
    data = mujoco.MjData(model)
    data.qpos[:] = HOME
    mujoco.mj_kinematics(model, data)
    np.testing.assert_allclose(
        data.site("gripperframe").xpos, gripper_pose(HOME, twin.geometry)[0], atol=1e-5
    )
    assert model.joint("gripper").range[0] == pytest.approx(twin.geometry.jaws_meet, abs=1e-5)


def test_motion_in_the_air_determines_nothing_and_says_so(in_the_air):
    found = estimated(in_the_air)
    np.testing.assert_allclose(found.geometry.offsets, DEFAULT_GEOMETRY.offsets, atol=1e-3)
    assert abs(found.geometry.table) < 1e-3 and len(found.fit.undetermined) == 7
    twin = load_twin().model_copy(update={"geometry": found.geometry, "geometry_fit": found.fit})
    assert not twin.knows_table and "press the fingertips on the table" in geometry_text(twin)[-1]


def test_a_stop_gives_its_joints_zero(in_the_air):
    # A sweep that fell 10° short of the lower stop puts the zero 5° nearer to the upper one.
    zero = DEFAULT_GEOMETRY.zeros.elbow_flex + np.radians(5)
    found = estimated(in_the_air, {"elbow_flex": Stops(upper=MAKERS_STOPS["elbow_flex"][1] - zero)})
    assert found.geometry.zeros.elbow_flex == pytest.approx(zero, abs=np.radians(0.5))
    assert "elbow_flex" not in found.fit.undetermined and "shoulder_lift" in found.fit.undetermined


def test_jaws_that_only_ever_close_on_an_object_are_not_taken_to_meet_there(demonstrations):
    def never_shut(episode):
        first = np.argmax(episode.position[:, GRIPPER] > TRUTH.jaws_meet + 0.5)
        kept = slice(first, -2 * hidden_rig.RATE)
        series = ("time", "position", "command_time", "command")
        return Samples.of(
            dataclasses.replace(episode, **{name: getattr(episode, name)[kept] for name in series})
        )

    assert shut_reading(list(map(never_shut, demonstrations.episodes)), DEFAULT_GEOMETRY.jaws_meet) is None


def test_a_recording_of_trimmed_angles_is_not_corrected_twice(demonstrations):
    trimmed = Geometry(zeros=RELEASE_GEOMETRY.zeros)
    episode = dataclasses.replace(demonstrations.episodes[0], metadata={"geometry": trimmed.model_dump()})
    assert recorded_geometry(dataclasses.replace(demonstrations, episodes=(episode,))) == trimmed
    assert recorded_geometry(demonstrations) == DEFAULT_GEOMETRY
