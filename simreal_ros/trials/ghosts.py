"""The starts of a task with no scene, as pictures for the operator to match."""

from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros.arm.cameras import fixed_cameras
from simreal_ros.errors import SimrealError
from simreal_ros.rig.protocol import Rig
from simreal_ros.trials.log import TrialLog
from simreal_ros.vision.images import Image, read_image, write_image

if TYPE_CHECKING:
    from simreal_ros.trials.dataset import Dataset

FOLDER_NAME = "starts"


class Ghosts:
    """A round's start: a first frame of the dataset, or else a photograph of how the operator first set it.

    Both depend on the round alone, so they say nothing of whose turn it is.
    """

    def __init__(self, log: TrialLog, rig: Rig, dataset: "Dataset | None" = None) -> None:
        self._log, self._rig, self._dataset = log, rig, dataset

    def _fixed_cameras(self) -> list[str]:
        return fixed_cameras(self._rig.cameras)

    def _is_begun(self, trial: int) -> bool:
        return any(attempt.trial == trial for attempt in self._log.attempts)

    def _path(self, trial: int, camera: str) -> Path:
        return self._log.folder / FOLDER_NAME / f"round_{trial:04d}" / f"{camera}.jpg"

    def pictures(self, trial: int) -> dict[str, Image]:
        """By fixed camera. Empty where the operator has yet to choose the start."""
        episode = self._log.plan.episode(trial)
        if episode is not None and self._dataset:
            filmed = [name for name in self._fixed_cameras() if episode in self._dataset.filmed([name])]
            return {name: self._dataset.first_frame(episode, name) for name in filmed}
        paths = {name: self._path(trial, name) for name in self._fixed_cameras() if self._is_begun(trial)}
        return {name: read_image(path) for name, path in paths.items() if path.is_file()}

    def request(self, trial: int, *, shown: bool) -> str:
        """What to ask of the operator. ``shown`` says that there are pictures."""
        if (episode := self._log.plan.episode(trial)) is not None:
            like = "to match the ghost, which is" if shown else "as at"
            return f"Set the scene {like} the start of the dataset's episode {episode}."
        if self._is_begun(trial):
            like = "to match the ghost, which is how" if shown else "again as"
            return f"Set the scene {like} you set it for this round."
        kept = "It is photographed as you start" if self._fixed_cameras() else "Remember it"
        return (
            f"Round {trial}: set a new scene, such as the policies will meet in use. {kept}, so that you can "
            "set it again for the rest of the round."
        )

    def keep(self, trial: int) -> None:
        """Photograph the scene, if the operator has just chosen it."""
        if self._log.plan.episode(trial) is not None or self._is_begun(trial):
            return
        for name in self._fixed_cameras():
            if (picture := self._rig.image(name)) is None:
                raise SimrealError(f"The {name} camera has stopped giving frames. Check its cable.")
            write_image(self._path(trial, name), picture)
