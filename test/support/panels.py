"""Small panels, and policies that misbehave in them."""

import shutil

import yaml

from simreal_ros.panels.run import PanelRequest, run_panel
from simreal_ros.share import share_path

POLICIES = '''
import ctypes
import os
import signal
import time
from pathlib import Path

from simreal_ros import PolicySpec

print("a module that talks")


class Moody:
    """Seed 1 raises, seed 2 returns NaN, seed 3 kills its process, and seed 4 sends degrees."""

    def reset(self, seed):
        self.seed = seed

    def act(self, observation):
        if observation.time > 0.2 and not Path("cured").exists():
            print("{ not JSON")
            if self.seed == 1:
                raise RuntimeError("=out of memory")
            if self.seed == 2:
                return [float("nan")] * 6
            if self.seed == 3:
                os.kill(os.getpid(), signal.SIGKILL)
            if self.seed == 4:
                return [90.0] * 6
        return observation.position


class Gated:
    """Notes each seed, and waits at seed 3 until the file `open` exists."""

    def reset(self, seed):
        self.seed = seed
        with open("seen", "a") as seen:
            print(seed, os.getpid(), file=seen)

    def act(self, observation):
        while self.seed == 3 and not Path("open").exists():
            os.sched_yield()
        return observation.position + 0.001 * self.seed


class Stuck:
    """Seed 0 spins, seed 1 sleeps, and seed 2 sleeps where no signal reaches it."""

    def reset(self, seed):
        self.seed = seed

    def act(self, observation):
        while self.seed == 0:
            pass
        if self.seed == 2:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        time.sleep(1000 if self.seed < 3 else 0)
        return observation.position


class Locked:
    """At seed 1, starts a helper and then hangs in native code that holds the GIL."""

    def reset(self, seed):
        self.seed = seed

    def act(self, observation):
        if self.seed == 1:
            if Path("fork").exists() and not (helper := os.fork()):
                time.sleep(1000)
            Path("hung").write_text(str(helper if Path("fork").exists() else os.getpid()))
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
            ctypes.PyDLL(None).sleep(1000)
        return observation.position


class Loaded:
    """Reads a checkpoint's folder, and fails to once the file `broken` exists. Seed 1 breaks it."""

    def __init__(self, folder):
        assert not Path("broken").exists(), "out of GPU memory"

    def reset(self, seed):
        if seed == 1 and Path("fragile").exists():
            Path("broken").touch()
            raise RuntimeError("CUDA error")

    def act(self, observation):
        return observation.position


class Watcher:
    """Leans the further, the brighter its picture. Two calls a second."""

    spec = PolicySpec(cameras={"top": (64, 48)}, family="watcher")

    def reset(self, seed):
        pass

    def act(self, observation):
        goal = observation.position.copy()
        goal[0] = -0.8 * observation.images["top"].mean() / 140
        return [goal] * 15
'''


def workspace(folder):
    """A folder with ``policies.py``, and ``quick.yaml``: ``reach`` with a short time limit."""
    task = yaml.safe_load(share_path("config", "tasks", "reach.yaml").read_text())
    (folder / "quick.yaml").write_text(yaml.safe_dump({**task, "time_limit": 1.6}))
    (folder / "policies.py").write_text(POLICIES)
    return folder


def run_quick(folder, policies, seeds, *, workers=1, scheduler=None, **order):
    """Call it from inside a workspace."""
    order = PanelRequest(**{"task": "quick.yaml", "policies": policies, "seeds": seeds, **order})
    return run_panel(folder, order, workers=workers, scheduler=scheduler)


def copy_of(panel, folder):
    return shutil.copytree(panel.folder, folder)
