import dataclasses

import numpy as np
import pytest

from simreal_ros.arm.joints import ARM_JOINTS, GRIPPER, HOME
from simreal_ros.arm.settings import ServoSettings
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from simreal_ros.sysid import fit
from simreal_ros.sysid.fidelity import PredictionErrors
from simreal_ros.sysid.replay import replay
from simreal_ros.sysid.rollouts import Rollouts
from simreal_ros.twin.file import load_twin
from support.twins import as_source, changed, excitation, record, weak_arm


def degrees_off(twin, source):
    return np.degrees(np.abs(PredictionErrors.of(source.episodes, replay(twin, source)).errors).mean(axis=0))


def test_the_lone_joints_of_the_fit_move_as_the_arm_in_mujoco_does(source):
    twin = changed(payload=0.08)
    moved = as_source(source.path.with_name("laden.csv"), record(twin, excitation(20)))
    rollouts = Rollouts(fit.prepare([moved])[0], {}, twin.max_duty)
    lone = rollouts.angles(np.arange(6), twin.table(), np.full(6, twin.payload))
    assert np.degrees(np.abs(lone - replay(twin, moved)[0]).mean(axis=0)).max() < 0.04


def test_known_parameters_are_recovered(fitted):
    truth = weak_arm()
    for name in ARM_JOINTS:
        assert fitted.joints[name].delay == pytest.approx(truth.joints[name].delay, abs=0.005)
    for name in ("shoulder_lift", "elbow_flex"):
        assert fitted.joints[name].kp == pytest.approx(truth.joints[name].kp, rel=0.1)


def test_the_twin_predicts_other_motions_at_another_rate(fitted, other_motions):
    assert degrees_off(fitted, other_motions).max() < 0.15
    assert degrees_off(load_twin(), other_motions).mean() > 1
    assert np.degrees(fitted.held_out.error) < 0.15 and fitted.fitted


def test_an_unloaded_joint_is_sure_only_of_its_ratios(fitted):
    def share(joint):
        return fitted.uncertainty[joint]["kp"] / fitted.joints[joint].kp

    draws = [fitted.perturbed(np.random.default_rng(n)).joints["wrist_roll"] for n in range(50)]
    assert share("wrist_roll") > 0.2 and share("shoulder_lift") < 0.07
    assert np.std(np.log([draw.damping / draw.kp for draw in draws])) < 0.1


def test_a_fit_repeats_exactly(source, fitted):
    assert fit.fit_twin(source) == fitted


def test_the_held_out_error_is_of_data_that_the_first_fit_never_saw(tmp_path):
    goals = excitation(30, rate=30)
    arms = [weak_arm() if index == 2 else load_twin() for index in range(5)]
    episodes = [record(arm, goals[150 * n : 150 * n + 150], 30, n) for n, arm in enumerate(arms)]
    source = as_source(tmp_path / "odd.csv", *episodes)
    twin = fit.fit_twin(source)
    unseen = PredictionErrors.of(episodes[2:3], replay(load_twin(), source)[2:3]).arm_error
    assert twin.held_out.error == pytest.approx(unseen, rel=0.03)
    assert twin.fitted_on[0].episodes == "0-4"


def test_glitches_a_collision_and_a_held_object_do_not_spoil_the_fit(tmp_path, episode, other_motions):
    position, rng = episode.position.copy(), np.random.default_rng(0)
    position[rng.integers(1, len(position), 30), rng.integers(0, 6, 30)] += rng.choice([-1.0, 1.0], 30)
    position[300:380, 1] = position[300, 1]
    position[:, GRIPPER] = np.maximum(position[:, GRIPPER], np.quantile(position[:, GRIPPER], 0.35))
    twin = fit.fit_twin(as_source(tmp_path / "rough.csv", dataclasses.replace(episode, position=position)))
    assert not twin.unidentified
    assert degrees_off(twin, other_motions).max() < 0.3


@pytest.mark.parametrize("fault", ["stuck", "reversed", "offset"])
def test_a_joint_that_does_not_follow_is_named(tmp_path, episode, caplog, fault):
    position = episode.position.copy()
    position[:, 4] = {
        "stuck": 0 * position[:, 4],
        "reversed": -position[:, 4],
        "offset": position[:, 4] + 0.5,
    }[fault]
    examples, why = fit.prepare(
        [as_source(tmp_path / "a.csv", dataclasses.replace(episode, position=position))]
    )
    assert why == {"wrist_roll": "does not follow its commands"}
    assert "wrist_roll does not follow its commands" in caplog.text
    assert not examples[0].samples.seconds[:, 4].any() and examples[0].samples.seconds[:, :4].all()


def test_the_rest_is_fitted_around_a_stuck_joint_and_a_still_one(tmp_path, other_motions, caplog):
    goals = excitation(20)
    goals[:, 0] = 0
    episode = record(weak_arm(), goals)
    episode.position[:, 4] = 0
    twin = fit.fit_twin(as_source(tmp_path / "a.csv", episode))
    assert list(twin.unidentified) == ["shoulder_pan", "wrist_roll"]
    assert "shoulder_pan moved too little" in caplog.text
    assert twin.joints["wrist_roll"] == load_twin().joints["wrist_roll"]
    assert "wrist_roll" not in twin.held_out.joints
    assert twin.uncertainty["shoulder_pan"]["delay"] > twin.uncertainty["elbow_flex"]["delay"]
    # The still joint learns of the slow host and the weak supply from the others.
    assert degrees_off(twin, other_motions)[0] < degrees_off(load_twin(), other_motions)[0] / 2
    assert degrees_off(twin, other_motions)[1:4].max() < 0.2


@pytest.mark.parametrize(("shift", "copied"), [(0, "the state"), (1, "the next state")])
def test_actions_that_copy_the_state_are_refused(tmp_path, episode, shift, copied):
    guided = dataclasses.replace(episode, command=np.roll(episode.position, -shift, axis=0))
    with pytest.raises(InputError, match=f"copy {copied}.*no commands to fit to"):
        fit.fit_twin(as_source(tmp_path / "guided.csv", guided))


def test_data_with_nothing_to_fit_is_refused(tmp_path, episode):
    with pytest.raises(InputError, match="every joint moved too little"):
        fit.fit_twin(as_source(tmp_path / "still.csv", record(load_twin(), np.tile(HOME, (200, 1)))))
    with pytest.raises(InputError, match="Record 2 s or more"):
        fit.fit_twin(as_source(tmp_path / "short.csv", record(load_twin(), episode.command[:50])))
    deltas = dataclasses.replace(episode, command=np.gradient(episode.command, axis=0))
    with pytest.raises(InputError, match="no arm joint follows"):
        fit.fit_twin(as_source(tmp_path / "deltas.csv", deltas))


def test_the_twin_keeps_the_settings_and_a_mixture_gets_a_warning(source, caplog):
    stiff, usual = (dataclasses.replace(source, settings=ServoSettings(p_gain=p)) for p in (32, 16))
    assert fit.fit_twin(stiff, usual).settings.p_gain == 32
    assert "p_gain 16 against 32" in caplog.text


def test_annealing_moves_only_kp_and_damping_and_beats_the_stock_model(source, other_motions):
    twin, stock = fit.annealed(fit.prepare([source])[0], load_twin(), steps=100), load_twin("stock")
    assert twin.joints["gripper"] == stock.joints["gripper"]
    for name in ARM_JOINTS:
        differing = {key for key, value in twin.joints[name] if value != getattr(stock.joints[name], key)}
        assert differing == {"kp", "kd", "damping"} and twin.joints[name].kd == 0
    assert degrees_off(twin, other_motions)[:5].mean() < degrees_off(stock, other_motions)[:5].mean() / 2


@pytest.mark.parametrize(("arm", "target", "default_target"), [("right", 0.33, 0.40), ("left", 0.24, 0.30)])
def test_real_arms_are_tracked_within_the_targets(shared_data, arm, target, default_target):
    def desk(episodes):
        return load_source(shared_data / "two-arm-desk", arm=arm, episodes=episodes)

    twin, test = fit.fit_twin(desk(range(0, 40, 4))), desk("40-49")
    assert not twin.unidentified
    assert degrees_off(twin, test)[:5].mean() < target
    assert degrees_off(load_twin(), test)[:5].mean() < default_target
