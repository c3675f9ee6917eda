"""Pairs of rendered pictures between which the arm, the object, a hand and the light have changed."""

import cv2
import mujoco
import numpy as np

from simreal_ros.arm.joints import HOME
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import load_twin
from simreal_ros.vision.bench import Bench
from support.camera_bench import through_jpeg, wooden_bench


def bench_world(table):
    """``plain`` is the twin's bare grey table, where only the arm's base and the goal disk stay put."""
    bench = Bench(textures=wooden_bench(None).textures) if table == "wooden" else None
    return World(load_twin("default"), load_task("pick_place"), bench=bench)


def picture_pair(world, seed, degrees):
    """The camera is turned by ``degrees`` about a random axis before the second picture."""
    rng, camera = np.random.default_rng(seed), world.model.camera("top")
    first, usual = _picture(world, rng, HOME), camera.quat.copy()
    axis = rng.normal(size=3)
    mujoco.mju_quatIntegrate(camera.quat, axis / np.linalg.norm(axis), np.radians(degrees))
    # An arm that is nearly where it was looks most like a shift, so half of them are.
    second = _picture(world, rng, HOME + rng.uniform(-1, 1, 6) * rng.choice([0.03, 0.5]))
    camera.quat = usual
    return first, second


def _picture(world, rng, position):
    world.reset(int(rng.integers(1000)), position)
    rgb = world.image("top").copy()
    if rng.random() < 0.5:  # a forearm, from the picture's lower edge
        elbow, hand = (
            (int(rng.integers(640)), 520),
            (int(rng.integers(100, 540)), int(rng.integers(250, 450))),
        )
        cv2.line(rgb, elbow, hand, (215, 160, 130), 60, cv2.LINE_AA)
    lit = rgb * rng.uniform(0.8, 1.15) + 2 * rng.standard_normal(rgb.shape, np.float32)
    return through_jpeg(lit.clip(0, 255).astype(np.uint8))


def clutter(size=(640, 480), seed=0):
    """A picture with detail everywhere, which needs no GL."""
    cells = np.random.default_rng(seed).integers(0, 255, (size[1] // 6, size[0] // 6, 3), np.uint8)
    coarse = cv2.resize(cells[:20, :26], size, interpolation=cv2.INTER_NEAREST)
    return cv2.resize(cells, size, interpolation=cv2.INTER_CUBIC) // 2 + coarse // 2


def moved(picture, right, down, clockwise=0):
    height, width = picture.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), -clockwise, 1)
    matrix[:, 2] += right, down
    return cv2.warpAffine(picture, matrix, (width, height))
