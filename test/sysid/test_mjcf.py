import mujoco
import numpy as np
import pytest

from simreal_ros.sysid.fidelity import PredictionErrors
from simreal_ros.sysid.mjcf import export_mjcf, replay_mjcf
from simreal_ros.twin.file import load_twin
from support import simreal
from support.twins import changed, excitation, record


def test_the_exported_file_loads_in_plain_mujoco_and_says_what_it_lacks(tmp_path):
    said = simreal("mjcf", "default", "--out", tmp_path / "so101.xml").stdout
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "so101.xml"))
    assert model.actuator("elbow_flex").gainprm[0] == pytest.approx(load_twin().joints["elbow_flex"].kp)
    assert "acceleration limit" in said and "The cost" in said
    assert "cannot express" in (tmp_path / "so101.xml").read_text()


def test_the_stated_cost_is_small_where_mjcf_can_say_nearly_everything():
    plain = changed(
        max_velocity=1e4, max_acceleration=1e7, dead_band=0, start_torque=0, stiction=0, load_friction=0, kd=0
    )
    export, episode = export_mjcf(plain), record(plain, excitation(10))
    assert not export.lost and np.degrees(export.cost) < 0.1
    assert np.degrees(PredictionErrors.of([episode], replay_mjcf(export.xml, [episode])).arm_error) < 0.15
    assert export_mjcf(changed(plain, max_acceleration=10)).cost > 3 * export.cost
