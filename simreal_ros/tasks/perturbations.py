"""What each factor does to the scene, the object and the pictures. ``PerturbedWorld`` does the rest."""

import colorsys
import math
from dataclasses import replace

import mujoco
import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.cameras import CAMERAS
from simreal_ros.arm.joints import FloatArray
from simreal_ros.tasks.bodies import add_decoration
from simreal_ros.tasks.checks import BASE_OUTLINE, REACH_TOLERANCE, shortfall
from simreal_ros.tasks.factors import Perturbation
from simreal_ros.tasks.objects import Start, TableObject, outlines_overlap
from simreal_ros.tasks.task import Task, random_stream

TABLE_AREA = ((0.09, -0.22), (0.36, 0.26))
"""Corners of the part of the table that the top camera sees and the arm works on."""
_DRAWS = 50


def stream_of(change: Perturbation) -> np.random.Generator:
    return random_stream(change.seed, change.factor)


def direction(stream: np.random.Generator, dimensions: int) -> FloatArray:
    vector = stream.normal(size=dimensions)
    return vector / np.linalg.norm(vector)


def changed_object(item: TableObject, change: Perturbation) -> TableObject:
    sign = float(stream_of(change).choice([-1, 1]))
    match change.factor:
        case "mass":
            return replace(item, mass=item.mass * change.amount)
        case "friction":
            return replace(item, friction=item.friction * change.amount)
        case "object_size":
            x, y, z = (edge * (1 + sign * change.amount) for edge in item.extents)
            return replace(item, extents=(x, y, z))
        case "object_colour":
            hue, saturation, value = colorsys.rgb_to_hsv(*item.colour)
            # Grey and black have no hue to turn.
            least = 0.6 * change.level
            hue = (hue + sign * change.amount / 360) % 1
            return replace(item, colour=colorsys.hsv_to_rgb(hue, max(saturation, least), max(value, least)))
        case "object_shape":
            return _reshaped(item, change.level)
    return item


def _reshaped(item: TableObject, level: float) -> TableObject:
    """Stretched, then of another kind, then a ball; a ball ends as a box."""
    x, y, z = item.extents
    stretch = 1 + level
    if not level:
        return item
    if level < 0.4 and not item.is_round:
        return replace(item, extents=(x * stretch, y / math.sqrt(stretch), z))
    plain = replace(item, vertices=None, faces=None)
    if item.shape == "sphere" or (item.is_round and level < 0.9):
        return replace(plain, shape="box", extents=(x * stretch, y, z))
    width = min(x, y)
    if level < 0.9:
        return replace(plain, shape="cylinder", extents=(width, width, z * max(2 * level, 1)))
    return replace(plain, shape="sphere", extents=(width, width, width), marker=None)


def changed_instruction(task: Task, change: Perturbation) -> str:
    wordings = (task.instruction, *task.definition.rewordings)
    return wordings[math.ceil(change.level * (len(wordings) - 1)) if change.factor == "instruction" else 0]


def changed_start(task: Task, item: TableObject, seed: int, change: Perturbation) -> Start:
    """For ``object_pose``, the seed's start moved past one edge of the range, to a free place in reach."""
    start = replace(task.start(seed), z=item.height / 2)
    if change.factor != "object_pose" or not change.level:
        return start
    region, beyond = task.definition.start, change.amount / 100
    places = [
        replace(start, x=region.x[0] - beyond),
        replace(start, x=region.x[1] + beyond),
        replace(start, y=region.y[0] - beyond),
        replace(start, y=region.y[1] + beyond),
    ]
    taken = [BASE_OUTLINE, *(task.props[key].outline(at) for key, at in task.prop_starts(seed).items())]
    goal = task.definition.goal.position

    def is_free(place: Start) -> bool:
        near_goal = goal is not None and math.dist((place.x, place.y), goal) < 0.08
        blocked = any(outlines_overlap(item.outline(place), other) for other in taken)
        return not near_goal and not blocked and shortfall(place.pose[:3]) <= REACH_TOLERANCE

    return next(filter(is_free, (places[index] for index in stream_of(change).permutation(4))), start)


def change_scene(spec: mujoco.MjSpec, task: Task | None, change: Perturbation) -> None:
    stream = stream_of(change)
    match change.factor:
        case "lighting":
            turn = _rotation((0, 0, 1), math.pi * change.level * float(stream.choice([-1, 1])))
            for light in spec.lights:
                mujoco.mju_rotVecQuat(light.dir, light.dir.copy(), turn)
        case "camera_pose":
            for name in dict.fromkeys([*CAMERAS, *sorted(camera.name for camera in spec.cameras)]):
                camera = spec.camera(name)
                # The wrist camera is on a short bracket, and can only slip a little.
                camera.pos += (
                    direction(stream, 3) * change.amount / (1000 if camera.parent.name == "gripper" else 100)
                )
                turn = _rotation(direction(stream, 3), math.radians(change.amount))
                mujoco.mju_mulQuat(camera.quat, camera.quat.copy(), turn)
        case "background":
            _pattern_table(spec, change.level, stream)
        case "distractors":
            _scatter(spec, task, int(change.amount), stream)


def _rotation(axis: FloatArray | tuple[float, float, float], angle: float) -> FloatArray:
    return np.array([math.cos(angle / 2), *(math.sin(angle / 2) * np.asarray(axis))])


def _pattern_table(spec: mujoco.MjSpec, level: float, stream: np.random.Generator) -> None:
    """Coloured tiles over that share of the table."""
    edge, across = 0.1, 10
    colours = stream.uniform(0.05, 0.95, (across**2, 3))
    for tile in stream.permutation(across**2)[: round(level * across**2)]:
        row, column = divmod(int(tile), across)
        place = ((row - 4.5) * edge + 0.1, (column - 4.5) * edge, 0.0)
        add_decoration(spec.worldbody, "box", (edge / 2, edge / 2, 1e-4), colours[tile], pos=place)


def _scatter(spec: mujoco.MjSpec, task: Task | None, count: int, stream: np.random.Generator) -> None:
    """Add distractors away from the starts. They do not collide, so only perception is tested."""
    for _ in range(count):
        shape = str(stream.choice(["box", "cylinder", "sphere"]))
        half, colour = stream.uniform(0.01, 0.022), stream.uniform(0, 1, 3)
        turn = _rotation((0, 0, 1), stream.uniform(0, math.pi))
        places = stream.uniform(*TABLE_AREA, (_DRAWS, 2))
        x, y = next((place for place in places if task is None or _is_aside(task, place)), places[0])
        add_decoration(spec.worldbody, shape, (half, half, half), colour, pos=(x, y, half), quat=turn)


def _is_aside(task: Task, place: FloatArray) -> bool:
    region, goal = task.definition.start, task.definition.goal.position
    nearest_start = region.nearest(*place)
    room = task.target.radius + 0.025
    if (prop := task.definition.goal.prop) is not None:
        nearest_prop = task.definition.props[prop].start.nearest(*place)
        if math.dist(place, nearest_prop) <= task.props[prop].radius + 0.025:
            return False
    return all(math.dist(place, other) > room for other in (nearest_start, goal) if other is not None)


def change_image(
    image: NDArray[np.uint8], camera: str, time: float, change: Perturbation
) -> NDArray[np.uint8]:
    """The perturbed image. It does not depend on earlier frames, so extra renders change nothing."""
    import cv2

    height, width = image.shape[:2]
    stream = random_stream(change.seed, f"{change.factor} {camera}")
    match change.factor:
        case "lighting":
            # On the picture rather than the lights, so that a bench's photograph dims too.
            warmth = 0.3 * change.level * float(stream_of(change).choice([-1, 1]))
            gains = change.amount * np.array([1 + warmth, 1, 1 - warmth])
            return np.asarray(cv2.transform(image, np.diag(gains)), np.uint8)
        case "blur" if change.level:
            return np.asarray(cv2.GaussianBlur(image, (0, 0), change.amount * width), np.uint8)
        case "noise":
            stream = random_stream(change.seed, f"{camera} {time:.4f}")
            grain = stream.standard_normal(image.shape, np.float32)
            return np.clip(image + change.amount * grain, 0, 255).astype(np.uint8)
        case "occlusion":
            side = math.sqrt(change.amount)
            top, left = (stream.uniform(0, 1, 2) * (1 - side) * (height, width)).astype(int)
            image = image.copy()
            image[top : top + round(side * height), left : left + round(side * width)] = 40
    return image
