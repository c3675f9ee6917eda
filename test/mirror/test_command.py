import json

import pytest

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.cli import main
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import load_twin, save_twin
from support.demonstrations import PLACES, demonstrations
from support.episodes_in_twin import roll_out
from support.twins import write_csv


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return str(write_csv(tmp_path_factory.mktemp("demonstrations") / "<b>.csv", *demonstrations()))


def test_demonstrations_become_a_twin_and_a_task_that_can_be_solved(recording, tmp_path, capsys):
    out = tmp_path / "new" / "bench"
    assert main(["mirror", recording, "--out", str(out), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["replay"] == {"episodes": 6, "carried": 6, "carried_displaced": 0}
    page = (out / "report.html").read_text()
    assert "6 of 6" in page and "too few" in page and "<b>" not in page
    assert len((out / "task.yaml").read_text().splitlines()) < 25
    world = World(load_twin(out / "twin.yaml"), load_task(out / "task.yaml"))
    assert roll_out(world, "scripted").score.success and not roll_out(world, "hold").score.success

    edited = (out / "task.yaml").read_text() + "# mine\n"
    (out / "task.yaml").write_text(edited)
    assert main(["mirror", recording, "--out", str(out)]) == 2
    assert "--overwrite" in capsys.readouterr().err and (out / "task.yaml").read_text() == edited


def test_demonstrations_without_grasps_give_a_task_with_no_scene(tmp_path, capsys):
    recording = write_csv(tmp_path / "waving.csv", *demonstrations(PLACES[:2], present=False))
    assert main(["mirror", str(recording), "--out", str(tmp_path), "--time-limit", "0"]) == 2
    assert "--time-limit" in capsys.readouterr().err
    (arm := tmp_path / "my arm.json").write_text(json.dumps(DEFAULT_CALIBRATION.to_dict()))
    flags = ["--out", str(tmp_path), "--time-limit", "12.5", "--calibration", str(arm)]
    assert main(["mirror", str(recording), *flags]) == 0
    printed = capsys.readouterr().out
    assert f"--hardware-type real --calibration '{arm}' --out study" in printed
    assert "not of carrying one object" in printed and "was not tested" in printed
    task = load_task(tmp_path / "task.yaml")
    assert not task.has_scene and task.time_limit == 12.5


def test_fidelity_counts_and_draws_the_grasps_of_a_weak_twin(recording, tmp_path, capsys):
    twin = load_twin()
    limp = twin.model_copy(update={"settings": twin.settings.model_copy(update={"gripper_torque_limit": 0})})
    save_twin(tmp_path / "limp.yaml", limp)
    page = tmp_path / "f.html"
    for name, carried in (("default", 3), (str(tmp_path / "limp.yaml"), 0)):
        assert (
            main(
                ["fidelity", recording, "--episodes", "0-2", "--twin", name, "--json", "--report", str(page)]
            )
            == 0
        )
        assert json.loads(capsys.readouterr().out)["replay"]["carried"] == carried
        assert ("<svg" in page.read_text()) == (carried == 0)
