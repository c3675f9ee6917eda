"""Whether a mirror predicts the success of camera policies. All of it is emulated.

``hidden_rig`` is an emulated rig whose seed chooses its two cameras, their lags and white balance, the arm's
zeros, the colours, the light and the clutter. It records 30 demonstrations of moving a cube as a LeRobot
dataset. ``cloned_policy`` trains each of ``RECIPES`` on that dataset, and ``simreal mirror`` reads it, with
the makers' meshes as its skin. Nothing that ``mirror`` writes is edited.

Each policy then has 100 starts on the rig, 100 in a panel of the default twin with the rig's true task, and
100 in a panel of the mirror. ``simreal check`` judges both twins. ``blind`` reads no pictures: it shows how
much the others owe to theirs, and is in no other figure.

    python -m benchmarks.camera_policies FOLDER --rig 2

That keeps each stage's results in the folder, and skips those that are there.
"""

import argparse
import functools
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

os.environ.setdefault("MUJOCO_GL", "egl")  # for `hidden_cameras`, before anything imports MuJoCo

from benchmarks.cloned_policy import Cloned, Recipe, train
from benchmarks.desk import ABSENT
from benchmarks.hidden_cameras import MODEL
from benchmarks.hidden_rig import TASK, HiddenRig, record
from benchmarks.rows import Row
from simreal_ros import files
from simreal_ros.episodes.source import load_source
from simreal_ros.stats.ranking import agreement
from support import ROOT, simreal

RIG = 1
BOTH = ("top", "wrist")
RECIPES = {
    "keypoints": Recipe("keypoints", BOTH),
    "keypoints_few": Recipe("keypoints", BOTH, share=0.25),
    "keypoints_top": Recipe("keypoints", ("top",)),
    "pixels": Recipe("pixels", BOTH),
    "pixels_top": Recipe("pixels", ("top",)),
}
BLIND = Recipe("pixels", ())
DEMONSTRATIONS, LARGEST_GAP = 30, 0.15
TWINS = ("default", "mirror")


class Experiment:
    def __init__(self, folder: Path, rig: int, *, quick: bool = False) -> None:
        self._folder, self._seed, self._dataset = folder.resolve(), rig, folder.resolve() / "dataset"
        self._starts = 3 if quick else 100

    @functools.cached_property
    def _rig(self) -> HiddenRig:
        return HiddenRig(self._seed)

    def _kept(self, name: str, compute: Callable[[], Any]) -> Any:
        if not (path := self._folder / f"{name}.json").exists():
            files.write_json(path, compute())
        return json.loads(path.read_text())

    def _command(self, name: str, *words: object) -> Any:
        return self._kept(name, lambda: json.loads(simreal(*words, "--json", cwd=ROOT, timeout=3600).stdout))

    def _weights(self, policy: str) -> Path:
        return self._folder / f"{policy}.npz"

    def _name(self, policy: str) -> str:
        return f"benchmarks.cloned_policy:Cloned:weights={self._weights(policy)}"

    def prepare(self) -> None:
        if not self._dataset.exists():
            record(self._rig, self._dataset, DEMONSTRATIONS)
        recipes = {self._weights(name): recipe for name, recipe in (RECIPES | {"blind": BLIND}).items()}
        if untrained := {path: recipe for path, recipe in recipes.items() if not path.exists()}:
            train(load_source(self._dataset), untrained)

    def mirror(self) -> Any:
        out = ("--out", self._folder / "mirror", "--overwrite")
        return self._command("mirror", "mirror", self._dataset, "--skin", MODEL, *out)

    def _flags(self, twin: str) -> list[object]:
        if twin == "default":
            files.write_yaml(task := self._folder / "task.yaml", TASK)
            return ["--twin", "default", "--task", task]
        self.mirror()
        paths = {f"--{name}": self._folder / "mirror" / f"{name}.yaml" for name in ("twin", "task", "bench")}
        return [word for flag in paths.items() for word in flag]

    def on_rig(self, policy: str) -> float:
        def outcomes() -> list[bool]:
            return list(self._rig.successes(Cloned(str(self._weights(policy))), range(self._starts)))

        return sum(self._kept(f"rig-{policy}", outcomes)) / self._starts

    def in_twin(self, twin: str) -> list[float]:
        policies = [word for policy in RECIPES for word in ("--policy", self._name(policy))]
        out = ("--seeds", self._starts, "--no-report", "--out", self._folder / f"panel-{twin}")
        panel = self._command(f"panel-{twin}", "panel", *self._flags(twin), *policies, *out)
        return [panel["policies"][self._name(policy)]["success"] for policy in RECIPES]

    def check(self, policy: str, twin: str) -> Any:
        words = ("check", self._name(policy), self._dataset, *self._flags(twin))
        return self._command(f"check-{twin}-{policy}", *words, "--out", self._folder / "checks")["twin"]

    def rows(self) -> Iterator[Row]:
        self.prepare()
        label, real = f"emulated, rig {self._seed}:", [self.on_rig(policy) for policy in RECIPES]
        default, mirror = (self.in_twin(twin) for twin in TWINS)
        yield Row(f"{label} `blind`, success on the rig", f"{self.on_rig('blind'):.2f}")
        for policy, *scores in zip(RECIPES, real, default, mirror, strict=True):
            yield Row(
                f"{label} `{policy}`, success on the rig, in the default twin, in the mirror",
                ", ".join(f"{score:.2f}" for score in scores),
                f"Mirror within {LARGEST_GAP}",
                round(abs(scores[2] - scores[0]), 6) <= LARGEST_GAP,
            )
        for twin, scores in zip(TWINS, (default, mirror), strict=True):
            found = agreement(real=real, sim=scores)
            pearson = "undefined" if found.pearson is None else f"{found.pearson:.2f}"
            yield Row(f"{label} the {twin} twin against the rig", f"MMRV {found.mmrv:.3f}, Pearson {pearson}")
        for policy in RECIPES:
            said = [self.check(policy, twin) for twin in TWINS]
            yield Row(
                f"{label} `{policy}`, `check` of the default twin, and of the mirror",
                "; ".join(f"{one['together']['ratio']:.2f}, {one['conclusion']}" for one in said),
                "Intervals apart",
                said[1]["together"]["high"] < said[0]["together"]["low"],
            )


def run(quick: bool = False) -> Iterator[Row]:
    if not MODEL.is_dir():
        yield Row("emulated: camera policies in a mirror", ABSENT)
        return
    with TemporaryDirectory() as scratch:
        yield from Experiment(Path(scratch), RIG, quick=quick).rows()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rig", type=int, default=RIG, metavar="SEED")
    args = parser.parse_args()
    for row in Experiment(args.folder, args.rig).rows():
        print(f"{row.measure}: {row.result}", flush=True)
