"""The task file's schema. Lengths are metres in the base frame, yaws are degrees, and joints radians."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import pydantic

from simreal_ros import files
from simreal_ros.arm.joints import FOLDED, JOINTS
from simreal_ros.arm.profile import Pose
from simreal_ros.errors import unknown_choice
from simreal_ros.tasks import containers
from simreal_ros.vision.colours import as_colour

VERSION = 2
MAX_PROPS = 20
MAX_STAGES = 9
"""So that one key gives the stage."""
MIN_TIME_LIMIT, MAX_TIME_LIMIT = 0.5, 3600


def _as_range(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"give the lower end first, as [{pair[1]:g}, {pair[0]:g}]")
    return pair


def _printable(name: str) -> str:
    if any(character < " " for character in name):
        raise ValueError(f"{name!r} has a control character; keep a name to one plain line")
    return name


def _as_extents(value: Any) -> Any:
    return value if value is None or isinstance(value, list | tuple) else (value,)


def _as_names(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if len({name.casefold() for name in names}) < len(names):
        raise ValueError("two stages have the same name; give each its own")
    return names


def _as_pose(value: Any) -> Any:
    if isinstance(value, str):
        if files.lowered(value) != "folded":
            raise ValueError(f"give 'folded', or each joint's angle in radians, not {value!r}")
        value = FOLDED.tolist()
    if isinstance(value, list | tuple):
        if len(value) != len(JOINTS):
            raise ValueError(f"it has {len(value)} angles for the six joints {', '.join(JOINTS)}")
        value = dict(zip(JOINTS, value, strict=True))
    value = files.tidy_keys(value)
    for joint, angle in value.items() if isinstance(value, dict) else ():
        if isinstance(angle, int | float) and 3.5 < abs(angle) <= 360:
            raise ValueError(f"{joint} is {angle:g}, which looks like degrees or percent; give radians")
    return value


Range = Annotated[tuple[float, float], pydantic.BeforeValidator(_as_range), pydantic.AfterValidator(_rising)]
Share = Annotated[float, pydantic.Field(ge=0, le=1)]
Colour = Annotated[tuple[Share, Share, Share], pydantic.BeforeValidator(as_colour)]
Shape = Annotated[
    Literal["box", "cylinder", "sphere", "mesh", "bowl", "open_box"], pydantic.BeforeValidator(files.lowered)
]
Kind = Annotated[Literal["reach", "push", "lift", "pick_place"], pydantic.BeforeValidator(files.lowered)]
Text = Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Name = Annotated[Text, pydantic.AfterValidator(_printable)]
Stages = Annotated[
    tuple[Name, ...],
    pydantic.Field(max_length=MAX_STAGES),
    pydantic.BeforeValidator(_as_names),
    pydantic.AfterValidator(_distinct),
]

_SIZES = {
    "box": ((1, 3), "one edge, or [x, y, z]"),
    "cylinder": ((2,), "[diameter, height]"),
    "sphere": ((1,), "its diameter"),
    "bowl": ((2,), "[diameter, height]"),
    "open_box": ((3,), "[x, y, z], from the outside"),
}
_SCENE_STAGES = {
    "reach": ("reached",),
    "push": ("reached", "placed"),
    "lift": ("reached", "grasped", "lifted"),
    "pick_place": ("reached", "grasped", "lifted", "placed"),
}
"""Those that the twin can score, by kind. The last is success."""


class _Section(files.Document):
    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _tidy(cls, section: Any) -> Any:
        return files.tidy_keys(section)


class Region(_Section):
    """Where an object may start. Each coordinate is one value, or a range that is drawn from uniformly."""

    x: Range
    y: Range
    yaw: Range = (-180.0, 180.0)

    @property
    def is_one_place(self) -> bool:
        return self.x[0] == self.x[1] and self.y[0] == self.y[1]

    def nearest(self, x: float, y: float) -> tuple[float, float]:
        return min(max(x, self.x[0]), self.x[1]), min(max(y, self.y[0]), self.y[1])


class ObjectDefinition(_Section):
    shape: Shape
    size: Annotated[tuple[float, ...] | None, pydantic.BeforeValidator(_as_extents)] = None
    file: str | None = None
    """An STL or OBJ file, relative to the task file."""
    scale: float = pydantic.Field(default=1.0, gt=0)
    mass: float = pydantic.Field(default=0.02, ge=0.001, le=5)
    friction: float = pydantic.Field(default=0.6, ge=0.01, le=3)
    colour: Colour = (0.85, 0.1, 0.1)
    marker: int | None = pydantic.Field(default=None, ge=0, le=49)
    """The id of an ArUco marker from DICT_4X4_50 on the top face."""

    @pydantic.model_validator(mode="after")
    def _sized(self) -> "ObjectDefinition":
        if self.shape == "mesh":
            if self.file is None or self.size is not None:
                raise ValueError("a mesh takes the key 'file', and 'scale' in place of 'size'")
            return self
        if self.file is not None or self.scale != 1:
            raise ValueError(f"'file' and 'scale' are for meshes; a {self.shape} takes 'size'")
        counts, form = _SIZES[self.shape]
        if self.size is None or len(self.size) not in counts:
            raise ValueError(f"the key 'size' of a {self.shape} is {form}")
        if self.shape in ("sphere", *containers.SHAPES) and self.marker is not None:
            raise ValueError(f"a {self.shape} has no top face for a 'marker'")
        return self


class PropRegion(Region):
    yaw: Range = (0.0, 0.0)


class PropDefinition(ObjectDefinition):
    """Anything else on the table: an obstacle, a stand, clutter."""

    start: PropRegion
    fixed: bool = False
    colour: Colour = (0.55, 0.55, 0.6)


class Goal(_Section):
    position: tuple[float, float] | None = None
    """The disk's centre. ``reach`` and ``lift`` have none: their goal lies above the object."""
    inside: Name | None = None
    """In place of a position: a prop that is a bowl or an open box."""
    on_top_of: Name | None = None
    """In place of a position: any other prop."""
    disk: bool = True
    """Whether a disk is drawn at the position."""
    height: float = pydantic.Field(default=0.0, ge=0)
    """Of the disk above the table or, for ``reach``, of the goal above the object's top."""
    radius: float = pydantic.Field(default=0.02, gt=0, le=0.2)
    lift: float = pydantic.Field(default=0.03, ge=0, le=0.2)
    """How far ``lift`` and ``pick_place`` must raise the object."""
    colour: Colour = (0.15, 0.6, 0.25)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _no_bare_on(cls, section: Any) -> Any:
        # YAML reads the key `on` as true.
        if isinstance(section, Mapping) and (True in section or "on" in section):
            raise ValueError("the key 'on' is called 'on_top_of'")
        return section

    @property
    def prop(self) -> str | None:
        """The prop that the goal follows."""
        return self.inside or self.on_top_of


class BaseDefinition(_Section):
    """The keys of every task, and all that one with no scene has."""

    version: int = VERSION
    name: Name
    instruction: Text
    rewordings: tuple[Text, ...] = ()
    """The instruction in other words, the most similar first."""
    time_limit: float = pydantic.Field(ge=MIN_TIME_LIMIT, le=MAX_TIME_LIMIT)
    stages: Stages = ()
    arm_start: Annotated[Pose, pydantic.BeforeValidator(_as_pose)] | None = None


class TaskDefinition(BaseDefinition):
    """A task with a scene."""

    kind: Kind
    object: ObjectDefinition
    start: Region
    goal: Goal = Goal()
    props: dict[Name, PropDefinition] = pydantic.Field(default_factory=dict, max_length=MAX_PROPS)

    @pydantic.field_validator("stages")
    @classmethod
    def _in_lower_case(cls, stages: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(stage.lower() for stage in stages)

    @pydantic.model_validator(mode="after")
    def _goal_fits_kind(self) -> "TaskDefinition":
        kind, goal = self.kind, self.goal
        places = [key for key in ("position", "inside", "on_top_of") if getattr(goal, key) is not None]
        if self.object.shape in containers.SHAPES:
            raise ValueError(f"object.shape: a {self.object.shape} can only be one of the 'props'")
        if kind in ("reach", "lift") and places:
            raise ValueError(
                f"goal.{places[0]}: {kind} aims above its object, so give the place under 'start'"
            )
        if kind in ("push", "pick_place") and not places:
            others = ", or else 'goal.inside' or 'goal.on_top_of'" if kind == "pick_place" else ""
            raise ValueError(f"the key 'goal.position' is missing; {kind} needs it, as [x, y]{others}")
        if len(places) > 1:
            raise ValueError(f"goal: give one of {places[0]!r} and {places[1]!r}, not both")
        if kind == "push" and (goal.height or goal.prop):
            key = "height" if goal.height else places[0]
            raise ValueError(f"goal.{key}: a pushed object stays on the table, so leave it out")
        if kind == "lift" and goal.height:
            raise ValueError("goal.height: how far the object must rise is 'goal.lift'")
        if (kind == "lift" or "lifted" in self.stages) and not goal.lift:
            raise ValueError("goal.lift: give the metres that count as lifted, above 0")
        if goal.prop is not None:
            self._check_goal_prop(f"goal.{places[0]}", goal.prop)
        return self

    def _check_goal_prop(self, key: str, name: str) -> None:
        if name not in self.props:
            known = unknown_choice("prop", name, self.props) if self.props else f"add {name!r} to 'props'"
            raise ValueError(f"{key}: {known}")
        shape = self.props[name].shape
        if self.goal.inside and shape not in containers.SHAPES:
            raise ValueError(f"{key}: {name} is a solid {shape}; make it a bowl or an open_box")
        if self.goal.on_top_of and shape in ("sphere", *containers.SHAPES):
            raise ValueError(f"{key}: a {shape} has no top to stand on; a hollow prop takes 'goal.inside'")
        for unused in ("height", "radius"):
            if getattr(self.goal, unused) != getattr(Goal(), unused):
                raise ValueError(f"goal.{unused}: the size of {name} decides that, so leave it out")

    @pydantic.model_validator(mode="after")
    def _stages_fit_kind(self) -> "TaskDefinition":
        known = _SCENE_STAGES[self.kind]
        in_order = tuple(stage for stage in known if stage in self.stages)
        if self.stages and (self.stages != in_order or self.stages[-1] != known[-1]):
            raise ValueError(
                f"stages: the twin scores {self.kind} by {', '.join(known)}; choose from those, "
                f"in that order, and end with {known[-1]}"
            )
        return self


def schema_for(document: Mapping[str, Any]) -> type[BaseDefinition]:
    """Any key of a scene makes it a task with a scene, so that the rest are asked for."""
    scene_keys = TaskDefinition.model_fields.keys() - BaseDefinition.model_fields.keys()
    return TaskDefinition if scene_keys & document.keys() else BaseDefinition
