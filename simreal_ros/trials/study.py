"""A study with no panel: its task, dataset, cameras and policies, from flags or from its own folder."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simreal_ros import files
from simreal_ros.arm.cameras import CameraConfig, fixed_cameras, is_on_wrist, parse_camera
from simreal_ros.errors import InputError
from simreal_ros.graph.options import GraphOptions, RigOptions
from simreal_ros.policies.loading import as_checkpoint, check_policy_name, expand_runs, policy_digest
from simreal_ros.policies.names import parse
from simreal_ros.policies.options import LoopOptions
from simreal_ros.policies.remote import ServerSource
from simreal_ros.policies.weights import is_same_policy
from simreal_ros.tasks.loading import absolute_name, load_task
from simreal_ros.tasks.task import Task
from simreal_ros.trials import plan as trial_plan
from simreal_ros.trials import study_task
from simreal_ros.trials.plan import DatasetEntry, StudyInputs

if TYPE_CHECKING:
    from simreal_ros.trials.dataset import Dataset


@dataclass(frozen=True, kw_only=True)
class StudyRequest:
    """What the user gave. The rest comes from the study's folder, if it has been planned."""

    policies: Sequence[str] = ()
    task: str | None = None
    task_keys: Mapping[str, Any] = field(default_factory=dict)
    """The flags that stand in for a task file's keys."""
    dataset: Path | None = None
    dataset_options: Mapping[str, Any] = field(default_factory=dict)
    """Arguments of ``load_source``."""
    loop: Mapping[str, Any] = field(default_factory=dict)
    """Fields of ``LoopOptions``."""


class Study:
    """A ``PolicySource``. Names are looked up from the directory in which the study was planned."""

    def __init__(self, folder: Path, request: StudyRequest, rig: RigOptions) -> None:
        self.folder = folder
        self._plan = plan = trial_plan.read_plan(folder) if trial_plan.has_plan(folder) else None
        self._stored = stored = plan.study if plan else None
        if plan and not stored:
            raise InputError(
                f"The trials in {folder} were planned on a panel. Give the panel's folder to resume them, as "
                f"in `simreal trials PANEL_DIR --out {folder}`, or plan new trials with another --out."
            )
        if not (plan or request.policies):
            raise InputError("Name the policies to try, each with --policy.")
        self.directory = Path(stored.directory) if stored and Path(stored.directory).is_dir() else Path.cwd()
        self.options = self._loop_options(request.loop)
        self.dataset = self._open_dataset(request)
        self.trained_on = self.dataset.as_training_data if self.dataset else None
        self.policies = dict(plan.policies) if plan else {}
        self.checkpoints = dict(plan.checkpoints) if plan else {}
        named = dict.fromkeys(expand_runs(request.policies, self.directory))
        self._fresh = [name for name in named if name not in self.policies]
        self.graph = self._with_cameras(rig.graph)
        """The given options, with the study's cameras."""
        if self.dataset and not rig.attach:
            self.dataset.check_cameras(self.graph.rig_cameras)
        self._named = stored.task if stored else ""
        self._keys: dict[str, Any] = {}
        self.task = self._find_task(request)
        self.dataset_entry = self._dataset_entry(attach=rig.attach)
        self._given = request.task or (f"The task from {self.dataset.path}" if self.dataset else "The task")

    @property
    def inputs(self) -> StudyInputs:
        """What the plan keeps, so that the folder alone resumes it."""
        return StudyInputs(
            directory=str(self.directory),
            task=self._named,
            has_scene=self.task.has_scene,
            dataset=self.dataset_entry,
            cameras=tuple(map(str, self.graph.rig_cameras.values())),
            options=self.options,
        )

    @property
    def task_name(self) -> str:
        """Named so that a node in any directory finds it."""
        return self._named or str((self.folder / trial_plan.TASK_FILE_NAME).resolve())

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Identify new policies, and store the task for the graph. It stays only if a plan is written."""
        for name in self._fresh:
            self.policies[name], checkpoint = self.identify(name)
            if checkpoint:
                self.checkpoints[name] = checkpoint
        path = self.folder / trial_plan.TASK_FILE_NAME
        is_new = bool(self._keys) and not self._plan
        if is_new:
            files.write_yaml(path, self._keys)
        try:
            yield
        except InputError as error:
            if not (is_new and self.task_name in str(error)):
                raise
            raise InputError(str(error).replace(self.task_name, self._given)) from None
        finally:
            if is_new and not trial_plan.has_plan(self.folder):
                path.unlink()

    def identify(self, name: str) -> tuple[str, str]:
        """A policy's digest, and the checkpoint that its server announces."""
        with files.inside(self.directory):
            check_policy_name(name, self.trained_on)
            source = parse(name)
            served = source.announcement().checkpoint if isinstance(source, ServerSource) else ""
            return policy_digest(name, self.trained_on), served

    def check_policy(self, name: str) -> None:
        if name in self._fresh:
            return
        if not is_same_policy(recorded=self.policies[name], now=self.identify(name)[0]):
            was = f", which was {self.checkpoints[name]}," if name in self.checkpoints else ""
            raise InputError(
                f"Policy {name}{was} has changed since the trials in {self.folder} were planned. Put it "
                "back, and give the new one a name of its own."
            )

    def _loop_options(self, given: Mapping[str, Any]) -> LoopOptions:
        if self._stored is None:
            return LoopOptions(**given)
        for key, asked in given.items():
            # A deadline is wall-clock time. Raising it is how a user recovers from a slow server.
            if key != "deadline" and asked != (planned := getattr(self._stored.options, key)):
                raise InputError(
                    f"The trials in {self.folder} run with --{key} {planned or 'unset'}, not {asked}. Leave "
                    "the flag out to resume them, or plan new trials with another --out."
                )
        return replace(self._stored.options, **given)

    def _open_dataset(self, request: StudyRequest) -> "Dataset | None":
        entry = self._stored.dataset if self._stored else None
        if self._stored and request.dataset and not entry:
            raise InputError(
                f"The trials in {self.folder} were planned without a dataset, and their starts cannot "
                "change. Leave out --dataset to resume them, or plan new trials with another --out."
            )
        if (path := request.dataset or (Path(entry.path) if entry else None)) is None:
            return None
        if not (request.dataset or path.exists()):
            raise InputError(
                f"The dataset of the trials in {self.folder} is no longer at {path}. Say where it is now, "
                "with --dataset."
            )
        from simreal_ros.trials.dataset import Dataset  # which loads Arrow

        dataset = Dataset(path, {**(entry.options if entry else {}), **request.dataset_options})
        if entry and (dataset.digest != entry.digest or set(entry.starts) - {*dataset.filmed(entry.cameras)}):
            raise InputError(
                f"{dataset.path} is not the dataset that the trials in {self.folder} were planned on: its "
                "episodes, cameras or videos differ. Give that one, with the same --episodes, or plan new "
                "trials with another --out."
            )
        return dataset

    def _dataset_entry(self, *, attach: bool) -> DatasetEntry | None:
        if self.dataset is None:
            return None
        if self._stored and self._stored.dataset:
            return self._stored.dataset.model_copy(update={"path": str(self.dataset.path.resolve())})
        if attach:  # That graph's cameras are not known yet.
            return self.dataset.entry([name for name in self.dataset.sizes if not is_on_wrist(name)])
        return self.dataset.entry(fixed_cameras(self.graph.rig_cameras))

    def _with_cameras(self, graph: GraphOptions) -> GraphOptions:
        if self._stored:
            graph = _with_last_cameras(graph, [*map(parse_camera, self._stored.cameras)])
        if self.dataset:
            return graph.with_cameras(self.dataset.sizes)
        with files.inside(self.directory):
            wanted = [one.cameras() for one in map(as_checkpoint, self._fresh) if one]
        # Frames can be scaled down, so each camera takes the largest size that a checkpoint reads.
        by_size = sorted((item for own in wanted for item in own.items()), key=lambda item: item[1] or ())
        return graph.with_cameras(dict(by_size)) if by_size else graph

    def _find_task(self, request: StudyRequest) -> Task:
        keys = study_task.plain_keys(request.task) if request.task else {}
        if keys is None or (self._named and not request.task):
            return self._named_task(request)
        if self._named:
            raise InputError(f"The trials in {self.folder} are of {self._named}. Leave out --task to resume.")
        base: dict[str, Any] = {}
        if self._plan:
            base = study_task.read_stored(self.folder, self._plan.task_digest)
            keys.pop("name", None)  # Its file may have been renamed.
        elif self.dataset:
            base = {"name": self.dataset.path.resolve().name, **self.dataset.task_keys()}
        elif not (keys or request.task_keys):
            raise InputError(
                "Say what the task is: give --dataset, or --task, or --instruction and --time-limit."
            )
        self._keys = study_task.compose(base, keys, request.task_keys, source=request.task or "The task")
        if self._plan:
            study_task.check_unchanged(base, self._keys, self.folder)
        return Task(self._keys, source=self.folder / trial_plan.TASK_FILE_NAME)

    def _named_task(self, request: StudyRequest) -> Task:
        """A task with a scene, or a class. It may need files beside it, so it stays where it is."""
        name = request.task or self._named
        if request.task_keys:
            flag = next(iter(request.task_keys)).replace("_", "-")
            raise InputError(f"--{flag} applies only to a task with no scene. Set that key in {name}.")
        task = load_task(name)
        if task.has_scene and self.dataset:
            raise InputError(f"{name} has a scene, which sets its own starts. Leave out --dataset or --task.")
        if self._plan and task.digest != self._plan.task_digest:
            raise InputError(
                f"{name} is not the task that the trials in {self.folder} were planned on. Put it back, or "
                "plan new trials with another --out."
            )
        if not self._plan or self._named:
            self._named = absolute_name(name, Path.cwd())
        return task


def _with_last_cameras(graph: GraphOptions, last: Sequence[CameraConfig]) -> GraphOptions:
    """Whatever is not given again stays as it last was."""
    given = {camera.name: camera for camera in graph.with_cameras({}).cameras}
    keeps_rate = graph.camera_fps == GraphOptions().camera_fps
    cameras = {}
    for old in last:
        new = given.get(old.name, CameraConfig(name=old.name))
        if not new.source and (
            takers := [one.name for one in given.values() if one.source == old.source != ""]
        ):
            raise InputError(
                f"The camera {takers[0]} has the source {old.source}, which {old.name} last had. "
                f"Give --camera {old.name}=SOURCE too."
            )
        cameras[old.name] = replace(
            new,
            source=new.source or old.source,
            size=new.size or old.size,
            rotation=new.rotation or old.rotation,
            fps=new.fps or (old.fps if keeps_rate else None),
            mount=new.mount or old.mount,
        )
    added = [camera for name, camera in given.items() if name not in cameras]
    return replace(graph, cameras=(*cameras.values(), *added), top_camera="", wrist_camera="")
