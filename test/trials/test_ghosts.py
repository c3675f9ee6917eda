"""The starts that an operator is shown for a task with no scene."""

from types import SimpleNamespace

import pytest

from simreal_ros.arm.cameras import CameraConfig
from simreal_ros.errors import SimrealError
from simreal_ros.graph.options import GraphOptions, RigOptions
from simreal_ros.trials import folder as trial_folder
from simreal_ros.trials.dialogue import Dialogue, Leave
from simreal_ros.trials.ghosts import Ghosts
from simreal_ros.trials.operator.prompts import Answer, OperatorConsole
from simreal_ros.trials.placing import set_scene
from simreal_ros.trials.study import Study, StudyRequest
from support.datasets import picture, picture_number
from support.study import SIZES, write_dataset


class Bench:
    """A rig whose cameras show a numbered scene, and the operator who sets it."""

    fault, cameras = None, {name: CameraConfig(name=name) for name in SIZES}

    def __init__(self, folder, **request):
        graph = GraphOptions(hardware_type="emulated", cameras=tuple(self.cameras.values()))
        study = Study(folder, StudyRequest(policies=["hold", "sweep"], **request), RigOptions(graph=graph))
        with study.opened():
            self.log = trial_folder.prepare(study, folder, trial_folder.TrialRequest(seed=1), "emulated")
            trial_folder.commit(self.log, "emulated")
        self.console = OperatorConsole(self, study.task, None)
        self._ghosts, self.scene = Ghosts(self.log, self, study.dataset), 0

    def image(self, camera):
        return None if self.scene is None else picture(self.scene, SIZES[camera])

    def go_to_start(self, task):
        pass

    def tell(self, status):
        pass

    def ask(self, prompt):
        self.text, self.scene = prompt.text, self._next_scene
        self.shown = {name: picture_number(ghost) for name, ghost in self.console.ghosts.items()}
        return Answer(action=self._action)

    def turn(self, trial, policy, scene=0, action="start"):
        """The ghosts' numbers, by camera."""
        self._next_scene, self._action = scene, action
        set_scene(trial, self._ghosts, Dialogue(self.console, self), SimpleNamespace(resume=lambda: None))
        self.log.begin(trial, policy, "operator")
        assert not self.console.ghosts and policy not in self.text
        return self.shown


FOLD = {"task_keys": {"instruction": "Fold it", "time_limit": 5}}


def test_each_fixed_camera_shows_the_first_frame_of_the_rounds_episode(tmp_path):
    bench = Bench(tmp_path / "study", dataset=write_dataset(tmp_path / "cubes"))
    episodes = [bench.log.plan.episode(trial) for trial in range(1, 7)]
    assert len(set(episodes)) > 2
    for trial, episode in enumerate(episodes, 1):
        for policy in ("hold", "sweep"):
            assert bench.turn(trial, policy) == {"front": 4 * episode, "side": 4 * episode}
            assert f"episode {episode}." in bench.text


def test_the_scene_that_the_operator_first_sets_is_the_ghost_for_a_redo_a_rival_and_a_later_sitting(tmp_path):
    bench = Bench(tmp_path, **FOLD)
    assert bench.turn(1, "hold", scene=7) == {} and "new scene" in bench.text
    assert bench.turn(1, "hold", scene=8) == {"front": 7, "side": 7}
    bench = Bench(tmp_path)
    assert bench.turn(1, "sweep", scene=9) == {"front": 7, "side": 7}
    assert bench.turn(2, "sweep", scene=12) == {}
    assert bench.turn(2, "hold") == {"front": 12, "side": 12}


def test_a_round_is_not_begun_without_its_photograph(tmp_path):
    bench = Bench(tmp_path, **FOLD)
    with pytest.raises(Leave):
        bench.turn(1, "hold", scene=3, action="quit")
    with pytest.raises(SimrealError, match="front camera has stopped"):
        bench.turn(1, "hold", scene=None)
    assert bench.turn(1, "hold", scene=5) == {} and bench.turn(1, "sweep") == {"front": 5, "side": 5}
