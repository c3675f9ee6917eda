"""LeRobot's own training and evaluation, in a mirror, against a panel."""

import json
import re
import shutil

import numpy as np
import pytest

from simreal_ros.panels.folder import Panel
from simreal_ros.policies.checkpoints.environment import PYTHON_VARIABLE
from support import ROOT
from support.lerobot_env import lerobot_python, run_lerobot
from support.mirrored import write_mirror
from support.scores import command
from support.study import write_dataset

pytestmark = [pytest.mark.lerobot, pytest.mark.timeout(900)]

SEEDS = 4
NEAR_THE_STARTS = np.array([-1.1, -0.9, 0.9, 0.9, 0.4, 0.4])
"""An untrained model stays about its data's mean, which is then near enough to some of the cubes."""
ENV = (
    *("--env.type=simreal", "--env.mirror=mirror", "--env.units=degrees", "--env.cameras={front: [64, 48]}"),
    *("--seed=0", f"--eval.n_episodes={SEEDS}", "--eval.batch_size=2", "--policy.device=cpu"),
)
TRAINING = """
    --policy.type=act --policy.push_to_hub=false --policy.pretrained_backbone_weights=null
    --policy.dim_feedforward=32 --policy.n_encoder_layers=1 --policy.use_vae=false --policy.chunk_size=10
    --policy.n_action_steps=10 --trackio.enable=false --dataset.repo_id=local/demos --dataset.root=dataset
    --dataset.video_backend=pyav --steps=2 --batch_size=2 --num_workers=0 --output_dir=run
    --policy.dim_model=32 --env_eval_freq=2 --eval.use_async_envs=false
"""
CHECKPOINT = "run/checkpoints/last/pretrained_model"
WITH_ITS_LOG = "import os, {0}; os.dup2(1, 2); {0}.main()"

REFUSALS = """
from lerobot.envs import EnvConfig
import draccus, lerobot_env_simreal, sys
assert "mujoco" not in sys.modules
for given in (
    {"task": "reach"},
    {"units": "degrees"},
    {"units": "degrees", "task": "mirror/task.yaml"},
    {"units": "degrees", "mirror": "."},
    {"units": "degrees", "task_file": "mirror/task.yaml", "cameras": {"front": [64, 48]}},
):
    try:
        draccus.decode(EnvConfig | None, {"type": "simreal", **given})
    except Exception as error:
        print(*str(error).split())
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the plug-in as pip installs it, a dataset and a mirror."""
    folder = tmp_path_factory.mktemp("lerobot-eval")
    source = shutil.copytree(ROOT / "plugins" / "lerobot_env_simreal", folder / "source")
    run_lerobot(
        "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", folder / "site", source
    )
    write_dataset(folder / "demos", episodes=2, sizes={"front": (64, 48)}, start=NEAR_THE_STARTS)
    command("export", folder / "demos", "--units", "degrees", "--out", folder / "dataset")
    write_mirror(folder / "mirror", time_limit=1, goal={"height": 0.05, "radius": 0.08})
    return folder


def lerobot(folder, script, *flags):
    code = WITH_ITS_LOG.format(f"lerobot.scripts.lerobot_{script}")
    return run_lerobot("-c", code, *flags, cwd=folder, packages=folder / "site", timeout=600)


def test_training_and_lerobot_eval_get_a_panels_results_on_the_same_seeds(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv(PYTHON_VARIABLE, str(lerobot_python()))
    logged = lerobot(folder, "train", *TRAINING.split(), *ENV)
    lerobot(
        folder, "eval", f"--policy.path={CHECKPOINT}", "--eval.use_async_envs=true", "--output_dir=eval", *ENV
    )
    mirror = [f"--{key}=mirror/{key}.yaml" for key in ("task", "twin", "bench")]
    command(
        "panel", "--policy", "run", *mirror, "--seeds", SEEDS, "--workers", 1, "--no-report", "--out", "panel"
    )

    ours = [result for _, result in sorted(Panel(folder / "panel").results.items())]
    progress, success = [one.progress for one in ours], [one.success for one in ours]
    (task,) = json.loads((folder / "eval/eval_info.json").read_text())["per_task"]
    assert task["metrics"]["successes"] == success and set(success) == {True, False}
    assert task["metrics"]["sum_rewards"] == pytest.approx(progress, abs=0.005) and np.ptp(progress) > 0.02
    in_training = float(re.findall(r"'avg_sum_reward': ([\d.e-]+)", logged)[-1])
    assert in_training == pytest.approx(np.mean(progress), abs=0.005)
    assert "Hold the gripper above" in (folder / "eval/task_descriptions.json").read_text()


def test_a_mistake_is_refused_before_training_starts(folder):
    said = run_lerobot("-c", REFUSALS, cwd=folder, packages=folder / "site").splitlines()
    expected = ("--env.units", "what to simulate", "--env.task_file", "lacks task.yaml", "no camera front")
    for words, line in zip(expected, said, strict=True):
        assert words in line
