"""Run in LeRobot's environment: ``-m support.posed_checkpoints CAMERA FOLDER=DEGREES,...`` saves tiny ACTs.

Their weights are random, and their actions are scaled to stay within about ``SPREAD`` of the given pose.
"""

import sys
from pathlib import Path

import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors

SPREAD = 1.0
ACT = {"dim_model": 32, "dim_feedforward": 32, "n_encoder_layers": 1, "use_vae": False}


def save(step, camera, pose):
    state, image = "observation.state", f"observation.images.{camera}"
    config = make_policy_config(
        "act",
        device="cpu",
        input_features={
            state: PolicyFeature(FeatureType.STATE, (6,)),
            image: PolicyFeature(FeatureType.VISUAL, (3, 48, 64)),
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, (6,))},
        chunk_size=20,
        n_action_steps=20,
        pretrained_backbone_weights=None,
        **ACT,
    )
    angles = {"mean": torch.tensor(pose), "std": torch.full((6,), SPREAD)}
    pixels = {"mean": torch.full((3, 1, 1), 0.5), "std": torch.full((3, 1, 1), 0.25)}
    processors = make_pre_post_processors(
        config, dataset_stats={state: angles, "action": angles, image: pixels}
    )
    torch.manual_seed(0)
    for part in (get_policy_class("act")(config), *processors):
        part.save_pretrained(step / "pretrained_model")


if __name__ == "__main__":
    for argument in sys.argv[2:]:
        folder, _, degrees = argument.rpartition("=")
        save(Path(folder), sys.argv[1], [float(angle) for angle in degrees.split(",")])
