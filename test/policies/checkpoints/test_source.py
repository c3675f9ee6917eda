"""A checkpoint's folder as a policy. Its server is the real one, in an environment that has only numpy."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from simreal_ros import Observation, files
from simreal_ros.arm.joints import HOME
from simreal_ros.errors import InputError
from simreal_ros.policies.caller import close_policy
from simreal_ros.policies.checkpoints.environment import PYTHON_VARIABLE, environ_for, find_python
from simreal_ros.policies.checkpoints.source import TrainingData
from simreal_ros.policies.loading import (
    as_checkpoint,
    check_policy_name,
    expand_runs,
    load_policy,
    policy_digest,
)
from support import wait_for
from support.stand_in_lerobot import make_python, running, save_checkpoint, started

STATED = ",units=degrees,rate=30"


@pytest.fixture(autouse=True)
def python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(PYTHON_VARIABLE, str(python := make_python(tmp_path / "env")))
    return python


def test_a_checkpoint_is_served_from_its_loading_to_its_closing(python, caplog):
    caplog.set_level("INFO")
    save_checkpoint(Path("my step"), cameras=["front"], pan=20)
    policy = load_policy(f"my step/pretrained_model{STATED},camera=front=top,device=cuda:1")
    assert (policy.spec.cameras, policy.spec.family) == ({"top": (64, 48)}, "act")
    for seed in (0, 1):
        policy.reset(seed)
        chunk = policy.act(
            Observation(time=0, position=HOME, images={"top": np.zeros((48, 64, 3), np.uint8)})
        )
        assert chunk[0] == pytest.approx([np.radians(20), *HOME[1:]], abs=1e-3)
    assert "act on cuda:1" in caplog.text and len(running(python)) == 1
    close_policy(policy)
    assert not running(python)


@pytest.mark.parametrize("load_seconds", [0, 200])
def test_a_server_ends_when_its_owner_is_killed(python, load_seconds):
    save_checkpoint(Path("step"), load_seconds=load_seconds)
    script = f"from simreal_ros.policies.loading import *; p = load_policy('step{STATED}'); print(); input()"
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-uc", script], **pipes) as owner:
        assert load_seconds or owner.stdout.readline()
        wait_for(lambda: running(python))
        owner.kill()
        wait_for(lambda: not running(python))


def test_a_checkpoint_that_does_not_load_says_why_and_leaves_no_server(python, monkeypatch):
    save_checkpoint(Path("step"), broken=True)
    with pytest.raises(InputError, match=r"cannot run .*step.*size mismatch"):
        load_policy(f"step{STATED}")
    assert started(python) == 1 and not running(python)
    monkeypatch.setenv(PYTHON_VARIABLE, sys.executable)
    with pytest.raises(InputError, match=f"Cannot import LeRobot.*No module named.*{PYTHON_VARIABLE}"):
        load_policy(f"step{STATED}")
    monkeypatch.setenv(PYTHON_VARIABLE, shutil.which("false"))
    with pytest.raises(InputError, match=r"died while it loaded \(exit code 1\)"):
        load_policy(f"step{STATED}")


def test_the_digest_follows_the_weights_and_the_units_and_starts_no_server(python):
    save_checkpoint(Path("step"))
    before = policy_digest(f"step{STATED}")
    assert before == policy_digest(f"./step/pretrained_model{STATED},device=cuda")
    assert before != policy_digest("step,units=percent,rate=30")
    Path("step/pretrained_model/model.safetensors").write_text("trained on")
    assert before != policy_digest(f"step{STATED}") and not started(python)


@pytest.mark.parametrize("last", ["linked", "copied", "absent", "newer"])
def test_a_run_stands_for_each_of_its_checkpoints_once(last):
    steps = [f"run/checkpoints/{step}" for step in ("020000", "900000", "1000000")]
    for step in steps:
        save_checkpoint(Path(step))
    path = Path("run/checkpoints/last")
    if last == "linked":
        path.symlink_to("1000000")
    elif last == "copied":
        shutil.copytree(steps[-1], path)
    elif last == "newer":
        steps.append(str(save_checkpoint(path)))
    assert expand_runs(["hold", "run/"]) == ["hold", *steps]
    assert expand_runs([f"run/checkpoints{STATED}"]) == [step + STATED for step in steps]
    assert expand_runs([steps[0], "run"]) == steps
    with pytest.raises(InputError, match=f"{len(steps)} checkpoints, and only one policy fits.*{steps[-1]}"):
        check_policy_name("run")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("step", "Give --rate and --units.*step,units=degrees,rate=30"),
        ("step,unit=degrees", "Did you mean 'units'"),
        ("step,units=deg", "degrees"),
        ("step,rate=fast", "rate is a number"),
        ("step,units=degrees,rate=nan", "rate"),
        (f"step{STATED},camera=front", "camera=front=top"),
        (f"step{STATED},camera=fornt=top", "Did you mean 'front'"),
        (f"step{STATED},image-size=big", "big"),
        (f"step{STATED},dataset=gone", "Cannot read gone"),
        ("run/checkpoints/02000", "There is no folder run/checkpoints/02000"),
        ("env", "neither a LeRobot checkpoint nor a training run"),
    ],
)
def test_a_name_that_cannot_work_is_refused_before_any_server_starts(python, name, words):
    save_checkpoint(Path("step"), cameras=["front"])
    with pytest.raises(InputError, match=words):
        check_policy_name(name)
    assert not started(python)


def test_a_studys_dataset_stands_only_for_training_data_that_is_not_found():
    def rate_and_units(name):
        described = as_checkpoint(name, trained_on=TrainingData("study", "percent")).describe()
        return described.rate, described.units

    save_checkpoint(Path("step"))
    files.write_json(Path("study/meta/info.json"), {"fps": 15})
    files.write_json(Path("own/meta/info.json"), {"fps": 10})
    assert rate_and_units("step") == (15, "percent")
    assert rate_and_units(f"step{STATED}") == (30, "degrees")
    files.write_json(Path("step/pretrained_model/train_config.json"), {"dataset": {"root": "own"}})
    assert rate_and_units("step,units=degrees") == (10, "degrees")
    with pytest.raises(InputError, match="Give --units"):
        rate_and_units("step")


def test_a_policy_yaml_names_a_checkpoint_from_its_own_folder():
    save_checkpoint(Path("models/step"))
    Path("models/act.yaml").write_text("policy: step,device=cpu\nunits: degrees\nrate: 15\nfamily: mine\n")
    policy = load_policy("models/act.yaml")
    close_policy(policy)
    assert (policy.spec.rate, policy.spec.family, policy.checkpoint) == (15, "mine", "step")


def test_lerobots_environment_is_found_or_asked_for(tmp_path, monkeypatch):
    def environment(name):
        (tmp_path / name / "lib/python3.12/site-packages/lerobot-0.7.1.dist-info").mkdir(parents=True)
        (tmp_path / name / "bin").mkdir()
        for program in ("python", "lerobot-train"):
            (tmp_path / name / "bin" / program).touch(0o755)
        return tmp_path / name

    monkeypatch.delenv(PYTHON_VARIABLE)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=f"none was found.*export {PYTHON_VARIABLE}"):
        find_python()
    old, new = environment("old"), environment("new")
    (listing := tmp_path / ".conda/environments.txt").parent.mkdir()
    listing.write_text(f"{tmp_path / 'env'}\n{old}\n\n{old}\n")
    assert find_python() == old / "bin/python"
    listing.write_text(f"{old}\n{new}\n")
    with pytest.raises(InputError, match=r"old and in .*new. Name the one"):
        find_python()
    assert environment(".venv") / "bin/python" == find_python()
    monkeypatch.setenv("PATH", str(new / "bin"))
    assert find_python() == new / "bin/python"
    monkeypatch.setenv(PYTHON_VARIABLE, "~/old")
    assert find_python() == old / "bin/python"
    monkeypatch.setenv(PYTHON_VARIABLE, "~/older")
    with pytest.raises(InputError, match="neither a Python nor an environment"):
        find_python()


def test_another_python_gets_none_of_ros_but_keeps_cuda(python, monkeypatch):
    monkeypatch.setenv("AMENT_PREFIX_PATH", "/opt/ros/jazzy")
    monkeypatch.setenv("PYTHONPATH", "/opt/ros/jazzy/lib/python3.12/site-packages")
    monkeypatch.setenv("_ROS_WHEELS_BOOTSTRAP_COMPLETE", "1")
    ros = ["/opt/ros/jazzy/lib", f"{sys.prefix}/lib", "/usr/site-packages/ros_rclpy.libs"]
    monkeypatch.setenv("LD_LIBRARY_PATH", os.pathsep.join([*ros, "/opt/cuda/lib64"]))
    environ = environ_for(python)
    assert environ["LD_LIBRARY_PATH"] == "/opt/cuda/lib64"
    assert not {"PYTHONPATH", "_ROS_WHEELS_BOOTSTRAP_COMPLETE"} & set(environ)
