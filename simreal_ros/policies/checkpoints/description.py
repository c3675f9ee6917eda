"""What a LeRobot checkpoint expects. It stores neither rate nor units, so its dataset is consulted too."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from simreal_ros import files
from simreal_ros.arm.calibration import lerobot_home
from simreal_ros.arm.cameras import CAMERAS, NO_CAMERA, camera_name
from simreal_ros.arm.joints import JOINTS
from simreal_ros.arm.units import UNITS, Units
from simreal_ros.episodes.lerobot.sidecar import read_sidecar
from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.policies.checkpoints.zero import Statistics, old_zero_map, trained_from_old_zero
from simreal_ros.policies.interface import Announcement, digest_files, plausible_units
from simreal_ros.policies.served import Served

logger = logging.getLogger(__name__)

STATE, OBJECT_POSE, IMAGES = "observation.state", "observation.environment_state", "observation.images."
PREPROCESSOR = "policy_preprocessor.json"
_MAX_JSON_BYTES = 16 << 20
_USUAL_SIZE = (640, 480)
_DEFAULT_REVISION = "v3.0"
"""The tag of a dataset that LeRobot fetches unless told another."""

Shapes = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """What a checkpoint was trained with, as the user states it where its files do not."""

    units: str | None = None
    rate: float | None = None
    cameras: Mapping[str, str] = field(default_factory=dict)
    """The rig's camera, or ``none``, by the checkpoint's name for it."""
    image_size: tuple[int, int] | None = None
    dataset: Path | None = None
    instruction: str = ""


class CheckpointInterface(Announcement):
    old_zero: bool = pydantic.Field(default=False, exclude=True)
    """Whether it was trained from the zero pose before mid-2025. The server converts, so it is not sent."""

    def served(self) -> Served:
        assert self.units is not None
        old_zero = old_zero_map(self.units, self.joints) if self.old_zero else None
        return replace(super().served(), old_zero=old_zero)


def find_checkpoint(name: str) -> Path:
    """The folder that holds ``config.json``: given, within a training run, or fetched from the Hub."""
    path = Path(name).expanduser()
    if not path.exists() and re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not path.parent.exists():
        path = _download(name)
    folders = (
        path,
        path / "pretrained_model",
        path / "last/pretrained_model",
        path / "checkpoints/last/pretrained_model",
    )
    folder = next((folder for folder in folders if os.path.isfile(folder / "config.json")), None)
    if folder is None and (steps := sorted(path.glob("checkpoints/*/pretrained_model"))):
        raise InputError(
            f"{name} has no checkpoints/last. Name one of its checkpoints, such as {steps[-1].parent}."
        )
    if folder is None:
        problem = "has no config.json" if path.exists() else "does not exist"
        raise InputError(
            f"{name} is not a LeRobot checkpoint: it {problem}. "
            "Give the folder that lerobot-train wrote, or a model's name on the Hub."
        )
    if not [*folder.glob("model*.safetensors"), *folder.glob("adapter_model.safetensors")]:
        raise InputError(
            f"{folder} has no model.safetensors. Copy the whole checkpoint. Pickled weights are never loaded."
        )
    if not (folder / PREPROCESSOR).is_file():
        raise InputError(
            f"{folder} has no {PREPROCESSOR}, so its actions could not be scaled. Convert an old checkpoint "
            "with `python -m lerobot.processor.migrate_policy_normalization`."
        )
    return folder.resolve()


def _download(name: str) -> Path:
    try:
        from huggingface_hub import snapshot_download

        pickles = ["*.bin", "*.pt", "*.pth", "*.ckpt", "*.pkl"]
        return Path(snapshot_download(name, ignore_patterns=[*pickles, "checkpoints/*"]))
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{name} is no folder here, and the Hub did not give it ({reason}).") from error


def describe_checkpoint(folder: Path, given: TrainingSettings, *, weigh: bool = True) -> CheckpointInterface:
    """The interface to announce, without loading the model. ``weigh`` reads its weights, for the digest."""
    config = files.read_json(folder / "config.json", max_bytes=_MAX_JSON_BYTES)
    steps = files.read_json(folder / PREPROCESSOR, max_bytes=_MAX_JSON_BYTES).get("steps")
    dataset = find_dataset(folder, given.dataset)
    info = files.read_json(dataset / "meta/info.json") if dataset else {}
    exported = read_sidecar(dataset) if dataset else None
    try:
        shapes = {key: tuple(feature["shape"]) for key, feature in config["input_features"].items()}
        if shapes.get(STATE) == (config.get("max_state_dim"),):
            del shapes[STATE]  # The base model's padded shape, which fine-tuning leaves as it was.
        _check_shapes(folder, config["output_features"]["action"]["shape"], shapes)
        stated, statistics = _joints(config, info), _state_statistics(folder, steps, dataset)
        old_units = None if exported else _units_from_old_zero(folder, statistics, stated, given.units)
        stated |= {
            "family": config["type"],
            "cameras": _cameras(config, shapes, steps, info, given),
            "object_pose_key": OBJECT_POSE if OBJECT_POSE in shapes else None,
            "rate": _rate(info.get("fps"), given.rate, dataset),
            "units": _units(statistics, exported.units if exported else None, old_units, given.units),
        }
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise InputError(
            f"{folder} is not a LeRobot policy's checkpoint, or is damaged ({type(error).__name__}: {error})."
        ) from error
    if missing := [f"--{key}" for key in ("rate", "units") if stated[key] is None]:
        raise InputError(
            f"{folder} does not say all that it was trained with, and a wrong guess would move the arm with "
            f"no error. Give {' and '.join(missing)}. lerobot-record uses 30 frames a second by default, and "
            "degrees since LeRobot 0.4.4, percent before."
        )
    if old_units:
        logger.warning(
            "%s has the zero pose that LeRobot used before mid-2025. shoulder_lift and elbow_flex are "
            "converted as LeRobot advises; any joint may still be some degrees off, and wrist_roll more. "
            "Watch it in the twin first.",
            folder,
        )
    digested = [*folder.glob("*.safetensors"), *folder.glob("policy_*.json"), folder / "config.json"]
    stated |= {
        "state_key": STATE,
        "prompt_key": "prompt",
        "action_key": "actions",
        "seeded": True,
        # Scores from a release that served it unconverted must not be mixed with these.
        "digest": digest_files(sorted(digested) if weigh else []) + ("-old-zero" if old_units else ""),
        "old_zero": bool(old_units),
        "instruction": given.instruction,
    }
    return files.validate(CheckpointInterface, stated, source=folder)


def _check_shapes(folder: Path, action: list[int], shapes: Shapes) -> None:
    offered = {"action": (len(JOINTS),), STATE: (len(JOINTS),), OBJECT_POSE: (7,)}
    for key, shape in {"action": tuple(action), **shapes}.items():
        if not _is_image(key) and shape != offered.get(key):
            have = f"shape {offered[key]}" if key in offered else "no such input"
            raise InputError(
                f"{folder} expects {key} of shape {shape}; one SO-101 offers {have}. "
                "Serve a checkpoint that was trained on one SO-101."
            )


def _joints(config: Mapping[str, Any], info: Mapping[str, Any]) -> dict[str, Any]:
    """The joint order, or nothing where it is unknown, so that a policy YAML may give it."""
    names = config.get("action_feature_names") or info.get("features", {}).get("action", {}).get("names")
    return {"joints": next(iter(names.values())) if isinstance(names, dict) else names} if names else {}


def _is_image(key: str) -> bool:
    return key.startswith("observation.image")


def find_dataset(folder: Path, given: Path | None) -> Path | None:
    if given is not None:
        return given
    if not (folder / "train_config.json").is_file():
        return None
    dataset = files.read_json(folder / "train_config.json", max_bytes=_MAX_JSON_BYTES).get("dataset")
    if not isinstance(dataset, dict):
        return None
    name = str(dataset.get("repo_id"))
    roots = [Path(str(dataset.get("root") or lerobot_home() / name)).expanduser()]
    roots += _snapshots(name, str(dataset.get("revision") or _DEFAULT_REVISION))
    return next((root for root in roots if os.path.isfile(root / "meta/info.json")), None)


def _snapshots(name: str, revision: str) -> Iterator[Path]:
    """A dataset's copies in LeRobot's snapshot cache and in the Hub's own, the trained revision first."""
    hub = Path(os.environ.get("HF_HOME", "~/.cache/huggingface"), "hub")
    for cache in (lerobot_home() / "hub", Path(os.environ.get("HF_HUB_CACHE", hub)).expanduser()):
        repository = cache / f"datasets--{name.replace('/', '--')}"
        reference = repository / "refs" / revision
        commit = reference.read_text().strip() if os.path.isfile(reference) else revision
        yield repository / "snapshots" / commit
        yield from sorted(repository.glob("snapshots/*"), key=os.path.getmtime, reverse=True)


def _cameras(
    config: Mapping[str, Any], shapes: Shapes, steps: Any, info: Mapping[str, Any], given: TrainingSettings
) -> dict[str, dict[str, Any]]:
    """The announced cameras, by the dataset's names unless the user maps them to others.

    They use the dataset's keys, which the checkpoint's processor renames.
    """
    maps = [step.get("config", {}).get("rename_map", {}) for step in steps]
    renames = {old: new for each in maps for old, new in each.items()}
    recorded = {new: old for old, new in renames.items() if _is_image(new)}
    inputs = {
        recorded.get(key, key).removeprefix(IMAGES): (recorded.get(key, key), shape)
        for key, shape in shapes.items()
        if _is_image(key) and "empty_camera" not in key
    }
    for name in given.cameras:
        if name not in inputs:
            raise InputError(f"--camera: {unknown_choice('camera of the checkpoint', name, inputs)}")
    cameras: dict[str, dict[str, Any]] = {}
    for name, (key, shape) in inputs.items():
        # A base model has more cameras than most datasets fill, and masks those that are absent.
        filled = not recorded or key in renames or key in info.get("features", {}) or name in CAMERAS
        wanted = given.cameras.get(name, name if filled else NO_CAMERA)
        if wanted == NO_CAMERA:
            continue
        try:
            ours = camera_name(wanted)
        except InputError as error:
            raise InputError(f"{error} Give the rig's name for it with --camera {name}=NAME.") from None
        if ours in cameras:
            raise InputError(
                f"The checkpoint expects the cameras {', '.join(inputs)}, and two of them would be the rig's "
                f"{ours}. Say which is which, each once, as in --camera {name}={NO_CAMERA}."
            )
        size = given.image_size or _size(key, shape, config, info)
        cameras[ours] = {"key": key, "size": size, "colour": "rgb", "layout": "hwc"}
    return cameras


def _size(
    key: str, shape: tuple[int, ...], config: Mapping[str, Any], info: Mapping[str, Any]
) -> tuple[int, int]:
    """The recorded frame size. A model that pads its images states its base model's square shape instead."""
    pads = config.get("resize_imgs_with_padding") or config.get("image_resolution")
    if pads and (seen := info.get("features", {}).get(key, {}).get("shape")):
        return (seen[2], seen[1]) if seen[0] == 3 else (seen[1], seen[0])
    if pads and shape[1] == shape[2]:
        logger.warning(
            "Taking %s to have been recorded at %dx%d. If not, give --image-size.", key, *_USUAL_SIZE
        )
        return _USUAL_SIZE
    return shape[2], shape[1]


def _rate(recorded: float | None, given: float | None, dataset: Path | None) -> float | None:
    if recorded is not None and given is not None and recorded != given:
        raise InputError(
            f"The checkpoint expects {recorded} Hz, the rate of {dataset}; --rate says {given:g}. "
            "Leave out --rate, or name the right dataset with --dataset."
        )
    return recorded if given is None else given


def _state_statistics(folder: Path, steps: Any, dataset: Path | None) -> Statistics:
    """The training states' statistics, from the checkpoint's normaliser or else from its dataset."""
    found = {}
    for step in steps:
        if step.get("registry_name") == "normalizer_processor" and step.get("state_file"):
            from safetensors import SafetensorError, safe_open

            path = folder / step["state_file"]
            with contextlib.suppress(SafetensorError, OSError), safe_open(path, "numpy") as saved:
                keys = [key for key in list(saved.keys()) if key.rpartition(".")[0] == STATE]
                found = {key.rpartition(".")[2]: saved.get_tensor(key) for key in keys}
    if not found and dataset and os.path.isfile(path := dataset / "meta/stats.json"):
        found = files.read_json(path, max_bytes=_MAX_JSON_BYTES).get(STATE, {})
    arrays = {name: np.ravel(values)[: len(JOINTS)] * 1.0 for name, values in found.items()}
    return {name: each for name, each in arrays.items() if np.isfinite(each).sum() == len(JOINTS)}


def _units_from_old_zero(
    folder: Path, statistics: Statistics, joints: Mapping[str, Any], given: str | None
) -> Units | None:
    """Its units, if it was trained from the old zero pose. That pose was never used with percent or ticks."""
    if not statistics or "ticks" in (possible := plausible_units(list(statistics.values()))):
        return None
    order = files.validate(Announcement, joints, source=folder).joints
    ours = {name: values[[order.index(joint) for joint in JOINTS]] for name, values in statistics.items()}
    has_old_name = given != "percent" and any(name.startswith("main_") for name in joints.get("joints", ()))
    old = trained_from_old_zero(ours, possible[0], old_name=has_old_name, source=folder)
    return possible[0] if old else None


def _units(statistics: Statistics, exported: str | None, old: str | None, given: str | None) -> str | None:
    possible: tuple[str, ...] = UNITS
    if exported is not None:
        possible, evidence = (exported,), "its dataset says"
    elif old is not None:
        possible, evidence = (old,), "it has the zero pose that LeRobot used before mid-2025"
    elif "min" in statistics and "max" in statistics:
        largest = np.abs([statistics["min"], statistics["max"]]).max()
        possible = ("degrees",) if 100.5 < largest <= 400 else plausible_units(largest)
        evidence = f"its training states reach {largest:.4g}"
    if given is not None and given not in possible:
        raise InputError(
            f"The checkpoint expects {' or '.join(possible)}, as {evidence}; --units says {given}. "
            "Correct it."
        )
    return given or (possible[0] if len(possible) == 1 else None)
