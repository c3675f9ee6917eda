"""A check names the fault that was put in, and no other, and tells a good twin from a bad one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from simreal_ros import files
from simreal_ros.check.record import load_belief
from simreal_ros.check.run import CheckRequest, check_policy
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from simreal_ros.panels.beliefs import find_beliefs
from simreal_ros.panels.plan import read_plan
from simreal_ros.policies.checkpoints.environment import PYTHON_VARIABLE
from simreal_ros.report import check as words
from simreal_ros.vision.bench import load_bench, save_bench
from support import ROOT
from support.camera_bench import needs_gl
from support.scores import command
from support.stand_in_lerobot import make_python, running, save_checkpoint
from support.study import video_of

pytestmark = needs_gl
POLICIES = ROOT / "test/support/nearest_policy.py"


def named(filmed, options="", kind="Nearest"):
    return f"{POLICIES}:{kind}:memory={filmed.folder / 'memory.npz'},{options}"


def check(filmed, policy, **request):
    return check_policy(CheckRequest(policy=policy, **request), filmed.source)


def test_a_sound_policy_beats_holding_still_and_has_no_cause(filmed):
    found = check(filmed, named(filmed))
    assert found.imitation.error.mean < 1 and found.imitation.holding.mean > 3
    assert found.imitation.grasp_error.joints["gripper"] < found.imitation.grasp_holding.joints["gripper"] / 5
    assert (found.diagnosis.causes, found.diagnosis.finished, found.has_memory) == ([], True, False)
    assert found.belief is None and "follows the demonstrations" in words.headline(found)


@pytest.mark.parametrize(
    ("fault", "causes", "remedy"),
    [
        ("units=degrees", ["units"], {"units": "degrees"}),
        ("units=percent", ["units"], {"units": "percent"}),
        ("units=degrees,old=true", ["units", "zero_pose"], {"units": "degrees", "zero": "old"}),
        ("swap=true", ["swapped_cameras"], {"cameras": (("top", "wrist"), ("wrist", "top"))}),
        ("bgr=top+wrist", ["colour_order"], {}),
        ("units=ticks,swap=true", ["units", "swapped_cameras"], {"units": "ticks"}),
        ("elbow=25", ["zero_pose"], {"offsets": pytest.approx(np.radians([0, 0, 25, 0, 0, 0]), abs=0.02)}),
        ("noise=20", [], {}),
    ],
)
def test_the_fault_that_was_put_in_is_named(filmed, fault, causes, remedy):
    found = check(filmed, named(filmed, fault))
    assert found.diagnosis.causes == causes
    assert {key: getattr(found.diagnosis.remedy.condition, key) for key in remedy} == remedy
    assert ("is explained by" in words.headline(found)) == bool(causes)


def test_a_yaml_with_the_wrong_unit_is_told_the_right_one(filmed, tmp_path):
    files.write_yaml(tmp_path / "p.yaml", {"policy": named(filmed, "units=degrees"), "units": "percent"})
    assert "`units: degrees`" in next(words.advice(check(filmed, str(tmp_path / "p.yaml"))))


def test_shrinking_a_bad_policys_steps_is_no_explanation(filmed):
    found = check(filmed, f"{POLICIES}:Drifting")
    assert min(one.error / one.error_as_given for one in found.diagnosis.attempts) < 0.5
    assert found.diagnosis.causes == [] and "no better than holding still" in words.headline(found)


@pytest.mark.parametrize("kind", ["Counter", "Gated"])
def test_a_policy_with_memory_is_played_from_the_start(filmed, kind):
    source = load_source(filmed.folder / "data", units="degrees", episodes=0)
    found = check_policy(CheckRequest(policy=named(filmed, kind=kind), twin="default"), source)
    assert found.has_memory and found.imitation.error.mean < 1e-6
    assert found.belief is None and "reads no camera" in found.why_no_belief


@pytest.mark.parametrize(
    ("how", "seconds", "message"),
    [
        ("hangs", 0.2, "raise --max-seconds"),
        ("nans", 60, "returned NaN"),
        ("raises", 60, "ZeroDivisionError"),
    ],
)
def test_a_broken_policy_gets_a_message(filmed, how, seconds, message):
    with pytest.raises(InputError, match=message):
        check(filmed, f"{POLICIES}:Broken:how={how}", max_seconds=seconds)


def test_episodes_without_videos_are_left_out(filmed, tmp_path):
    data = shutil.copytree(filmed.folder / "data", tmp_path / "data")
    for episode in range(1, 4):
        video_of(data, episode, "top").unlink()
    request = CheckRequest(policy=named(filmed), twin="default")
    found = check_policy(request, load_source(data, units="degrees"))
    assert len(found.actions) == 1 and "one episode" in found.why_no_belief
    with pytest.raises(InputError, match="Download the dataset's videos"):
        check_policy(request, load_source(data, units="degrees", episodes="1-3"))


def test_a_checkpoint_takes_its_units_from_the_source(filmed, tmp_path, monkeypatch):
    monkeypatch.setenv(PYTHON_VARIABLE, str(python := make_python(tmp_path / "env")))
    for step in (10, 20):
        last = save_checkpoint(tmp_path / f"run/checkpoints/{step}", cameras=["top"])
    source = load_source(filmed.folder / "data", units="degrees", episodes=0)
    found = check_policy(CheckRequest(policy=str(tmp_path / "run"), horizon=4), source)
    assert (found.policy, found.steps, found.diagnosis.as_given.units) == (str(last), 4, "degrees")
    assert found.imitation.error.mean == pytest.approx(found.imitation.holding.mean, abs=1e-3)
    assert running(python) == []


def test_each_camera_is_judged_alone(filmed, tmp_path):
    bench = load_bench(filmed.folder / "bench/bench.yaml")
    del bench.cameras["wrist"], bench.colour_maps["wrist"]
    save_bench(tmp_path / "bench.yaml", bench)
    belief = check(filmed, named(filmed), bench=str(tmp_path / "bench.yaml")).belief
    assert belief.cameras["wrist"].ratio > 1 > belief.cameras["top"].ratio
    assert belief.subject.task == "" and belief.object_drawn


def test_sampling_is_not_blamed_on_the_twin(filmed):
    task = str(filmed.folder / "bench/task.yaml")
    belief = check(filmed, named(filmed, "blind=true,noise=1"), twin="default", task=task).belief
    assert belief.noise == pytest.approx(2**0.5, rel=0.05)
    assert belief.together.shift < 0.3 and belief.conclusion == "real"


def test_panels_and_verdicts_carry_the_finding_of_their_own_twin(filmed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(filmed.folder / "bench", "bench")
    policy = named(filmed)

    def run(*arguments):
        return command(*arguments, "--json")

    checking = ("check", policy, filmed.folder / "data", "--units", "degrees")
    mirrored = run(*checking, "--twin", "bench/twin.yaml", "--bench", "bench/bench.yaml", "--no-report")
    assert mirrored["twin"]["conclusion"] == "real" and Path(mirrored["finding"]).parent == Path(
        "bench/checks"
    )
    scoring = ("panel", "--task", "bench/task.yaml", "--policy", policy, "--seeds", 1, "--out", "panel")
    assert run(*scoring, "--no-report")["policies"][policy]["check"] is None
    [verdict] = run("verdict", "panel")["tasks"].values()
    assert any("has not been checked" in line for line in verdict["unknown"])

    plain = run(*checking, "--twin", "default", "--task", "bench/task.yaml")
    assert plain["twin"]["conclusion"] == "not_real"
    assert Path(plain["report"]).read_text().count("The twin's frame") == 8
    assert run(*scoring, "--no-report")["policies"][policy]["check"] == plain["twin"]
    shutil.rmtree("checks")
    [verdict] = run("verdict", "panel")["tasks"].values()
    assert verdict["policies"][policy]["check"] == plain["twin"]
    assert "does not take the twin for real" in verdict["cautions"][0]

    plan = read_plan(Path("panel"))
    setup, other = plan.setup, {"digest": "0"}
    bench = setup.task.model_copy(update={"given": "bench/bench.yaml", **other})
    for changed in (
        {"policies": {policy: plan.policies[policy].model_copy(update=other)}},
        {"setup": setup.model_copy(update={"twin": "0"})},
        {"setup": setup.model_copy(update={"task": setup.task.model_copy(update=other)})},
        {"setup": setup.model_copy(update={"bench": bench})},
    ):
        assert find_beliefs(Path("panel"), plan.model_copy(update=changed)) == {policy: None}
    bench = bench.model_copy(update={"digest": load_bench("bench/bench.yaml").digest})
    with_bench = plan.model_copy(update={"setup": setup.model_copy(update={"bench": bench})})
    assert find_beliefs(Path("panel"), with_bench)[policy].conclusion == "real"


def test_the_sample_opens():
    belief = load_belief(ROOT / "test/samples/policy-v1.check.json")
    assert belief.conclusion == "not_real" and set(belief.cameras) == {"top", "wrist"}
