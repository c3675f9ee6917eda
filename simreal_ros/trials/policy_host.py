"""The process in which a trial's policy runs. It answers ``PolicyProcess``, in msgpack over a socket."""

import contextlib
import logging
import os
import signal
import sys
import time
import traceback
from logging.handlers import BufferingHandler
from multiprocessing.connection import Connection
from typing import Any

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.geometry import Geometry, driving
from simreal_ros.errors import InputError, ServerError
from simreal_ros.plugins import describe_error
from simreal_ros.policies import wire
from simreal_ros.policies.caller import close_policy
from simreal_ros.policies.checkpoints.source import TrainingData
from simreal_ros.policies.chunks import BadAction, as_chunk
from simreal_ros.policies.external import Namespaces
from simreal_ros.policies.loading import load_policy, policy_digest
from simreal_ros.policies.loop import episode_hook
from simreal_ros.policies.protocol import Observation, Policy, spec_of
from simreal_ros.policies.weights import is_same_policy
from simreal_ros.signals import end_with_parent
from simreal_ros.tasks.loading import load_task


class _Methods:
    policy: Policy

    def __init__(self) -> None:
        self._for_life = contextlib.ExitStack()

    def load(
        self,
        name: str,
        digest: str,
        task: str,
        calibration: dict[str, Any],
        geometry: dict[str, Any],
        trained_on: dict[str, str] | None,
        namespaces: list[str] | None,
    ) -> dict[str, Any]:
        self._for_life.enter_context(driving(Geometry.model_validate(geometry)))
        data = TrainingData(**trained_on) if trained_on else None
        if not is_same_policy(recorded=digest, now=policy_digest(name, data)):
            raise InputError(f"Policy {name} has changed since these trials were planned. Put it back.")
        logger, handler = logging.getLogger("simreal_ros"), BufferingHandler(sys.maxsize)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        graph = Namespaces(*namespaces) if namespaces else None
        arm = Calibration.from_dict(calibration, source="the arm's calibration")
        self.policy = load_policy(
            name, task=load_task(task), calibration=arm, trained_on=data, namespaces=graph
        )
        logger.removeHandler(handler)
        spec = spec_of(self.policy)
        return {
            "spec": vars(spec) | {"cameras": dict(spec.cameras)},
            "logged": [(record.levelno, record.getMessage()) for record in handler.buffer],
            "on_episode": episode_hook(self.policy) is not None,
            "time": time.monotonic(),  # which all processes share
        }

    def reset(self, seed: int) -> dict[str, Any]:
        self.policy.reset(seed)
        return {}

    def on_episode(self, **state: Any) -> dict[str, Any]:
        if hook := episode_hook(self.policy):
            hook(**state)
        return {}

    def act(self, observation: dict[str, Any]) -> dict[str, Any]:
        return {"chunk": as_chunk(self.policy.act(_observation(observation)))}

    def close(self) -> None:
        close_policy(self.policy)
        os._exit(0)  # A thread that the policy left running would keep the interpreter from ending.


def _observation(fields: dict[str, Any]) -> Observation:
    """The arrays are copied, since a policy may write to them."""
    pose = fields["object_pose"]
    return Observation(
        time=fields["time"],
        position=fields["position"].copy(),
        images={camera: image.copy() for camera, image in fields["images"].items()},
        object_pose=None if pose is None else pose.copy(),
        instruction=fields["instruction"],
        earlier=tuple(map(_observation, fields["earlier"])),
    )


def main(descriptor: int, parent: int) -> None:
    # The kernel's signal, since no thread of ours could run while a policy holds the interpreter's lock.
    end_with_parent(signal.SIGKILL)
    os.set_inheritable(descriptor, False)
    connection, methods = Connection(descriptor), _Methods()
    while os.getppid() == parent:
        request = wire.unpack(connection.recv_bytes())
        try:
            answer = getattr(methods, request.pop("method"))(**request)
            answer["warmup"] = getattr(methods.policy, "warmup", 0.0)
        except BaseException as error:
            traceback.print_exc()
            kinds = [
                kind.__name__ for kind in (ServerError, BadAction, InputError) if isinstance(error, kind)
            ]
            text = describe_error(error).encode(errors="backslashreplace").decode()
            answer = {"error": text, "kind": kinds[0] if kinds else ""}
        connection.send_bytes(wire.pack(answer))
