"""Trials without a graph: the real runner, policy process, controller and driver, on an emulated arm."""

import contextlib

import pytest

from simreal_ros import files
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.policies.loading import policy_digest
from simreal_ros.policies.options import LoopOptions
from simreal_ros.share import share_path
from simreal_ros.tasks.loading import load_task
from simreal_ros.trials.loader import PolicyLoader
from simreal_ros.trials.operator.prompts import OperatorConsole
from simreal_ros.trials.policy_process import PolicyProcess, PolicySetting
from simreal_ros.trials.run import TrialRunner
from support.emulator import CALIBRATION
from support.local_rig import local_rig
from support.scores import planned_log


@pytest.fixture(scope="session")
def setting(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policies")
    document = files.read_yaml(share_path("config", "tasks", "reach.yaml"))
    files.write_yaml(folder / "task.yaml", document | {"time_limit": 0.5})
    return PolicySetting(
        task=str(folder / "task.yaml"),
        calibration=CALIBRATION,
        geometry=DEFAULT_GEOMETRY,
        directory=folder,
        output=folder / "output.log",
    )


@pytest.fixture(scope="session")
def hold(setting):
    with contextlib.closing(PolicyProcess("hold", policy_digest("hold"), setting)) as policy:
        yield policy


class Bench:
    def __init__(self, rig, task, log, policy):
        self.rig, self.log, self.policy = rig, log, policy
        self.console = OperatorConsole(rig, task, None)

    def run(self, answer=None, **options):
        """One sitting on a real arm. ``answer`` plays the operator; without it, the sitting is unattended."""
        self._answer, self.prompts, self.status = answer, [], ""
        operator = answer and self
        return TrialRunner(
            self.log,
            self.console,
            PolicyLoader({"a": self.policy}),
            operator=operator,
            scripted_reset=False,
            real=True,
            **options,
        ).run()

    def tell(self, status):
        self.status = status

    def ask(self, prompt):
        self.prompts.append(prompt)
        answer = self._answer(prompt)
        if answer.action != "hold":
            prompt.check(answer)
            self.console.note_answer()
        return answer


@pytest.fixture
def bench(tmp_path, setting, hold):
    """Two trials of one policy."""
    with local_rig(tmp_path / "arm", LoopOptions(deadline=3.0)) as rig:
        yield Bench(rig, load_task(setting.task), planned_log(tmp_path, {"a": 0.5}, 2), hold)
