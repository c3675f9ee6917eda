"""Running a LeRobot checkpoint for several clients at once. Only this module imports LeRobot and torch.

Names are imported from the modules that define them, since LeRobot's packages re-export them only from 0.6.
"""

import copy
import itertools
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot import processor
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.policies.utils import prepare_observation_for_inference
from lerobot.utils import import_utils
from safetensors import safe_open

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError
from simreal_ros.serving.server import Frame

_WINDOWED = ("diffusion", "vqbet", "multi_task_dit")
"""Types whose only memory is a queue of their last ``n_obs_steps`` observations."""


class LeRobotModel:
    """One set of weights, and how many consecutive observations a call reads."""

    def __init__(self, folder: Path, device: str | None = None) -> None:
        if hasattr(import_utils, "register_third_party_plugins"):  # LeRobot 0.4.0 has no policy plugins.
            import_utils.register_third_party_plugins()
        config = PreTrainedConfig.from_pretrained(folder)
        config.device = self.device = device or _best_device()
        if hasattr(config, "pretrained_backbone_weights"):
            # The checkpoint replaces them anyway, and they would be downloaded as a pickle.
            config.pretrained_backbone_weights = None
        self._policy = _load_policy(folder, config)
        self._processors = make_pre_post_processors(
            config,
            pretrained_path=str(folder),
            preprocessor_overrides={"device_processor": {"device": self.device}},
        )
        self._kind: type[_StepSession] = _StepSession
        self.history = 1
        if config.type in _WINDOWED:
            self._kind, self.history = _WindowSession, config.n_obs_steps
        elif _predicts_chunks(self._policy):
            self._kind = _ChunkSession

    def new_session(self) -> "_StepSession":
        """A session with its own queues and processors, which shares the weights."""
        weights = itertools.chain(self._policy.parameters(), self._policy.buffers())
        shared = {id(tensor): tensor for tensor in weights}
        policy, (pre, post) = copy.deepcopy((self._policy, self._processors), shared)
        return self._kind(policy, pre, post, torch.device(self.device))


def _best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def _load_policy(folder: Path, config: Any) -> Any:
    policy_class = get_policy_class(config.type)
    if not (folder / "adapter_config.json").is_file():
        policy = policy_class.from_pretrained(str(folder), config=config)
        _check_loaded(policy, folder)
        return policy
    from peft import PeftConfig, PeftModel

    if not (folder / "adapter_model.safetensors").is_file():
        raise InputError(f"{folder} has no adapter_model.safetensors. Pickled weights are never loaded.")
    base = policy_class.from_pretrained(
        PeftConfig.from_pretrained(str(folder)).base_model_name_or_path, config=config
    )
    return PeftModel.from_pretrained(base, str(folder)).merge_and_unload().to(config.device).eval()


def _check_loaded(policy: Any, folder: Path) -> None:
    """Check that weights were loaded: some of LeRobot's policies go on with random ones."""
    own = policy.state_dict()
    for path in folder.glob("model*.safetensors"):
        with safe_open(path, "pt") as saved:
            pairs = [(key, own.get(key, own.get(f"model.{key}"))) for key in list(saved.keys())]
            matrices = [(key, mine) for key, mine in pairs if mine is not None and mine.ndim > 1]
            if any(torch.equal(saved.get_tensor(key).to(mine), mine) for key, mine in matrices):
                return
    raise InputError("none of its saved weights reached the model. Was it saved by another LeRobot release?")


def _predicts_chunks(policy: Any) -> bool:
    """Whether ``predict_action_chunk`` needs nothing but the present observation."""
    if not hasattr(policy, "chunk_inference_spec"):  # before LeRobot 0.7
        config = policy.config
        ensembles = getattr(config, "temporal_ensemble_coeff", None) is not None
        return config.n_obs_steps == 1 and not ensembles
    try:
        return bool(policy.chunk_inference_spec().current_observation_only)
    except ValueError:
        return False


def _actions_of(output: Any) -> Any:
    """From LeRobot 0.7, a policy may return its actions together with a prediction."""
    if isinstance(output, torch.Tensor):
        return output
    return processor.transition_to_policy_action(processor.policy_output_to_transition(output))


class _StepSession:
    """Predicts one action a call, which suits any policy."""

    def __init__(self, policy: Any, pre: Any, post: Any, device: torch.device) -> None:
        self._policy, self._pre, self._post, self._device = policy, pre, post, device

    def reset(self) -> None:
        for part in (self._policy, self._pre, self._post):
            part.reset()

    def infer(self, frames: Sequence[Frame], prompt: str, seed: int) -> FloatArray:
        for seed_with in (torch.manual_seed, np.random.seed, random.seed):
            seed_with(seed)
        mixed = self._device.type == "cuda" and self._policy.config.use_amp
        with torch.inference_mode(), torch.autocast("cuda", enabled=mixed):
            # LeRobot converts a frame in place, and these are kept as history.
            raw = [prepare_observation_for_inference(dict(frame), self._device, prompt) for frame in frames]
            return self._predict(raw).float().cpu().numpy()

    def _predict(self, raw: list[dict[str, Any]]) -> Any:
        """Shape (steps, 6)."""
        return self._post(_actions_of(self._policy.select_action(self._pre(raw[-1]))))


class _ChunkSession(_StepSession):
    def _predict(self, raw: list[dict[str, Any]]) -> Any:
        # The whole chunk is processed against this observation, so that relative actions do not drift.
        chunk = self._post(_actions_of(self._policy.predict_action_chunk(self._pre(raw[-1]))))
        if hasattr(self._policy, "chunk_inference_spec"):
            return chunk[0, : self._policy.chunk_inference_spec().execution_steps]
        return chunk[0, : getattr(self._policy.config, "n_action_steps", None)]


class _WindowSession(_StepSession):
    def _predict(self, raw: list[dict[str, Any]]) -> Any:
        self._policy.reset()
        waiting = self._policy._queues["action"]
        for earlier in raw[:-1]:
            # With an action waiting, select_action stores the observation and does not run the model.
            waiting.append(None)
            self._policy.select_action(self._pre(earlier))
        first = _actions_of(self._policy.select_action(self._pre(raw[-1])))
        return self._post(torch.stack([first, *waiting], dim=1))[0]
