"""Small camera policies, cloned from a dataset's pictures, joints and actions, and from nothing else.

For each tick of the demonstrations, a ridge regression maps the joints and some features of the pictures to
the next second of actions. The features are of one of two kinds:

- ``keypoints``: where each picture has the colours of the thing that differs between the episodes' first
  frames. A logistic regression learns those colours, and a soft argmax finds them.
- ``pixels``: the whole picture at 40x30, so that the background, the arm and the light all count.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.source import Source
from simreal_ros.mirror.cameras.footage import find_footage
from simreal_ros.policies.protocol import Observation, PolicySpec
from simreal_ros.sysid.samples import command_at
from simreal_ros.twin.render import Image

SIZE, COARSE = (160, 120), (40, 30)
RATE = CHUNK = 30
_LEVELS = 32
_RIDGES = np.geomspace(1e-3, 1e3, 13)
_LEAST_SPREAD = {"joints": 0.02, "keypoints": 1.0, "pixels": 0.005}
"""Radians, pixels, and shares of a picture's brightness. A feature that varies less is not scaled up."""


@dataclass(frozen=True)
class Recipe:
    features: str
    cameras: tuple[str, ...]
    share: float = 1.0
    """Of the demonstrations."""


def _quadratic(colours: FloatArray) -> FloatArray:
    linear = np.column_stack([np.ones(len(colours)), colours / 64 - 2])
    return np.column_stack([linear[:, i] * linear[:, j] for i, j in zip(*np.triu_indices(4), strict=True)])


def _learn_object(videos: Image) -> dict[str, FloatArray]:
    """From the fixed camera: the region where the object starts, and each colour's chance of being its."""
    first = videos[:, 0]
    relit = first / first.mean(axis=(1, 2), keepdims=True)
    change = np.linalg.norm(relit - np.median(relit, axis=0), axis=-1)
    differs = change > 0.6 * change.max(axis=(1, 2), keepdims=True)
    region = cv2.dilate(differs.any(axis=0).astype(np.uint8), np.ones((21, 21), np.uint8))
    moved, others = first[differs], videos[:, ::40, region > 0].reshape(-1, 3)[::7]
    terms = _quadratic(np.vstack([moved, others]).astype(float))
    labels, weights = np.arange(len(terms)) < len(moved), np.zeros(terms.shape[1])
    for _ in range(20):
        chance = expit(terms @ weights)
        hessian = terms.T * (chance * (1 - chance)) @ terms + np.eye(len(weights))
        weights -= np.linalg.solve(hessian, terms.T @ (chance - labels) + weights)
    colours = (np.indices((_LEVELS,) * 3).reshape(3, -1).T + 0.5) * 256 / _LEVELS
    chances = expit(_quadratic(colours) @ weights).reshape((_LEVELS,) * 3)
    return {"colours": chances.astype(np.float32), "region": region}


def _features(kind: str, camera: str, picture: Image, learned: Mapping[str, FloatArray]) -> FloatArray:
    if kind == "pixels":
        coarse = cv2.resize(picture.astype(np.float32), COARSE, interpolation=cv2.INTER_AREA)
        return (cv2.GaussianBlur(coarse, (0, 0), 1) / (coarse.mean() + 1)).ravel()
    heat = learned["colours"][tuple(np.moveaxis(picture // (256 // _LEVELS), -1, 0))]
    if camera == "top":
        heat *= learned["region"]
    moments = cv2.moments(heat * cv2.blur(heat, (9, 9)) ** 2)
    return np.array([moments["m10"], moments["m01"]]) / max(moments["m00"], 1e-30)


def _ridge(inputs: FloatArray, targets: FloatArray) -> FloatArray:
    """Dual weights for centred data, with the penalty that best predicts each episode from the others."""
    gram, best = inputs @ inputs.T + 1e3, []
    for ridge in _RIDGES:
        inverse = np.linalg.inv(gram + ridge * np.eye(len(gram)))
        weights = inverse @ targets
        best.append((np.mean((weights / np.diag(inverse)[:, None]) ** 2), weights))
    return min(best, key=lambda one: one[0])[1]


def train(source: Source, recipes: Mapping[Path, Recipe]) -> None:
    """Write each recipe's weights to its file. The episodes must be of one length."""
    clips = {footage.name: footage.clips for footage in find_footage(source)}
    ticks = np.arange(len(source.episodes[0].time))
    videos = {name: np.array([list(clip.pictures(ticks, SIZE)) for clip in clips[name]]) for name in clips}
    joints = np.array([episode.position for episode in source.episodes])
    actions = np.array([command_at(episode, episode.time + 0.5 / RATE) for episode in source.episodes])
    chunks = actions[:, np.minimum(ticks[:, None] + np.arange(CHUNK), ticks[-1])] - joints[:, :, None]
    for path, recipe in recipes.items():
        some = slice(max(round(recipe.share * len(joints)), 3))
        learned = _learn_object(videos["top"][some])
        blocks = [("joints", joints[some])]
        for camera in recipe.cameras:
            seen = [
                [_features(recipe.features, camera, one, learned) for one in video]
                for video in videos[camera][some]
            ]
            blocks.append((recipe.features, np.array(seen)))
        model = _regressions(blocks, chunks[some])
        np.savez(path, features=recipe.features, cameras=np.array(recipe.cameras, str), **learned, **model)


def _regressions(blocks: Sequence[tuple[str, FloatArray]], chunks: FloatArray) -> dict[str, FloatArray]:
    """Arrays come by episode and tick, and go by tick. Each block of features gets the same weight."""
    scales = []
    for kind, block in blocks:
        spread = np.maximum(np.sqrt(block.var(axis=0).mean(axis=1)), _LEAST_SPREAD[kind])
        scales.append(np.outer(spread * np.sqrt(block.shape[2]), np.ones(block.shape[2])))
    inputs, scale = np.concatenate([block for _, block in blocks], axis=2), np.hstack(scales)
    mean, usual = inputs.mean(axis=0), chunks.mean(axis=0)
    inputs = ((inputs - mean) / scale).swapaxes(0, 1)
    targets = (chunks - usual).reshape(*chunks.shape[:2], -1).swapaxes(0, 1)
    weights = np.array([_ridge(*pair) for pair in zip(inputs, targets, strict=True)])
    return {"mean": mean, "scale": scale, "usual": usual, "inputs": inputs.astype("f4"), "weights": weights}


class Cloned:
    def __init__(self, weights: str) -> None:
        self._model = dict(np.load(weights))
        self.spec = PolicySpec(rate=RATE, cameras=dict.fromkeys(self._model["cameras"].tolist(), SIZE))

    def reset(self, seed: int) -> None:
        """It remembers nothing."""

    def act(self, observation: Observation) -> FloatArray:
        model, position = self._model, observation.position
        if (tick := round(observation.time * RATE)) >= len(model["mean"]):
            return np.tile(position, (10 * CHUNK, 1))
        kind = str(model["features"])
        seen = [_features(kind, camera, observation.images[camera], model) for camera in self.spec.cameras]
        inputs = (np.concatenate([position, *seen]) - model["mean"][tick]) / model["scale"][tick]
        change = model["inputs"][tick] @ inputs @ model["weights"][tick]
        return position + model["usual"][tick] + change.reshape(CHUNK, -1)
