"""A panel goes on in the geometry that it began in. The sample was scored by version 0.1 itself."""

import shutil
from dataclasses import asdict

import mujoco
import pytest

from simreal_ros import files
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, RELEASE_GEOMETRY, Geometry
from simreal_ros.arm.joints import ARM_JOINTS
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.run import PanelRequest, run_panel
from simreal_ros.twin.file import load_geometry, load_twin, save_twin
from support import SAMPLES

SAMPLE = SAMPLES / "panel-v1-pick-place"
POLICIES = ["scripted:skill=0.9", "reacher.py:Reacher"]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLE, tmp_path / "released"))
    return tmp_path / "released"


def test_a_released_panel_repeats_its_scores_with_a_users_own_kinematics(here):
    released = Panel(SAMPLE)
    if not released.plan.software.endswith(f"MuJoCo {mujoco.__version__}"):
        pytest.skip("another MuJoCo gives other digits")
    (here / "scores.csv").unlink()
    resumed = run_panel(here, PanelRequest(task="pick_place", policies=POLICIES, seeds=3), workers=1)
    assert len(released.results) == 6 and resumed.results.keys() == released.results.keys()
    for run, result in released.results.items():  # Another processor can change the last digit.
        assert asdict(resumed.results[run]) == pytest.approx(asdict(result), abs=2e-5)
    assert load_geometry(Panel(here).rig_geometry("real")) == RELEASE_GEOMETRY
    fresh = run_panel(here / "new", PanelRequest(task="pick_place", policies=POLICIES, seeds=1), workers=1)
    assert fresh.plan.setup.geometry == DEFAULT_GEOMETRY and fresh.policies == released.policies
    assert all(result != released.results[run] for run, result in fresh.results.items())
    assert fresh.rig_geometry("real") == ""


def test_a_panel_takes_the_twins_geometry_or_else_the_trimmed_arms(here):
    def begun(name, **request):
        request = PanelRequest(
            task="reach", policies=["scripted"], seeds=1, calibration="arm.json", **request
        )
        panel = run_panel(here / name, request, workers=1)
        assert all(result.success for result in panel.results.values())
        return panel

    files.write_json(here / "arm.json", DEFAULT_CALIBRATION.to_dict())
    files.write_yaml(here / "arm.simreal.yaml", {"trim": dict.fromkeys(ARM_JOINTS, -0.03)})
    assert begun("trimmed").plan.setup.geometry.zeros == RELEASE_GEOMETRY.zeros
    own = Geometry(zeros={"elbow_flex": 0.05}, table=-0.03)
    save_twin(here / "own.yaml", load_twin().model_copy(update={"geometry": own}))
    panel = begun("own", twin="own.yaml")
    assert panel.plan.setup.geometry == load_geometry(panel.rig_geometry("real")) == own
    assert panel.rig_geometry("emulated") == ""


def test_the_sample_of_version_2_opens_in_its_own_geometry():
    panel = Panel(SAMPLES / "panel-v2")
    assert (panel.plan.version, panel.plan.setup.geometry.revision) == (2, 2)
    assert [row.success for row in panel.rows()] == [True]
