import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from simreal_ros.arm.joints import HOME
from simreal_ros.arm.kinematics import solve_ik
from simreal_ros.arm.profile import load_profile
from simreal_ros.first_run.report import FirstRunReport
from simreal_ros.twin.file import load_twin
from support import SAMPLES, simreal
from support.emulator import CALIBRATION_FILE, emulated_arm
from support.terminal import OnTerminal

pytest.importorskip("rclpy", reason="needs ROS 2, sourced or from the ros extra")


def outcomes(folder):
    return [step["outcome"] for step in json.loads((folder / "first-run.json").read_text())["steps"].values()]


@pytest.fixture
def rig(tmp_path):
    (home := tmp_path / "Jo Private").mkdir()
    calibration, out = shutil.copy(CALIBRATION_FILE, home / "my arm.json"), home / "run"
    with emulated_arm(home / "port") as arm:
        yield arm, out, ["first-run", "--port", arm.link, "--calibration", calibration, "--out", out]


@pytest.mark.readme
def test_an_owner_is_led_to_a_twin_and_nothing_moves_unasked(rig):
    arm, out, command = rig
    folded = arm.state()["position"]
    with OnTerminal(*command, "--duration", 10, stdin_too=True) as terminal:
        if terminal.expect_any("all the same?", "Enter alone skips it.") == "all the same?":
            terminal.type("y\n", then="Enter alone skips it.")  # A busy host makes replies late.
        terminal.type("\n", then="close to the base")
        for reach, question in ((0.15, "as far out"), (0.25, "Fold the arm")):
            arm.hold(solve_ik([reach, 0.0, 0.005], seed=HOME, approach=(0, 0, -1)))
            terminal.type("\n", then=question)
        arm.hold(folded)
        arm.hold(None)
        terminal.type("\n", then="move by 14°")
        assert not any(arm.state()["torque"])
        terminal.type("y\n", then="swing 15°")
        assert not any(arm.state()["torque"])
        terminal.type("y\n", then="Press Enter to stop it.")
        terminal.type("\n", then="hold itself up?")
        stopped = arm.state()["goal"]
        terminal.type("y\n", then="move quickly")
        assert arm.state()["goal"] == stopped and all(arm.state()["torque"])
        terminal.type("y\n", then="Attach")
        assert terminal.finish() == 0 and not any(arm.state()["torque"])
    text = (out / "first-run.json").read_text()
    report, sample = json.loads(text), json.loads((SAMPLES / "first-run-v1.json").read_text())
    assert outcomes(out) == ["passed"] * 6 and report["passed"] and report["backend"] == "emulated"
    assert all(report["steps"][name].keys() >= step.keys() for name, step in sample["steps"].items())
    assert not any(word in text for word in ("Private", "my arm", "pytest"))
    assert np.abs(load_profile(command[4]).rest_rad - folded).max() < 0.1
    assert load_twin(out / "twin.yaml").emulated


def test_a_step_that_fails_ends_the_run_before_anything_moves(rig):
    arm, out, command = rig
    said = simreal(*command, input="y\ns\ns\ns\n", expect=1).stdout
    assert "only once both the table and the rest pose" in said
    assert outcomes(out) == ["passed", "failed"] + ["not run"] * 4 and not arm.state()["goal_writes"]


def test_no_path_but_a_devices_reaches_the_file(tmp_path):
    report = FirstRunReport(tmp_path, ["one"], backend="real", private=[Path("/home/Jo Private/arm.json")])
    problem = (
        "Run `simreal rest --port /dev/ttyACM0 --calibration /home/Jo Private/arm.json` or see ~/jo/a.txt."
    )
    report.note("one", problem=problem, found=[{"file": Path("jo.json"), "unit": "1 rad/s in follower/stop"}])
    assert json.loads(report.path.read_text())["steps"]["one"] == {
        "outcome": "not run",
        "problem": "Run `simreal rest --port /dev/ttyACM0 --calibration <path>` or see <path>.",
        "found": [{"file": "<path>", "unit": "1 rad/s in follower/stop"}],
    }
