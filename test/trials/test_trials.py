"""Trials through the real graph, driver and tracker, on the emulated rig."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from simreal_ros.arm.joints import HOME
from simreal_ros.episodes.source import load_source
from simreal_ros.twin.render import gl_problem
from simreal_ros.vision.bench_file import BenchFile, write_bench_file
from simreal_ros.vision.calibration import rendered_camera
from support import SIMREAL, simreal, wait_for
from support.emulator import CALIBRATION_FILE, emulated_arm
from support.graph import background
from support.openpi_server import OpenpiServer
from support.scores import command
from support.trials import logged, short_panel

pytestmark = pytest.mark.skipif(bool(gl_problem()), reason="the tracker needs rendered cameras")

ON_THE_TWIN = ("--hardware-type=mujoco", "--camera-fps=5", "--seed=1", "--no-twin")


def verdict(panel):
    return command("verdict", panel, "--json", "--clip-seconds=0")["tasks"]["reach"]


@pytest.mark.end_to_end
def test_unattended_trials_rest_a_hot_arm_survive_a_crash_and_reset_the_object_themselves(tmp_path):
    """Given as a real arm with a real camera, so that the path of a user's bench is the one tested."""
    panel, folder = short_panel(tmp_path, time_limit=3), tmp_path / "panel" / "trials-real"
    write_bench_file(tmp_path / "bench.yaml", BenchFile(cameras={"top": rendered_camera()}))
    with emulated_arm(tmp_path / "arm", "--task", tmp_path / "task.yaml", "--fault", "heat:58") as arm:
        arguments = [
            "trials",
            "--camera-fps=10",
            panel,
            "--hardware-type",
            "real",
            "--usb-port",
            arm.link,
            "--unattended",
            "--yes",
        ]
        arguments += [
            "--calibration",
            CALIBRATION_FILE,
            "--top-camera",
            f"{arm.url}/top",
            "--bench",
            tmp_path / "bench.yaml",
        ]
        with background(tmp_path, *arguments, "--trials", 1, "--seed", 1) as first:
            first.wait_for_log("Resting the arm")
            wait_for(lambda: not any(arm.state()["torque"]), "the arm to rest")
            assert (folder / "plan.yaml").is_file() and not logged(folder)
            arm.inject("heat:30")
            wait_for(
                lambda: [row for row in logged(folder) if row["recording"]], "the first trial", timeout=180
            )
            for pid in first.processes:
                os.kill(pid, signal.SIGKILL)
            wait_for(lambda: not first.processes, "the crash")
        output = simreal(*arguments)
    log = logged(folder)
    assert (log[0]["status"], log[0]["policy"]) == ("interrupted", log[1]["policy"])
    scored = {row["policy"]: row for row in log if row["status"] == "scored"}
    assert {(row["scored_by"], row["placed_by"]) for row in scored.values()} == {("tracker", "reset")}
    assert float(scored["scripted"]["progress"]) > 0.7 > 0.1 > float(scored["hold"]["progress"])
    for policy, row in scored.items():
        (episode,) = load_source(folder / row["recording"]).episodes
        assert (episode.metadata["policy"], episode.metadata["seed"]) == (policy, int(row["seed"]))
        assert np.allclose(episode.position[0], HOME, atol=0.1)
    assert "no evidence" in output.stdout
    assert verdict(panel)["hardware_type"] == "emulated"


@pytest.mark.end_to_end
def test_a_trial_that_the_tracker_cannot_see_waits_for_a_person(tmp_path):
    # Each cell of so small a marker is well under a pixel wide, wherever the object starts.
    panel = short_panel(tmp_path, time_limit=0.5, policies=["hold"], size=0.004, marker=3, colour="grey")
    folder = panel / "trials-emulated"
    arguments = ("trials", panel, "--hardware-type=emulated", "--camera-fps=3", "--seed=1", "--no-twin")
    simreal(*arguments, "--trials", 1, "--unattended", "--reset", "hand")
    assert [(row["status"], row["progress"]) for row in logged(folder)] == [("unscored", "")]
    assert verdict(panel)["policies"]["hold"]["unscored"] == 1
    asked = simreal(*arguments, "--terminal", input="\n0.25 n\n").stderr
    assert "Give the progress" in asked and str(next(Path(folder, "photographs").iterdir())) in asked
    assert [(row["status"], row["progress"], row["scored_by"]) for row in logged(folder)] == [
        ("scored", "0.25", "operator")
    ]


@pytest.mark.end_to_end
def test_an_object_that_cannot_be_tracked_falls_to_the_operator(tmp_path):
    panel = short_panel(tmp_path, time_limit=0.5, policies=["hold"], colour="grey")
    flags = ("--hardware-type=emulated", "--camera-fps=3", "--trials=1", "--terminal", "--no-twin")
    said = simreal("trials", panel, *flags, input="\n0,25 n\n").stderr
    assert "a person must score each trial" in said
    (row,) = logged(panel / "trials-emulated")
    assert (row["status"], row["progress"], row["scored_by"]) == ("scored", "0.25", "operator")


@pytest.mark.end_to_end
def test_a_slow_camera_gives_no_policy_away_refused_goals_are_logged_and_prints_spoil_no_json(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from simreal_ros import PolicySpec\n"
        "print('loaded')\n"
        "class InDegrees:\n"
        "    spec = PolicySpec(rate=30, cameras={'top': (32, 24)})\n"
        "    def reset(self, seed): print('reset')\n"
        "    def act(self, seen): return [[45.0] * 6] * 30\n"
    )
    panel = short_panel(tmp_path, time_limit=0.5, policies=[f"{tmp_path / 'mine.py'}:InDegrees"])
    done = simreal("trials", panel, *ON_THE_TWIN, "--trials=1", "--terminal", "--json", input="\n\n")
    assert json.loads(done.stdout)["policy_failures"] == 1
    before, _, during = done.stderr.partition("cm ahead of the base")
    assert "frames will repeat" in before and during and "frames will repeat" not in during
    assert [row["failure"].partition(":")[0] for row in logged(panel / "trials-mujoco")] == ["refused"]


@pytest.mark.end_to_end
def test_a_server_that_is_replaced_stops_the_trials_and_scores_nothing(tmp_path):
    announced = {"units": "radians", "rate": 30, "digest": "one", "checkpoint": "runs/act"}

    def act_and_be_replaced(request):
        if logged(folder):
            server.metadata = {"simreal": announced | {"digest": "two"}}
        return {"actions": request["observation/state"]}

    folder = tmp_path / "panel" / "trials-mujoco"
    with OpenpiServer(act_and_be_replaced, {"simreal": announced}) as server:
        panel = short_panel(tmp_path, time_limit=0.5, policies=[server.url])
        flags = [*ON_THE_TWIN, "--trials=2", "--unattended", "--reset=hand"]
        said = simreal("trials", panel, *flags, expect=2).stderr
    said = said.partition("The backend is")[2]  # The panel, before that, may warn of a slow policy by name.
    assert "gone or replaced" in said and "runs/act" not in said and server.url not in said
    assert "another policy than runs/act" in logged(folder)[1]["reason"]
    assert [row["status"] for row in logged(folder)] == ["scored", "interrupted"]
    assert f"{server.url} is runs/act." in command("verdict", folder, "--clip-seconds=0")


def test_enter_at_a_terminal_stops_the_arm_and_cannot_start_it_again(tmp_path):
    panel, (master, slave) = short_panel(tmp_path, time_limit=20, policies=["hold"]), os.openpty()
    arguments = ["trials", panel, *ON_THE_TWIN, "--trials=1", "--terminal"]
    said = tmp_path / "said"
    with open(said, "w") as log, subprocess.Popen([*SIMREAL, *arguments], stdin=slave, stderr=log) as trials:
        try:
            for words, keys in (
                ("[Enter starts", ""),
                ("is running", ""),
                ("[the word confirm", ""),
                ("type the word", "confirm"),
            ):
                wait_for(lambda words=words: words in said.read_text(), words, timeout=180)
                os.write(master, f"{keys}\n".encode())
            assert trials.wait(120) == 0
        finally:
            trials.terminate()
            os.close(master)
            os.close(slave)
    assert [(row["status"], row["reason"]) for row in logged(panel / "trials-mujoco")] == [
        ("scored", "stopped by the operator")
    ]
