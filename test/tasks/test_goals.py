"""Containers, goals that follow a prop, lifting, and a scene's stages."""

import math

import mujoco
import numpy as np
import pytest

from simreal_ros.arm.joints import HOME
from simreal_ros.errors import InputError
from simreal_ros.policies.builtin._skills.hand import Waypoint
from simreal_ros.policies.loading import load_policy
from simreal_ros.tasks.bodies import place_body
from simreal_ros.tasks.checks import check_task
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.objects import Start
from simreal_ros.tasks.scoring import Scorer
from simreal_ros.tasks.stages import describe_stages
from simreal_ros.tasks.task import OBJECT, Task
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import load_twin
from support import ROOT, SAMPLES
from support.episodes_in_twin import Script, roll_out, world_of

BOWL_TASK = str(ROOT / "examples" / "bowl_task.yaml")
AREA = {"x": [0.15, 0.26], "y": [-0.08, 0.1]}
CUBE = {"shape": "box", "size": 0.025}
CARRY = {"kind": "pick_place", "instruction": "Carry it.", "time_limit": 9, "object": CUBE, "start": AREA}
STACK = CARRY | {"goal": {"on_top_of": "base"}, "props": {"base": CUBE | {"start": AREA}}}
LIFT = CARRY | {"kind": "lift", "time_limit": 5, "goal": {"lift": 0.04}}


def into(shape, size, **keys):
    holder = {"shape": shape, "size": size, "mass": 0.2, "start": {"x": 0.22, "y": -0.2}} | keys
    return CARRY | {"goal": {"inside": "holder"}, "props": {"holder": holder}}


def world_with(document):
    check_task(task := Task(document))
    return World(load_twin("default"), task)


@pytest.mark.parametrize("holder", [("bowl", [0.12, 0.05]), ("open_box", [0.12, 0.1, 0.05])])
@pytest.mark.parametrize("item", [CUBE, {"shape": "sphere", "size": 0.01}])
def test_what_falls_through_the_opening_stays_inside_and_what_lies_beside_it_is_not(holder, item):
    world = world_with(into(*holder) | {"object": item})
    task = world.task
    for angle in np.linspace(0, 2 * math.pi, 5, endpoint=False):
        world.reset(0)
        above = Start(0.22 + 0.028 * math.cos(angle), -0.2 + 0.028 * math.sin(angle), 0.1, angle)
        assert task.distance(None, above.pose) > 0
        place_body(world.model, world.data, OBJECT, above)
        world.advance(1.0)
        pose = world.object_pose()
        assert task.with_goal_prop_at(world.goal_pose()).distance(None, pose) == 0
        assert 0.002 < pose[2] - task.target.height / 2 < 0.025
    # Under a bowl's flare, and so within its outline.
    beside = 0.05 if holder[0] == "bowl" and item is not CUBE else 0.075
    assert task.distance(None, Start(0.22 + beside, -0.2, task.target.height / 2, 0).pose) > 0


def test_an_object_across_the_rim_or_under_an_upturned_bowl_is_not_inside():
    task = Task(into("bowl", [0.08, 0.04]) | {"object": {"shape": "box", "size": [0.12, 0.01, 0.01]}})
    assert task.distance(None, Start(0.221, -0.2, 0.045, 0).pose) > 0
    upturned = task.with_goal_prop_at(np.array([0.22, -0.2, 0.02, 0, 1, 0, 0]))
    assert upturned.distance(None, Start(0.221, -0.2, 0.005, 0).pose) > 0


@pytest.mark.parametrize("document", [STACK, LIFT, BOWL_TASK, str(SAMPLES / "task-v2.yaml")])
def test_the_scripted_policy_manages_each_goal_and_holding_still_scores_nothing(document):
    world = world_of(document) if isinstance(document, str) else world_with(document)
    for seed in (0, 1):
        score = roll_out(world, "scripted", seed).score
        assert (score.progress, score.success, score.drops) == (1, True, 0)
    assert roll_out(world, "hold", 1).score.progress == pytest.approx(0, abs=0.001)


def test_each_stage_is_scored_when_a_policy_stops_there():
    def stopping_after(stages):
        def steps(skills, pose):
            hand = skills.hand
            if stages == 0:
                yield from hand.move(Waypoint(np.add(pose[:3], [0, 0, 0.06]), 0.0, 0.2), 0.2)
            elif stages == 1:  # The jaws as wide as the cube, and just above it.
                yield from hand.move(Waypoint(np.add(pose[:3], [0, 0, 0.032]), 0.0, 0.2, 0.015), 0.1)
            else:
                grip = yield from skills.pick(pose, skills.grasps(pose)[0])
                yield from hand.move(grip.at_height(grip.point[2] + (0.01 if stages == 2 else 0.05)), 0.1)
                yield from skills.let_go()
                yield from skills.withdraw()

        return steps

    world = world_of(BOWL_TASK)
    scores = [roll_out(world, Script(world, stopping_after(stages))).score for stages in range(4)]
    assert [(score.progress, score.success) for score in scores] == list(
        map(world.task.stage_score, range(4))
    )
    assert "inside the bowl" in describe_stages(world.task)["placed"]


def test_an_object_that_is_lifted_and_put_back_is_no_success():
    def steps(skills, pose):
        grip = yield from skills.pick(pose, skills.grasps(pose)[0])
        yield from skills.carry(grip, grip.point, grip.heading, clear=0.06)

    world = world_with(LIFT)
    score = roll_out(world, Script(world, steps)).score
    assert score.lift > 0.04 and not score.success and score.progress < 0.05


def test_the_goal_follows_its_prop_by_seed_and_when_it_is_pushed():
    task = Task(STACK | {"goal": {"on_top_of": "base", "lift": 0}})
    for seed in range(20):
        base, start = task.prop_starts(seed)["base"], task.start(seed)
        assert task.for_seed(seed).goal(start.pose) == pytest.approx([base.x, base.y, 0.0375])
        assert math.dist((base.x, base.y), (start.x, start.y)) > 0.044

    def score(end, base_ends):
        scorer = Scorer(task)
        for tick in range(40):
            pose, base = (
                (Start(0.2, 0.1, 0.0125, 0), Start(0.2, 0, 0.0125, 0)) if tick < 5 else (end, base_ends)
            )
            scorer.add(tick / 30, HOME, pose.pose, base_ends and base.pose)
        return scorer.score()

    pushed = Start(0.26, 0, 0.0125, 0)
    assert score(Start(0.26, 0.005, 0.0375, 0), pushed).success
    assert not score(Start(0.2, 0, 0.0375, 0), pushed).success
    assert not score(Start(0.26, 0.026, 0.0125, 0), pushed).success
    assert score(Start(0.2, 0, 0.0375, 0), None) is None, "only a person can say where a loose prop is"


def test_a_disk_is_drawn_only_where_the_task_has_one():
    def has_disk(document):
        return mujoco.mj_name2id(world_with(document).model, mujoco.mjtObj.mjOBJ_GEOM, "goal") >= 0

    goal = {"position": [0.2, -0.15]}
    assert has_disk(CARRY | {"goal": goal})
    assert not any(map(has_disk, (CARRY | {"goal": goal | {"disk": False}}, STACK, LIFT)))


def test_the_sample_keeps_its_digest():
    assert load_task(SAMPLES / "task-v2.yaml").digest == "7e2dda8693ba"


def test_the_scripted_policy_says_that_it_needs_a_scene():
    with pytest.raises(InputError, match="no scene"):
        load_policy("scripted", task=load_task(SAMPLES / "task-v2-no-scene.yaml"))


def test_a_hand_that_starts_among_the_objects_is_pointed_out(caplog):
    check_task(Task(LIFT | {"arm_start": [0, -1.7, 1.69, 1.1, 0, 0]}))
    assert "knock the object away" in caplog.text


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (STACK | {"goal": {"on_top_of": "bsae"}}, "goal.on_top_of.*Did you mean 'base'"),
        (STACK | {"goal": {True: "base"}}, "'on_top_of'"),
        (STACK | {"goal": {"inside": "base"}}, "goal.inside.*solid box"),
        (STACK | {"goal": {"on_top_of": "base", "position": [0.2, 0]}}, "not both"),
        (STACK | {"goal": {"on_top_of": "base", "radius": 0.05}}, "goal.radius"),
        (STACK | {"kind": "push"}, "goal.on_top_of.*stays on the table"),
        (STACK | {"stages": ["grasped", "reached", "placed"]}, "stages.*in that order"),
        (STACK | {"stages": ["grasped", "lifted"]}, "end with placed"),
        (STACK | {"stages": ["folded", "placed"]}, "reached, grasped, lifted, placed"),
        (LIFT | {"goal": {"height": 0.05}}, "goal.lift"),
        (LIFT | {"goal": {"lift": 0}}, "goal.lift"),
        (LIFT | {"object": {"shape": "bowl", "size": [0.1, 0.04]}}, "object.shape.*props"),
        (into("bowl", 0.1), "diameter, height"),
        (into("bowl", [0.025, 0.02]), "does not fit"),
        (into("open_box", [0.1, 0.1, 0.003]), r"props\.holder\.size"),
        (into("bowl", [0.1, 0.04], start={"x": 0.7, "y": 0}), r"props\.holder\.start.*unreachable"),
    ],
)
def test_a_goal_that_cannot_work_is_refused_by_its_key(document, words):
    with pytest.raises(InputError, match=words):
        check_task(Task(document))
