"""The real arms of ``two-arm-desk``, for the benchmarks of the fit.

``python -m benchmarks.desk`` fits config/default_twin.yaml again, on both arms' episodes 0-39.
"""

import dataclasses
import os
from pathlib import Path

import numpy as np

from simreal_ros.arm.joints import JOINTS
from simreal_ros.episodes.source import Source, load_source
from simreal_ros.share import share_path
from simreal_ros.sysid import fit
from simreal_ros.sysid.fidelity import PredictionErrors
from simreal_ros.sysid.limits import assumed_range
from simreal_ros.sysid.posterior import OWN_SPREAD
from simreal_ros.sysid.replay import replay
from simreal_ros.twin.file import Twin, save_twin
from simreal_ros.twin.parameters import ServoParameters

ARMS = ("right", "left")
FITTED, HELD_OUT = "0-39", "40-49"
FOLDER = (
    Path(os.environ.get("SIMREAL_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")) / "two-arm-desk"
)
ABSENT = f"not run: no data at {FOLDER.name}; set SIMREAL_TEST_DATA"

# Where a fit starts if it may not start from the default twin: the firmware's acceleration limit of
# 254 × 100 ticks/s², its dead band of one tick and start torque of four, and round figures for the rest.
_SERVO = ServoParameters(
    delay=0.02,
    max_velocity=5.0,
    max_acceleration=39.0,
    dead_band=0.0015,
    kp=15.0,
    kd=0.5,
    start_torque=0.09,
    max_torque=3.0,
    damping=0.8,
    friction=0.15,
    stiction=0.05,
    load_friction=0.3,
    armature=0.02,
)
NOMINAL = Twin(name="nominal", joints=dict.fromkeys(JOINTS, _SERVO), payload=0.03)


def desk(arm: str, episodes: str) -> Source:
    return load_source(FOLDER, arm=arm, episodes=episodes, units="degrees")


def compare(twin: Twin, source: Source) -> PredictionErrors:
    return PredictionErrors.of(source.episodes, replay(twin, source))


def figures(comparison: PredictionErrors) -> str:
    return f"{np.degrees(comparison.arm_error):.3f}° ({comparison.distances.mean() * 1000:.1f} mm)"


def pooled_twin(sources: list[Source]) -> Twin:
    """For other arms: with the usual ranges, and the usual spread between servos as its uncertainty."""
    examples = [
        dataclasses.replace(example, assumed=assumed_range(source, None))
        for source in sources
        for example in fit.prepare([source])[0]
    ]
    twin = fit.estimate(examples, NOMINAL, fixed=["stops", "geometry"])
    twin = fit.with_uncertainty(twin, np.tile(np.diag(OWN_SPREAD**2), (len(JOINTS), 1, 1)))
    about = {"method": "bayes", "fitted_on": list(map(fit.provenance, sources)), "covariance_root": {}}
    return fit.rounded({**dict(twin), **about, "payload_uncertainty": 0.02})


if __name__ == "__main__":
    credit = "Fitted to recordings by Ghosty2003/Techin517 (commit 3d659b1, Apache-2.0) of two SO-101 arms."
    default = pooled_twin([desk(arm, FITTED) for arm in ARMS])
    path = share_path("config", "default_twin.yaml")
    save_twin(path, default.model_copy(update={"name": "default", "credit": credit}))
