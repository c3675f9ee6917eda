"""A task: an instruction, a time limit and a way to score, with or without a scene."""

import copy
import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from simreal_ros import files
from simreal_ros.arm.joints import JOINTS, FloatArray, JointVector
from simreal_ros.errors import InputError
from simreal_ros.tasks import containers, objects
from simreal_ros.tasks.definition import VERSION, Region, TaskDefinition, schema_for
from simreal_ros.tasks.ending import Ending
from simreal_ros.tasks.objects import Start, TableObject

if TYPE_CHECKING:
    import mujoco

    from simreal_ros.vision.target import Stand

OBJECT = "object"
"""The name of the scored object's body, geom and joint."""
DONE = "done"
"""The one stage of a task with no scene that names none."""
_DRAWS = 200
_SUNK = 0.005
_FINGER_ROOM = 0.02
"""Metres kept free around the prop that a goal follows, so that the object can be grasped beside it."""


class Task:
    """Built from a task file, or subclassed.

    A subclass sets ``document`` to the keys of a task file, and may override ``start``, ``distance`` and
    ``succeeded``. Those see only what a real rig can measure, so they score every backend.

    A task with no scene is scored by eye, in ``stages``. Whatever needs its scene raises InputError.
    """

    document: ClassVar[Mapping[str, Any]] = {}

    def __init__(self, document: Mapping[str, Any] | None = None, *, source: Path | None = None) -> None:
        """Meshes are found beside ``source``, the file that defines the task."""
        stated = files.tidy_keys(self.document if document is None else document)
        self.source = str(source or type(self).__name__)
        version = files.check_version(stated, newest=VERSION, source=self.source)
        named = {"name": source.stem if source else type(self).__name__, **stated, "version": version}
        self._stated = files.validate(schema_for(named), named, source=self.source)
        self._folder = source.parent if source else Path()
        self.props: dict[str, TableObject] = {}
        if self.has_scene:
            self.props = {
                name: objects.build_object(prop, self._folder, where=f"{self.source}: props.{name}")
                for name, prop in self.definition.props.items()
            }
            self.disk_radius = max(self.definition.goal.radius, 1.4 * self.target.radius)
            """As drawn: wider than the object, so that a camera still sees it under one."""
        self._goal_pose: FloatArray | None = None
        self.code_digest = ""
        """A hash of a subclass's source file."""

    @property
    def name(self) -> str:
        return self._stated.name

    @property
    def instruction(self) -> str:
        return self._stated.instruction

    @property
    def time_limit(self) -> float:
        return self._stated.time_limit

    @property
    def stages(self) -> tuple[str, ...]:
        """The steps to success, in order. Empty for a scene that is scored by distance."""
        return self._stated.stages or (() if self.has_scene else (DONE,))

    def stage_score(self, reached: int) -> tuple[float, bool]:
        """Progress and success of an episode that reached this many stages."""
        count = len(self.stages)
        if not count:
            raise InputError(f"{self.source} has no 'stages': its progress is the distance closed.")
        if not 0 <= reached <= count:
            raise InputError(f"The number of stages reached is from 0 to {count}, not {reached}.")
        return reached / count, reached == count

    @property
    def arm_start(self) -> JointVector | None:
        """The joints' angles at the start of each episode. None is the arm's home."""
        pose = self._stated.arm_start
        return None if pose is None else np.array([pose[joint] for joint in JOINTS])

    @property
    def has_scene(self) -> bool:
        return isinstance(self._stated, TaskDefinition)

    @property
    def definition(self) -> TaskDefinition:
        """The keys of a task with a scene."""
        if not isinstance(self._stated, TaskDefinition):
            raise InputError(
                f"{self.source} has no scene, so there is no object to simulate, track or reach for. "
                "Give it 'kind', 'object', 'start' and 'goal'."
            )
        return self._stated

    @property
    def kind(self) -> str:
        return self.definition.kind

    @cached_property
    def target(self) -> TableObject:
        """The scored object, which is also what a tracker should look for."""
        return objects.build_object(self.definition.object, self._folder, where=f"{self.source}: object")

    @cached_property
    def digest(self) -> str:
        """A hash of all that affects a score, so not of comments or the file's path."""
        # Without defaults, so that a key added in a later release changes no digest.
        stated = self._stated.model_dump(exclude_defaults=True, exclude={"version"})
        digest = hashlib.sha256(json.dumps([stated, self.code_digest], sort_keys=True).encode())
        for item in (self.target, *self.props.values()) if self.has_scene else ():
            if item.vertices is not None:
                digest.update(np.rint(item.vertices * item.extents * 1e5).astype("<i8").tobytes())
        return digest.hexdigest()[:12]

    @cached_property
    def stands(self) -> list["Stand"]:
        """The flat-topped props with one fixed place, where a tracker may find the object."""
        from simreal_ros.vision.target import Stand  # which loads OpenCV

        return [
            Stand(self.props[name].height, self.props[name].outline(start))
            for name, start in self.prop_starts(0).items()
            if (prop := self.definition.props[name]).fixed
            and prop.start.is_one_place
            and prop.shape not in ("sphere", *containers.SHAPES)
        ]

    @property
    def trackable(self) -> bool:
        """Whether one camera can score it. That cannot tell a height, or where a loose prop now stands."""
        if not self.has_scene or self.kind == "lift" or self.definition.goal.inside:
            return False
        goal = self.definition.goal
        if goal.on_top_of:
            prop = self.definition.props[goal.on_top_of]
            return prop.fixed and prop.start.is_one_place
        return not (goal.position and goal.height) or any(
            math.isclose(stand.height, goal.height, abs_tol=0.001) for stand in self.stands
        )

    def start(self, seed: int) -> Start:
        """The object's start for this seed, the same on every backend."""
        return _draw(self.definition.start, self.target, random_stream(seed, "start"))

    def for_seed(self, seed: int) -> "Task":
        """The task with its goal where this seed puts it. Only a goal that follows a prop ever moves."""
        if not self.has_scene or (prop := self.definition.goal.prop) is None:
            return self
        return self.with_goal_prop_at(self.prop_starts(seed)[prop].pose)

    def with_goal_prop_at(self, pose: FloatArray) -> "Task":
        moved = copy.copy(self)
        moved._goal_pose = pose
        return moved

    def _goal_prop(self, name: str) -> tuple[TableObject, FloatArray]:
        return self.props[name], self.prop_starts(0)[
            name
        ].pose if self._goal_pose is None else self._goal_pose

    def goal(self, pose: FloatArray) -> FloatArray:
        """Where the gripper frame (``reach``) or the object's centre should go, given the object's pose."""
        goal = self.definition.goal
        if goal.prop is not None:
            prop, at = self._goal_prop(goal.prop)
            surface = containers.WALL if goal.inside else prop.height
            return np.array([at[0], at[1], surface + self.target.height / 2])
        if self.kind == "lift":
            return np.array([pose[0], pose[1], self.target.height / 2 + goal.lift])
        if goal.position is None:
            return np.array([pose[0], pose[1], self.target.height + goal.height])
        return np.array([*goal.position, goal.height + self.target.height / 2])

    def distance(self, gripper: FloatArray, pose: FloatArray) -> float:
        """Metres left to go, from the gripper frame's position and the object's pose."""
        goal = self.goal(pose)
        if self.kind == "lift":
            return max(float(goal[2] - pose[2]), 0.0)
        if self._has_arrived(pose):
            return 0.0
        return math.dist(gripper, goal) if self.kind == "reach" else math.dist(pose[:2], goal[:2])

    def _has_arrived(self, pose: FloatArray) -> bool:
        """Whether the goal follows a prop, and the object is inside it or on it."""
        if (name := self.definition.goal.prop) is None:
            return False
        prop, at = self._goal_prop(name)
        return prop.holds(at, self.target, pose)

    def succeeded(self, ending: Ending) -> bool:
        goal = self.definition.goal
        if self.kind == "lift":
            return ending.distance == 0 and not ending.released
        lifted = self.kind != "pick_place" or ending.lift >= goal.lift
        if goal.prop is not None:
            return self._has_arrived(ending.pose) and ending.still and ending.released and lifted
        # Distances are planar, so an object on the table can be right under a raised goal.
        raised = not (goal.position and goal.height) or (
            ending.pose[2] - min(self.target.extents) / 2 > goal.height - min(goal.height / 2, _SUNK)
        )
        return raised and ending.distance <= goal.radius and ending.still and ending.released and lifted

    def prop_starts(self, seed: int) -> dict[str, Start]:
        """Each prop's start for this seed, redrawn until it overlaps nothing placed before it."""
        if not self.props:
            return {}
        regions = {name: prop.start for name, prop in self.definition.props.items()}
        taken = {OBJECT: self.target.outline(self.start(seed))}
        starts = {}
        for name in sorted(regions, key=lambda name: not regions[name].is_one_place):
            stream, item = random_stream(seed, f"prop {name}"), self.props[name]
            if name == self.definition.goal.prop and not regions[name].is_one_place:
                x, y, z = item.extents
                item = replace(item, extents=(x + 2 * _FINGER_ROOM, y + 2 * _FINGER_ROOM, z))
            for _ in range(_DRAWS):
                starts[name] = _draw(regions[name], item, stream)
                outline = item.outline(starts[name])
                hit = next((key for key in taken if objects.outlines_overlap(outline, taken[key])), None)
                if hit is None:
                    break
            else:
                other = "the object's start" if hit == OBJECT else hit
                raise InputError(f"{self.source}: props.{name}.start overlaps {other}. Move them apart.")
            taken[f"props.{name}"] = outline
        return starts

    def add_to(self, spec: "mujoco.MjSpec") -> None:
        """Add the object, any goal disk and the props to the arm's scene. Then ``place`` them."""
        from simreal_ros.tasks import bodies  # which loads MuJoCo

        bodies.add_body(spec, OBJECT, self.target, self.start(0))
        for name, prop in self.definition.props.items():
            start = _draw(prop.start, self.props[name], random_stream(0, f"prop {name}"))
            bodies.add_body(spec, f"prop_{name}", self.props[name], start, fixed=prop.fixed)
        goal = self.definition.goal
        if goal.position is not None and goal.disk:
            size = (self.disk_radius, 2e-4, 0)
            place = (*goal.position, goal.height + 2e-4)
            bodies.add_decoration(spec.worldbody, "cylinder", size, goal.colour, name="goal", pos=place)

    def place(self, model: "mujoco.MjModel", data: "mujoco.MjData", seed: int) -> None:
        """Put everything at rest on its start."""
        import mujoco

        from simreal_ros.tasks import bodies

        bodies.place_body(model, data, OBJECT, self.start(seed))
        for name, start in self.prop_starts(seed).items():
            bodies.place_body(model, data, f"prop_{name}", start)
        mujoco.mj_forward(model, data)


def random_stream(seed: int, purpose: str) -> np.random.Generator:
    """A generator for one purpose, so that drawing more for one never shifts another."""
    if seed < 0:
        raise InputError(f"A seed is a whole number from 0, not {seed}.")
    return np.random.default_rng([seed, *purpose.encode()])


def _draw(region: Region, item: TableObject, stream: np.random.Generator) -> Start:
    x, y, yaw = (float(stream.uniform(*span)) for span in (region.x, region.y, region.yaw))
    return Start(x, y, item.height / 2, math.radians(yaw))
