"""The process that runs episodes. Users' policies live only here, so that one that dies takes no rows along.

It reads one JSON request a line on stdin, and answers each with one line. The first request is the setup.
"""

import dataclasses
import json
import logging
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from logging.handlers import BufferingHandler
from typing import Any

from simreal_ros.arm.geometry import driving
from simreal_ros.errors import ServerError, SimrealError
from simreal_ros.panels.plan import Run, Setup
from simreal_ros.panels.pool import BEGUN, Message
from simreal_ros.panels.scene import Scene, check_digest
from simreal_ros.plugins import describe_error
from simreal_ros.policies.adapter import Adapted
from simreal_ros.policies.caller import CLOSE_DEADLINE, close_policy
from simreal_ros.policies.failure import FailureKind
from simreal_ros.policies.loading import as_checkpoint, load_policy, policy_digest
from simreal_ros.policies.loop import PolicyLoop
from simreal_ros.policies.protocol import Policy
from simreal_ros.policies.remote import ServerSource
from simreal_ros.policies.watchdog import Watchdog, end_process_after
from simreal_ros.policies.weights import is_same_policy
from simreal_ros.rig.checks import Offered, check_rig
from simreal_ros.rig.episode import EpisodeOutcome
from simreal_ros.rig.twin_arm import TwinArm
from simreal_ros.signals import end_with_parent
from simreal_ros.twin.file import Twin
from simreal_ros.twin.render import gl_problem


class PanelWorker:
    """Answers a pool's requests. It keeps the world, and the policy that it ran last."""

    def __init__(self, setup: Setup, twin: Twin, on_begin: Callable[[], None]) -> None:
        self._setup, self._on_begin = setup, on_begin
        self._scene, self._watchdog = Scene(setup, twin), Watchdog()
        self._world = self._scene.world()
        self._loaded: tuple[str, PolicyLoop] | None = None
        self._server = ""
        """Where the pool serves the loaded policy, if that is a checkpoint."""

    def describe(self, policy: str, server: str = "") -> Message:
        # What is logged goes to the panel, which shows it once and not once for each worker.
        logger, handler = logging.getLogger("simreal_ros"), BufferingHandler(sys.maxsize)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        try:
            digest, loop = policy_digest(policy), self._loop(policy, server)
        finally:
            logger.removeHandler(handler)
        spec = loop.spec
        if spec.cameras and (problem := gl_problem()):
            raise SimrealError(f"Policy {policy} reads cameras. {problem}")
        check_rig(spec, Offered(cameras=dict.fromkeys(self._world.cameras), object_pose=True))
        return {
            "digest": digest,
            "checkpoint": loop.policy.checkpoint if isinstance(loop.policy, Adapted) else "",
            "family": spec.family,
            "repeatable": spec.repeatable,
            "real_time": spec.real_time,
            "cameras": [*spec.cameras],
            "logged": [(record.levelno, record.getMessage()) for record in handler.buffer],
        }

    def run(self, run: list[Any], digest: str, outputs: Message | None = None, server: str = "") -> Message:
        """The episode's result or, if the policy was not there to be scored, why it was ``absent``."""
        episode = Run(*run)
        try:
            is_fresh = self._loaded is None or (self._loaded[0], self._server) != (episode.policy, server)
            now = policy_digest(episode.policy) if is_fresh else digest
            loop = self._loop(episode.policy, server)
        except SimrealError as error:
            return {"absent": str(error)}
        if not is_same_policy(recorded=digest, now=now):
            self.close()
            check_digest(f"policy {episode.policy}", now, digest)
        self._on_begin()
        answer = self._run_episode(episode, loop, outputs)
        if loop.failure is None:
            return answer
        # Whatever state the failure left would make later scores depend on which worker ran them.
        self.close()
        if loop.failure.kind is FailureKind.ABSENT:
            return {"absent": loop.failure.detail}
        try:
            ServerSource(server).announcement() if server else policy_digest(episode.policy)
        except ServerError as error:  # It went away during the episode, which says nothing of the policy.
            return {"absent": str(error)}
        return answer

    def _run_episode(self, run: Run, loop: PolicyLoop, outputs: Message | None) -> Message:
        with ExitStack() as stack:
            world = self._world
            if (change := run.perturbation) is not None:
                world = stack.enter_context(closing(self._scene.world(change)))
            arm = TwinArm(world, loop.spec, run.seed, self._setup.profile)
            if outputs is None:
                return _answer(arm, arm.run(loop))
            from simreal_ros.panels.clips import Outputs, record_episode  # which loads the codecs

            return _answer(arm, record_episode(arm, loop, run, Outputs(**outputs)))

    def _loop(self, name: str, server: str) -> PolicyLoop:
        if self._loaded is None or (self._loaded[0], self._server) != (name, server):
            self.close()
            task, calibration = self._scene.task, self._scene.calibration
            policy: Policy
            if server and (checkpoint := as_checkpoint(name)):
                policy = checkpoint.at(server).load(task, calibration)
            else:
                with driving(self._setup.geometry):
                    policy = load_policy(name, task=task, calibration=calibration)
            loop = PolicyLoop(policy, self._setup.options, simulated_time=True, watchdog=self._watchdog)
            self._loaded, self._server = (name, loop), server
        return self._loaded[1]

    def close(self) -> None:
        loaded, self._loaded = self._loaded, None
        if loaded is not None:
            loaded[1].close()
            end_process_after(CLOSE_DEADLINE)
            try:
                close_policy(loaded[1].policy)
            except Exception as error:
                logging.getLogger(__name__).warning("Closing %s raised %s", loaded[0], describe_error(error))
            end_process_after(None)


def _answer(arm: TwinArm, outcome: EpisodeOutcome) -> Message:
    """The episode as a row of the panel's table, and its timing."""
    assert outcome.score is not None and outcome.trace is not None
    x, y, _, qw, _, _, qz = outcome.trace.pose[0].tolist()
    row = {
        **dataclasses.asdict(outcome.score),
        "interventions": sum(arm.controller.interventions.values()),
        "start_x": x,
        "start_y": y,
        "start_yaw": round((math.degrees(2 * math.atan2(qz, qw)) + 180) % 360 - 180, 1),
        "failure": str(outcome.policy_failure or ""),
    }
    return {"result": row, "timing": dict(outcome.timing)}


def _end_with(parent: int) -> None:
    """Exit when the parent does. A worker in mid-episode would not notice that its pipe has closed."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def main() -> None:
    end_with_parent(signal.SIGKILL)  # The thread, which is for other systems, needs the GIL.
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    # A policy that prints, or reads its input, must not touch the requests and answers.
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # A process that a policy forks would keep the pipe open, and hide this one's death.
    os.register_at_fork(after_in_child=partial(os.dup2, 2, answers.fileno(), inheritable=False))
    on_begin = partial(print, BEGUN, end="", file=answers, flush=True)
    first, worker = json.loads(requests.readline() or "{}"), None
    for line in requests:
        request = json.loads(line)
        try:
            worker = worker or PanelWorker(
                Setup.model_validate(first["setup"]), Twin.model_validate(first["twin"]), on_begin
            )
            answer = getattr(worker, request.pop("method"))(**request)
        except Exception as error:
            answer = {"error": describe_error(error)}
        print(json.dumps(answer), file=answers, flush=True)
    if worker is not None:
        worker.close()
    sys.stdout.flush()
    # A thread that a policy left hanging would keep the interpreter from ending.
    os._exit(0)
