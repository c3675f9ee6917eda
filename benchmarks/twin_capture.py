"""What a capture is worth: on the emulated rig, and on twins whose parameters are known.

The emulator's dynamics are written apart from the twin's. A twin is fitted to ``simreal capture`` on it, and
scored on a recording of the ``sweep`` policy. For recovery, twins are drawn about the default one, with
0.45 to 1.5 times its stiffness and delays of up to 65 ms. Each plays its own capture through the ``Backend``
interface, and is fitted from the default twin. The worst of them is reported.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.rows import Row
from simreal_ros.arm.joints import GRIPPER, JOINTS
from simreal_ros.sysid.fit import fit_twin
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.parameters import PARAMETERS
from support import simreal
from support.twins import as_source, changed, excitation, record

_DELAY, _KP = PARAMETERS.index("delay"), PARAMETERS.index("kp")
_LOADED = [JOINTS.index("shoulder_lift"), JOINTS.index("elbow_flex")]


def _emulated(folder: Path, seconds: int) -> list[Row]:
    rig = ("--hardware-type", "emulated")
    simreal("capture", *rig, "--duration", seconds, "--out", folder / "capture", timeout=600)
    simreal("up", *rig, "--policy", "sweep", "--duration", max(seconds // 6, 5), "--record", folder / "sweep")
    simreal("sysid", folder / "capture", "--out", folder / "twin.yaml")
    result = json.loads(
        simreal("fidelity", folder / "sweep", "--twin", folder / "twin.yaml", "--json").stdout
    )
    error, before = result["mae_deg"], result["baselines"]["default"]["mae_deg"]
    text = f"{error:.3f}° (default twin {before:.2f}°)"
    return [Row("Emulated arm: fitted on its capture, scored on a sweep", text, "≤ 0.25°", error <= 0.25)]


def _recovery(folder: Path, seconds: int, count: int) -> list[Row]:
    delays, gains, claimed = [], [], []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        strength = rng.uniform(0.45, 1.5)
        truth = changed(
            load_twin("default").perturbed(rng),
            times={"kp": strength, "max_torque": np.sqrt(strength), "max_acceleration": rng.uniform(0.6, 2)},
            delay=rng.uniform(0.0, 0.05) + rng.uniform(0, 0.015, len(JOINTS)),
        )
        twin = fit_twin(as_source(folder / "known.csv", record(truth, excitation(seconds, seed))))
        delays.append(np.abs(twin.table() - truth.table())[_DELAY, :GRIPPER].max() * 1000)
        gains.append(np.abs(twin.table()[_KP] / truth.table()[_KP] - 1)[_LOADED].max())
        claimed.append([twin.uncertainty[name]["kp"] / twin.joints[name].kp for name in JOINTS])
    lift, roll = np.mean(claimed, axis=0)[[_LOADED[0], JOINTS.index("wrist_roll")]]
    return [
        Row(
            f"{count} known twins: error of delay", f"{max(delays):.1f} ms", "≤ 5 ms", bool(max(delays) <= 5)
        ),
        Row(
            f"{count} known twins: error of kp, lift and elbow",
            f"{max(gains):.1%}",
            "≤ 10%",
            bool(max(gains) <= 0.1),
        ),
        Row("Reported uncertainty of kp", f"shoulder_lift {lift:.1%}, wrist_roll {roll:.0%}"),
    ]


def run(quick: bool = False) -> list[Row]:
    seconds, count = (15, 1) if quick else (120, 6)
    with tempfile.TemporaryDirectory() as scratch:
        return _emulated(Path(scratch), seconds) + _recovery(Path(scratch), seconds, count)
