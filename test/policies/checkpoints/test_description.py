"""What is read from a checkpoint's folder before any weights are loaded."""

import numpy as np
import pytest

from simreal_ros import files
from simreal_ros.arm.joints import JOINTS
from simreal_ros.errors import InputError
from simreal_ros.policies.checkpoints.description import (
    TrainingSettings,
    describe_checkpoint,
    find_checkpoint,
)
from simreal_ros.serving.zero import OldZeroSession

STATED = {"units": "degrees", "rate": 30}


def save(folder, cameras=("top",), state=6, action=6, shape=(3, 48, 64), renames=None, **config):
    inputs = {f"observation.images.{name}": {"shape": shape} for name in cameras}
    inputs["observation.state"] = {"shape": [state]}
    features = {"input_features": inputs, "output_features": {"action": {"shape": [action]}}}
    renames = {
        f"observation.images.{old}": f"observation.images.{new}" for old, new in (renames or {}).items()
    }
    files.write_json(folder / "config.json", {"type": "act"} | features | config)
    files.write_json(folder / "policy_preprocessor.json", {"steps": [{"config": {"rename_map": renames}}]})
    (folder / "model.safetensors").write_bytes(b"weights")
    return folder


def trained_on(folder, names=JOINTS, **features):
    features["action"] = {"names": [f"{name}.pos" for name in names]}
    files.write_json(folder / "data/meta/info.json", {"fps": 15, "features": features})
    files.write_json(folder / "data/meta/simreal.json", {"units": "percent"})
    files.write_json(
        folder / "train_config.json", {"dataset": {"repo_id": "a/b", "root": str(folder / "data")}}
    )
    return folder


def test_a_training_run_stands_for_its_last_checkpoint(tmp_path):
    folder = save(tmp_path / "checkpoints/000200/pretrained_model")
    (tmp_path / "checkpoints/last").symlink_to("000200")
    assert find_checkpoint(str(tmp_path)) == find_checkpoint(str(folder.parent)) == folder


@pytest.mark.parametrize(
    ("missing", "words"),
    [
        ("config.json", "not a LeRobot"),
        ("model.safetensors", "never loaded"),
        ("policy_preprocessor.json", "migrate"),
    ],
)
def test_an_incomplete_checkpoint_is_refused(tmp_path, missing, words):
    (save(tmp_path) / missing).unlink()
    with pytest.raises(InputError, match=words):
        find_checkpoint(str(tmp_path))


def test_rate_units_and_joint_order_come_from_the_dataset(tmp_path):
    described = describe_checkpoint(trained_on(save(tmp_path), JOINTS[::-1]), TrainingSettings())
    assert (described.rate, described.units, described.joints) == (15, "percent", JOINTS[::-1])
    assert described.cameras["top"].size == (64, 48)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"rate": 30}, "expects 15 Hz.*--rate says 30"),
        ({"units": "degrees"}, "expects percent.*--units says degrees"),
    ],
)
def test_a_flag_that_contradicts_the_dataset_is_refused(tmp_path, given, words):
    with pytest.raises(InputError, match=words):
        describe_checkpoint(trained_on(save(tmp_path)), TrainingSettings(**given))


@pytest.mark.parametrize(
    ("saved", "given", "words"),
    [
        ({}, {}, "--rate and --units"),
        ({"state": 12, "action": 12}, STATED, r"shape \(12,\); one SO-101 offers"),
        ({"cameras": ["a", "b"]}, STATED | {"cameras": {"a": "top", "b": "top"}}, "--camera b=none"),
        ({}, STATED | {"cameras": {"tpo": "top"}}, "Did you mean 'top'"),
        ({"input_features": None}, STATED, "damaged"),
    ],
)
def test_a_checkpoint_that_does_not_fit_says_why(tmp_path, saved, given, words):
    with pytest.raises(InputError, match=words):
        describe_checkpoint(save(tmp_path, **saved), TrainingSettings(**given))


def test_a_fine_tuned_base_model_reads_the_cameras_of_its_dataset(tmp_path):
    base = {"cameras": ["camera1", "camera2", "camera3"], "shape": (3, 224, 224), "state": 32}
    save(
        tmp_path,
        **base,
        renames={"front": "camera1", "wrist": "camera2"},
        max_state_dim=32,
        image_resolution=[224] * 2,
    )
    trained_on(tmp_path, **{"observation.images.front": {"shape": [720, 1280, 3]}})
    cameras = describe_checkpoint(tmp_path, TrainingSettings(cameras={"front": "top"})).cameras
    assert {name: (camera.key, camera.size) for name, camera in cameras.items()} == {
        "top": ("observation.images.front", (1280, 720)),
        "wrist": ("observation.images.wrist", (640, 480)),
    }


def test_the_digest_follows_the_weights(tmp_path):
    before = describe_checkpoint(save(tmp_path), TrainingSettings(**STATED)).digest
    (tmp_path / "model.safetensors").write_bytes(b"better weights")
    assert describe_checkpoint(tmp_path, TrainingSettings(**STATED)).digest != before


def test_a_large_export_gives_its_units_and_a_newer_one_is_refused(tmp_path):
    folder = trained_on(save(tmp_path))
    sidecar = folder / "data/meta/simreal.json"
    files.write_json(sidecar, {"units": "percent", "episodes": [{"policy": "x" * 600}] * 2000})
    assert describe_checkpoint(folder, TrainingSettings()).units == "percent"
    files.write_json(sidecar, {"version": 2, "units": "percent"})
    with pytest.raises(InputError, match="newer release"):
        describe_checkpoint(folder, TrainingSettings())


@pytest.mark.parametrize("cache", ["lerobot/hub", "hub"])
def test_the_dataset_is_found_in_a_snapshot_cache_at_the_trained_revision(tmp_path, monkeypatch, cache):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    for name in ("HF_LEROBOT_HOME", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    repository, folder = tmp_path / cache / "datasets--me--pick", save(tmp_path / "model")
    for commit, fps in (("aaa", 15), ("bbb", 25)):
        files.write_json(repository / "snapshots" / commit / "meta/info.json", {"fps": fps})
    files.write_text(repository / "refs/v3.0", "aaa")
    for revision, fps in ((None, 15), ("bbb", 25)):
        dataset = {"repo_id": "me/pick", "root": None, "revision": revision}
        files.write_json(folder / "train_config.json", {"dataset": dataset})
        assert describe_checkpoint(folder, TrainingSettings(units="degrees")).rate == fps


def described(folder, lift, elbow, names=JOINTS, **given):
    """``lift`` and ``elbow`` are those joints' statistics. All other joints stay near 10."""
    trained_on(save(folder), names)
    (folder / "data/meta/simreal.json").unlink()
    rows = {
        key: [lift[key] if "lift" in name else elbow[key] if "elbow" in name else 10 for name in names]
        for key in lift
    }
    files.write_json(folder / "data/meta/stats.json", {"observation.state": rows | {"count": [9000]}})
    return describe_checkpoint(folder, TrainingSettings(**given))


def span(low, high):
    return {"min": low, "max": high}


def moments(mean, std):
    return {"mean": mean, "std": std}


@pytest.mark.parametrize(
    ("lift", "elbow", "names", "old"),
    [
        (span(40, 190), span(20, 178), JOINTS, True),
        (span(40, 190), span(20, 178), JOINTS[::-1], True),
        (moments(120, 35), moments(110, 35), JOINTS, True),
        (moments(85, 20), moments(80, 20), JOINTS, True),
        (span(10, 100), span(10, 100), [f"main_{name}" for name in JOINTS], True),
        (span(10, 100), span(10, 100), JOINTS, False),
        (span(-104, 60), span(-80, 97), JOINTS, False),
        (moments(-60, 50), moments(60, 45), JOINTS, False),
        (span(-104, 179) | moments(-30, 40), span(-80, 97) | moments(30, 40), JOINTS, False),
    ],
)
def test_the_zero_pose_is_recognised_from_the_statistics(tmp_path, caplog, lift, elbow, names, old):
    found = described(tmp_path, lift, elbow, names, units="degrees")
    assert found.old_zero == ("before mid-2025" in caplog.text) == found.digest.endswith("old-zero") == old
    assert "old_zero" not in found.model_dump()


def test_the_old_zero_is_not_taken_for_percent_and_an_unknown_zero_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"expects degrees.*before mid-2025"):
        described(tmp_path, moments(120, 35), moments(110, 35), units="percent")
    with pytest.raises(InputError, match="cannot reach"):
        described(tmp_path, span(-200, -100), span(0, 90), units="degrees")


def test_an_old_checkpoint_sees_and_gives_angles_from_its_own_zero(tmp_path):
    class Model:
        def infer(self, frames, prompt, seed):
            seen.append(frames[-1]["observation.state"])
            return np.array([[30, 4, 3, 170, 180, 1]], np.float32)

    seen, interface = [], described(tmp_path, span(40, 190), span(20, 178), JOINTS[::-1])
    folded = np.array([20, 5, 60, 95, -100, 2], np.float32)
    chunk = OldZeroSession(Model, interface.served()).infer([{"observation.state": folded}], "", 0)
    assert seen[0] == pytest.approx([20, 5, 60, 185, 190, 2], abs=1e-3)
    assert chunk[0] == pytest.approx([30, 4, 3, 80, -90, 1], abs=1e-3)
