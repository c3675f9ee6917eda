import numpy as np
import pytest
import yaml

from simreal_ros.arm.joints import HOME
from simreal_ros.arm.settings import ServoSettings
from simreal_ros.errors import InputError
from simreal_ros.twin.file import load_twin, save_twin, settings_warning
from simreal_ros.twin.parameters import from_coordinates, to_coordinates
from simreal_ros.twin.simulation import Simulation
from support import SAMPLES
from support.twins import changed

SAMPLE = SAMPLES / "twin-v1.yaml"


def test_the_version_1_sample_opens_and_survives_saving(tmp_path):
    twin = load_twin(SAMPLE)
    assert twin.fitted and twin.emulated and twin.held_out.error > 0 and twin.likely_calibration
    save_twin(tmp_path / "again.yaml", twin)
    assert load_twin(tmp_path / "again.yaml") == twin


def test_the_built_in_twins_are_credited_and_not_called_fitted():
    default, stock = load_twin("default"), load_twin("stock")
    assert "Techin517" in default.credit and "SO-ARM100" in stock.credit
    assert not default.fitted and not stock.fitted
    assert [source.episodes for source in default.fitted_on] == ["0-39", "0-39"]
    assert stock.joints["elbow_flex"].kp == 998.22


def test_the_digest_follows_the_dynamics_and_not_the_name():
    twin = changed()
    assert twin.model_copy(update={"name": "other"}).digest == twin.digest
    assert changed(times={"kp": 1.001}).digest != twin.digest != changed(payload=0.2).digest


@pytest.mark.parametrize("name", ["default", "stock"])
def test_coordinates_round_trip(name):
    table = load_twin(name).table()
    np.testing.assert_allclose(from_coordinates(to_coordinates(table)), table)


def test_draws_have_the_stated_spread_and_keep_the_known_ratio():
    twin, rng = load_twin(SAMPLE), np.random.default_rng(0)
    rolls = [twin.perturbed(rng).joints["wrist_roll"] for _ in range(300)]
    stated = twin.uncertainty["wrist_roll"]["kp"] / twin.joints["wrist_roll"].kp
    assert np.std(np.log([roll.kp for roll in rolls])) == pytest.approx(stated, rel=0.15)
    assert np.std(np.log([roll.damping / roll.kp for roll in rolls])) < stated / 2
    assert twin.perturbed(rng, 0) == twin


@pytest.mark.parametrize("name", ["default", "stock"])
def test_wild_draws_are_still_stable_arms(name):
    rng = np.random.default_rng(1)
    for _ in range(15):
        arm = Simulation(load_twin(name).perturbed(rng, 8))
        arm.write(HOME - 0.2)
        arm.advance(1)
        assert np.abs(arm.data.qvel).max() < 20 and not any(arm.data.warning.number)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda d: d.update(version=3), "newer release"),
        (lambda d: d.pop("joints"), "not a twin"),
        (lambda d: d["joints"].pop("gripper"), "gripper"),
        (lambda d: d["joints"]["gripper"].update(kp=-1), "joints.gripper.kp"),
        (lambda d: d["joints"]["gripper"].update(kp=float("nan")), "joints.gripper.kp"),
        (lambda d: d["joints"]["gripper"].update(dampng=1), "did you mean 'damping'"),
        (lambda d: d["joints"]["gripper"].update(damping=9, armature=0.002), "armature must be at least"),
        (lambda d: d.update(stops={"elbow": {"lower": -1}}), "elbow_flex"),
        (lambda d: d["covariance_root"]["gripper"].pop(), "covariance_root.gripper"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, edit, said):
    document = yaml.safe_load(SAMPLE.read_text())
    edit(document)
    (tmp_path / "bad.yaml").write_text(yaml.safe_dump(document))
    with pytest.raises(InputError, match=said) as refusal:
        load_twin(tmp_path / "bad.yaml")
    assert "bad.yaml" in str(refusal.value)


def test_other_settings_get_a_warning_that_names_them():
    twin = load_twin().model_copy(update={"settings": ServoSettings(supply_voltage=12)})
    warning = settings_warning(twin, ServoSettings(p_gain=32, supply_voltage=5))
    assert "p_gain 32 against 16" in warning and "5.0 V against 12.0 V" in warning
    assert settings_warning(twin, ServoSettings(supply_voltage=11.8)) is None
    assert settings_warning(twin, None) is None
