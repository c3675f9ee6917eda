"""What ``simreal serve`` reads from a checkpoint's folder before it loads any weights."""

import pytest

from simreal_ros import files
from simreal_ros.arm.joints import JOINTS
from simreal_ros.errors import InputError
from simreal_ros.serving.checkpoint import TrainingSettings, describe_checkpoint, find_checkpoint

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
        ({"cameras": ["laptop", "wrist"]}, STATED, "--camera laptop=top"),
        ({"cameras": ["a", "b"]}, STATED | {"cameras": {"a": "top", "b": "top"}}, "--camera b=wrist"),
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
