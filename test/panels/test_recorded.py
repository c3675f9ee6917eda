import json
import shutil

import pytest

from simreal_ros.cli import main
from simreal_ros.episodes.bags.storage import Bag
from simreal_ros.episodes.bags.writer import BagWriter, mark_success
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from simreal_ros.panels.clips import Outputs, record_episode
from simreal_ros.panels.plan import Run
from simreal_ros.panels.recorded import add_rows, read_rows, score_again, stored_scores
from simreal_ros.policies.loading import load_policy
from simreal_ros.policies.loop import PolicyLoop
from simreal_ros.rig.twin_arm import TwinArm
from simreal_ros.verdict.gathering import gather
from support import ROOT, SAMPLES
from support.episodes_in_twin import world_of

BOWL_TASK = str(ROOT / "examples" / "bowl_task.yaml")


def record(folder, task, policy, seed):
    world = world_of(task)
    loop = PolicyLoop(load_policy(policy, task=world.task), simulated_time=True)
    outputs = Outputs(bag=str(folder), views=0)
    return record_episode(TwinArm(world, loop.spec, seed), loop, Run(policy, seed), outputs).score


def copy(bag, folder, *, without=(), **changes):
    """As if recorded with no task given: nothing in it says how it went."""
    messages = list((source := Bag(bag)).messages())
    kept = {
        key: value for key, value in source.metadata.items() if key not in ("task", "progress", "success")
    }
    with BagWriter(folder, kept | changes) as writer:
        for message in messages:
            if message.topic not in without:
                writer.write(*message)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bags")
    runs = {"hold": "hold", "good": "scripted", "poor": "scripted:skill=0.3"}
    return {name: (folder / name, record(folder / name, "pick_place", run, 1)) for name, run in runs.items()}


@pytest.fixture
def bags(originals, tmp_path):
    for number, (bag, _) in enumerate(originals.values()):
        copy(bag, tmp_path / "bags" / f"episode_{number:06d}")
    return tmp_path / "bags"


def test_a_bag_gets_the_score_that_it_had_live_and_only_its_successes_are_exported(originals, bags, capsys):
    export = ["export", str(bags), "--successful-only", "--json", "--out", str(bags.parent / "good")]
    assert main(export) == 2 and "simreal score" in capsys.readouterr().err
    table = bags.parent / "scores.csv"
    assert main(["score", str(bags), "--task", "pick_place", "--out", str(table), "--json"]) == 0
    found, live = json.loads(capsys.readouterr().out)["episodes"], [s for _, s in originals.values()]
    assert [one["progress"] for one in found] == pytest.approx([one.progress for one in live], abs=1e-6)
    assert [one["success"] for one in found] == [one.success for one in live] == [False, True, False]
    assert main(export) == 0 and json.loads(capsys.readouterr().out)["episodes"] == 1
    [task] = gather([table])
    assert task.name == "pick_place" and task.policies["scripted"].sim[1].success


def test_a_goal_that_follows_a_loose_prop_is_scored_only_with_that_props_poses(tmp_path):
    live = record(bag := tmp_path / "live", BOWL_TASK, "scripted", 2)
    copy(bag, tmp_path / "with")
    copy(bag, tmp_path / "without", without=["/scene/goal_pose"])
    [again] = score_again(load_source(tmp_path / "with"), BOWL_TASK)
    assert live.success and again.success and again.progress == pytest.approx(live.progress, abs=1e-6)
    [blind] = score_again(load_source(tmp_path / "without"), BOWL_TASK)
    assert blind.progress is None and "not seen" in blind.unscored


def test_a_persons_word_outranks_a_later_score(originals, bags):
    copy(originals["good"][0], bags / "episode_000003", success=False)
    mark_success(bags / "episode_000000", True)
    score_again(load_source(bags), "pick_place")
    assert [one.success for one in stored_scores(load_source(bags))] == [True, True, False, False]


def test_a_policy_that_was_interrupted_gets_no_score_and_no_row(originals, tmp_path):
    copy(originals["good"][0], tmp_path / "bags" / "episode_000000", interrupted=True)
    copy(originals["good"][0], tmp_path / "bags" / "episode_000001", interrupted=True, policy=None)
    add_rows(table := tmp_path / "scores.csv", score_again(load_source(tmp_path / "bags"), "pick_place"))
    assert [(row["episode"], row["policy"], row["success"]) for row in read_rows(table).values()] == [
        ("1", "unnamed", "1")
    ]


def test_a_repeat_replaces_its_row_with_a_warning_and_another_table_is_left_alone(originals, bags, caplog):
    copy(originals["good"][0], bags / "episode_000003")
    entries = score_again(load_source(bags), "pick_place")
    add_rows(table := bags / "scores.csv", entries)
    assert len(read_rows(table)) == 3 and "episode 3 replaces episode 1" in caplog.text
    shutil.copy(SAMPLES / "scores-v1.csv", table)
    with pytest.raises(InputError, match="would be lost"):
        add_rows(table, entries)
    assert table.read_bytes() == (SAMPLES / "scores-v1.csv").read_bytes()


def test_what_is_missing_is_named(originals, bags, tmp_path):
    with pytest.raises(InputError, match=r"names no task.*--task"):
        score_again(load_source(bags), None)
    copy(originals["good"][0], tmp_path / "blind", without=["/scene/object_pose"])
    with pytest.raises(InputError, match="no poses of an object"):
        score_again(load_source(tmp_path / "blind"), "pick_place")


def test_the_sample_of_stored_scores_opens(bags):
    shutil.copy(SAMPLES / "bag-scores-v1.json", bags / "episode_000001" / "scores.json")
    [one] = stored_scores(load_source(bags, episodes=1))
    assert (one.task, one.progress, one.success) == ("reach", 0.75, False)
