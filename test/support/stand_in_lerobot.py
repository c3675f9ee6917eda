"""An environment with numpy alone, and a model in place of LeRobot's, to test owned servers without torch.

The model holds a pose. Its checkpoint's config.json may give it a ``pan``, ``load_seconds`` or ``broken``.
"""

import json
import os
import runpy
import sys
import time
import types
from pathlib import Path


def make_python(folder):
    """Returns the environment's Python. Each server that it runs leaves its process id in ``folder/pids``."""
    import numpy as np

    (folder / "pids").mkdir(parents=True)
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (folder / path.name).symlink_to(path)
    python = folder / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{folder}" exec "{sys.executable}" -S "{__file__}" "$@"\n')
    python.chmod(0o755)
    return python


def running(python):
    """The ids of its servers that are alive."""
    import psutil

    alive = []
    for path in (python.parent / "pids").iterdir():
        try:
            if psutil.Process(int(path.name)).status() != psutil.STATUS_ZOMBIE:
                alive.append(int(path.name))
        except psutil.NoSuchProcess:
            pass
    return alive


def started(python):
    return len(list((python.parent / "pids").iterdir()))


def save_checkpoint(step, cameras=(), **config):
    """A step's folder, as lerobot-train writes it."""
    inputs = {f"observation.images.{name}": {"shape": [3, 48, 64]} for name in cameras}
    inputs["observation.state"] = {"shape": [6]}
    config |= {"type": "act", "input_features": inputs, "output_features": {"action": {"shape": [6]}}}
    (model := step / "pretrained_model").mkdir(parents=True)
    (model / "config.json").write_text(json.dumps(config))
    (model / "policy_preprocessor.json").write_text('{"steps": []}')
    (model / "model.safetensors").write_text(step.name)
    return step


class LeRobotModel:
    history = 1

    def __init__(self, folder, device):
        self.config, self.device = json.loads((folder / "config.json").read_text()), device or "cpu"
        print("Loading", folder)
        time.sleep(self.config.get("load_seconds", 0))
        if self.config.get("broken"):
            raise RuntimeError("size mismatch")

    def new_session(self):
        return self

    def reset(self):
        pass

    def infer(self, frames, prompt, seed):
        goal = frames[-1]["observation.state"].copy()
        goal[0] = self.config.get("pan", goal[0])
        return goal[None].repeat(10, axis=0)


if __name__ == "__main__":
    Path(os.environ["PYTHONPATH"], "pids", str(os.getpid())).touch()
    sys.modules["simreal_ros.serving.lerobot_model"] = types.SimpleNamespace(LeRobotModel=LeRobotModel)
    del sys.argv[0], sys.path[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
