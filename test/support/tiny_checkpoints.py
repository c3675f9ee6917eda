"""Run in LeRobot's environment: ``-m support.tiny_checkpoints FOLDER NAME...`` saves random checkpoints.

Beside each it saves the actions that LeRobot's own control loop, ``select_action`` on every tick, gives for
the observations in ``FOLDER/observations.npz``.
"""

import sys
from pathlib import Path

import numpy as np
import peft
import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors
from lerobot.policies.utils import prepare_observation_for_inference
from lerobot.processor.relative_action_processor import bind_relative_anchor

from support import tiny_backbones

STATE, IMAGE = "observation.state", "observation.images.front"
SEED, PROMPT = 5, "pick the cube"
RESNET = {"pretrained_backbone_weights": None}
ACT = RESNET | {
    "dim_model": 32,
    "dim_feedforward": 32,
    "n_encoder_layers": 1,
    "use_vae": False,
    "chunk_size": 6,
}
SETTINGS = {
    "act": ACT | {"n_action_steps": 4},
    "act-ensemble": ACT | {"n_action_steps": 1, "temporal_ensemble_coeff": 0.01},
    "act-lora": ACT | {"n_action_steps": 4},
    "pi0": {
        "chunk_size": 6,
        "n_action_steps": 4,
        "use_relative_actions": True,
        "relative_exclude_joints": [],
    },
    "groot": {"chunk_size": 6, "n_action_steps": 4, "use_bf16": False},
    "diffusion": RESNET
    | {"horizon": 8, "n_action_steps": 4, "down_dims": (16, 32), "num_inference_steps": 3},
    "vqbet": RESNET
    | {
        "n_obs_steps": 3,
        "action_chunk_size": 4,
        "crop_shape": None,
        "gpt_n_layer": 1,
        "vqvae_embedding_dim": 16,
    },
    "smolvla": {
        "chunk_size": 6,
        "n_action_steps": 4,
        "num_vlm_layers": 2,
        "resize_imgs_with_padding": (64, 64),
    },
}


def statistics(mean, spread):
    mean, spread = torch.tensor(mean), torch.full_like(torch.tensor(mean), spread)
    return {"mean": mean, "std": spread, "min": mean - 4 * spread, "max": mean + 4 * spread}


def build(folder, name, settings, observations):
    kind = name.partition("-")[0]
    settings = settings | tiny_backbones.settings_for(kind, folder / f"{name}-backbone")
    height, width = observations[IMAGE].shape[1:3]
    config = make_policy_config(
        kind,
        device="cpu",
        input_features={
            STATE: PolicyFeature(FeatureType.STATE, (6,)),
            IMAGE: PolicyFeature(FeatureType.VISUAL, (3, height, width)),
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, (6,))},
        **settings,
    )
    degrees = statistics([0.0, -50.0, 25.0, 70.0, 0.0, 25.0], 10.0)
    stats = {STATE: degrees, "action": degrees, IMAGE: statistics([[[0.5]]] * 3, 0.25)}
    torch.manual_seed(0)
    policy = get_policy_class(kind)(config)
    pre, post = make_pre_post_processors(config, dataset_stats=stats)
    if kind == "groot":
        next(step for step in pre.steps if hasattr(step, "model_name")).model_name = (
            config.base_model_path + "-vlm"
        )
    if name.endswith("lora"):
        policy.save_pretrained(base := folder / f"{name}-base")
        policy.name_or_path = str(base)
        policy = peft.get_peft_model(
            policy, peft.LoraConfig(target_modules=["action_head"], init_lora_weights=False)
        )
        config.save_pretrained(folder / name)
    for part in (policy, pre, post):
        part.save_pretrained(folder / name)
    return policy.eval(), pre, post


@torch.inference_mode()
def control_loop(policy, pre, post, observations):
    bind_relative_anchor(policy, pre)
    seeds, actions = np.random.default_rng(SEED), []
    for state, image in zip(observations[STATE], observations[IMAGE], strict=True):
        if not policy.count_queued_actions():
            torch.manual_seed(int(seeds.integers(2**32)))
        frame = prepare_observation_for_inference({STATE: state, IMAGE: image}, torch.device("cpu"), PROMPT)
        actions.append(post(policy.select_action(pre(frame)))[0].float().numpy())
    return actions


def main(folder, names):
    observations = np.load(folder / "observations.npz")
    for name in names:
        parts = build(folder, name, SETTINGS[name], observations)
        np.save(folder / f"{name}.npy", control_loop(*parts, observations))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
