import dataclasses

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.arm.joints import HOME, JOINTS, TICK_RAD
from simreal_ros.arm.kinematics import clearance, fingertip_height
from simreal_ros.arm.settings import ServoSettings
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from simreal_ros.report.fidelity import write_fidelity_report
from simreal_ros.sysid.fidelity import score_fidelity
from simreal_ros.sysid.measures import pose_errors, simpler_losses
from simreal_ros.sysid.replay import replay
from simreal_ros.sysid.screening import below_table
from simreal_ros.sysid.summary import summarise
from simreal_ros.twin.file import load_twin, save_twin
from support.twins import as_source, changed, excitation, record, weak_arm, write_csv


def test_replay_is_what_the_bridge_steps(source):
    # Replay starts from an encoder reading, so the two agree only once every joint has moved.
    errors = (replay(weak_arm(), source)[0] - source.episodes[0].position)[150:]
    assert np.abs(errors).max() < 0.51 * TICK_RAD


def test_no_later_position_reaches_the_prediction(tmp_path, source, episode):
    position = np.random.default_rng(0).uniform(-1.5, 1.5, episode.position.shape)
    position[0] = episode.position[0]
    scrambled = as_source(tmp_path / "scrambled.csv", dataclasses.replace(episode, position=position))
    np.testing.assert_array_equal(replay(load_twin(), scrambled)[0], replay(load_twin(), source)[0])


def test_replay_passes_through_the_table(tmp_path, episode):
    below = np.array([0, 1.0, 0.0, 0.7, 0, 0.3])
    assert clearance(below)[0] < -0.04
    sunk = dataclasses.replace(episode, command=np.tile(below, (len(episode.time), 1)))
    assert np.abs(replay(load_twin(), as_source(tmp_path / "sunk.csv", sunk))[0][-1] - below).max() < 0.06


def test_an_arm_that_reaches_through_the_table_is_pointed_out(tmp_path, source, episode):
    below = np.array([0, 1.0, 0.0, 0.7, 0, 0.3])
    position = episode.position.copy()
    position[: len(position) // 4] = below
    said = below_table(as_source(tmp_path / "sunk.csv", dataclasses.replace(episode, position=position)))
    assert (
        "In 25% of the frames" in said
        and f"{-1000 * fingertip_height(below, DEFAULT_GEOMETRY):.0f} mm" in said
    )
    assert below_table(source) is None


def test_another_arms_twin_gets_a_warning(tmp_path, fitted, other_motions):
    usual = as_source(tmp_path / "usual.csv", record(load_twin(), excitation(10, seed=2)))
    [warning] = score_fidelity(usual, fitted).warnings
    assert "another arm" in warning and not score_fidelity(other_motions, fitted).warnings


def test_swapped_arguments_are_named(tmp_path, source):
    for slip in (
        lambda: replay("twin.yaml", source),
        lambda: replay(load_twin(), source.episodes[0]),
        lambda: save_twin(load_twin(), tmp_path / "twin.yaml"),
        lambda: load_twin(source),
    ):
        with pytest.raises(InputError, match=r"The argument \w+ should be"):
            slip()


def test_times_that_cannot_be_seconds_are_refused(source, episode):
    slow = dataclasses.replace(episode, time=episode.time * 1e9, command_time=episode.time * 1e9)
    with pytest.raises(InputError, match="in seconds"):
        replay(load_twin(), dataclasses.replace(source, episodes=(slow,)))


def test_simpler_s_loss_is_metres_plus_half_the_angle():
    turned = Rotation.from_rotvec([0.0, 0.18, 0.24]).as_matrix()[None]
    errors = pose_errors((np.zeros((1, 3)), np.eye(3)[None]), (np.array([[0.03, 0, 0.04]]), turned))
    assert simpler_losses(*errors) == pytest.approx([0.05 + 0.3 / 2])


def test_lag_and_bias_have_their_size_and_sign(tmp_path):
    episode = record(changed(delay=0.01), excitation(15))
    episode.position[1:, 0] -= 0.02
    joints = summarise(score_fidelity(as_source(tmp_path / "a.csv", episode), changed(delay=0.045)))["joints"]
    assert [joint["lag_ms"] for joint in joints.values()] == pytest.approx([35] * 6, abs=3)
    assert joints["shoulder_pan"]["bias_deg"] == pytest.approx(np.degrees(0.02), abs=0.1)


def test_the_worst_episode_comes_first(tmp_path):
    goals = excitation(10)[:250]
    episodes = [record(weak_arm() if index == 7 else load_twin(), goals, index=index) for index in (3, 7, 9)]
    worst = summarise(score_fidelity(as_source(tmp_path / "a.csv", *episodes)))["worst_episodes"]
    assert worst[0]["episode"] == 7 and worst[0]["mae_deg"] > 5 * worst[1]["mae_deg"]


def test_fitted_episodes_are_known_under_another_name_and_unit(tmp_path, fitted, episode, other_motions):
    renamed = write_csv(tmp_path / "renamed.csv", dataclasses.replace(episode, index=5), units="degrees")
    assert score_fidelity(load_source(renamed), fitted).also_fitted == [5]
    assert score_fidelity(other_motions, fitted).also_fitted == []


def test_other_settings_get_a_warning(source):
    [warning] = score_fidelity(dataclasses.replace(source, settings=ServoSettings(p_gain=32))).warnings
    assert "p_gain 32 against 16" in warning


def test_drift_is_found_in_the_joint_that_changed_and_not_otherwise(tmp_path):
    worn = changed(times={"damping": [1, 1, 1.4, 1, 1, 1]})
    arms = [load_twin(), load_twin(), worn]
    first, second, third = (record(arm, excitation(33, n, 30), 30, n) for n, arm in enumerate(arms))
    early, same = as_source(tmp_path / "a.csv", first), as_source(tmp_path / "b.csv", second)
    third.position[:, 2] += 0.02

    def drift(source, earlier=None):
        return summarise(score_fidelity(source, earlier=earlier))["drift"]

    assert drift(early) is None
    assert drift(same, early)["drifted"] == []
    assert drift(as_source(tmp_path / "c.csv", third), early)["drifted"] == ["elbow_flex"]
    assert drift(as_source(tmp_path / "all.csv", first, second, third))["drifted"] == ["elbow_flex"]


def paired(source):
    """The sim side began 20 ms after the real one, and its pan is off by 0.01 rad."""
    real = dataclasses.replace(source.episodes[0], metadata={"origin_ns": 10**18})
    position = real.position[1:] + np.eye(6)[0] * 0.01
    sim = dataclasses.replace(
        real, time=real.time[:-1], position=position, metadata={"origin_ns": 10**18 + 20_000_000}
    )
    return dataclasses.replace(source, episodes=(real,), sim_episodes=(sim,), backend="emulated")


def test_a_pair_s_sides_are_compared_on_one_clock(source):
    fidelity = score_fidelity(paired(source))
    assert fidelity.twin is None
    np.testing.assert_allclose(np.abs(fidelity.scored.errors).mean(axis=0), [0.01, 0, 0, 0, 0, 0], atol=1e-9)
    assert score_fidelity(paired(source), weak_arm()).baselines["sim_side"].arm_error == pytest.approx(0.002)


def test_the_page_is_self_contained_says_emulated_and_keeps_names_as_text(tmp_path, source):
    twin = weak_arm().model_copy(update={"name": "<script>$x^$"})
    fidelity = score_fidelity(paired(source), twin)
    write_fidelity_report(tmp_path / "page.html", fidelity, summarise(fidelity))
    page = (tmp_path / "page.html").read_text()
    assert "These results are emulated" in page and "<script>" not in page and "&lt;script&gt;" in page
    assert (
        page.count("<img") == page.count('<img src="data:image/png') >= 2
        and "http" not in page.split("<img")[0]
    )
    assert all(name in page for name in JOINTS)


def test_an_arm_that_never_moved_has_no_lag(tmp_path):
    still = as_source(tmp_path / "still.csv", record(load_twin(), np.tile(HOME, (100, 1))))
    assert np.isnan(score_fidelity(still).scored.lags()[[0, 4]]).all()
