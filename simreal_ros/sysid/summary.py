"""Fidelity results as plain data, in degrees, millimetres and milliseconds."""

from typing import Any

import numpy as np

from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.arm.joints import GRIPPER, JOINTS
from simreal_ros.episodes.selection import describe
from simreal_ros.sysid.drift import drift_between, drift_within
from simreal_ros.sysid.fidelity import Fidelity, PredictionErrors
from simreal_ros.sysid.screening import below_table

WORST_EPISODES = 5


def summarise(fidelity: Fidelity) -> dict[str, Any]:
    source, twin, scored = fidelity.source, fidelity.twin, fidelity.scored
    figures = _figures(scored)
    for name, lag in zip(JOINTS, scored.lags().tolist(), strict=True):
        figures["joints"][name]["lag_ms"] = lag * 1000
    return {
        "source": str(source.path),
        "arm": source.arm or None,
        "backend": source.backend,
        "emulated": fidelity.emulated,
        "twin": twin and {"name": twin.name, "digest": twin.digest, "fitted": twin.fitted},
        "episodes": describe(episode.index for episode in scored.episodes),
        "frames": len(scored.errors),
        **figures,
        "baselines": {name: _figures(comparison) for name, comparison in fidelity.baselines.items()},
        "worst_episodes": _worst(scored),
        "drift": _drift(fidelity),
        "also_fitted_on": fidelity.also_fitted,
        "warnings": fidelity.warnings,
        "below_table": below_table(
            source, fidelity.twin.geometry_on() if fidelity.twin else DEFAULT_GEOMETRY
        ),
        "notes": list(source.notes),
    }


def _figures(comparison: PredictionErrors) -> dict[str, Any]:
    errors = np.degrees(comparison.errors)
    sizes = np.abs(errors)
    columns = {
        "mae_deg": sizes.mean(0),
        "p95_deg": np.percentile(sizes, 95, axis=0),
        "bias_deg": errors.mean(0),
    }
    return {
        "mae_deg": float(sizes[:, :GRIPPER].mean()),
        "joints": {name: {key: float(x[j]) for key, x in columns.items()} for j, name in enumerate(JOINTS)},
        "gripper_frame": {
            "translation_mm": float(comparison.distances.mean() * 1000),
            "translation_p95_mm": float(np.percentile(comparison.distances, 95) * 1000),
            "rotation_deg": float(np.degrees(comparison.rotations.mean())),
            "simpler_loss": comparison.simpler_loss,
        },
    }


def _worst(scored: PredictionErrors) -> list[dict[str, Any]]:
    distances = scored.by_episode(scored.distances)
    joints = [scored.by_episode(np.abs(errors)) for errors in scored.errors.T[:GRIPPER]]
    return [
        {
            "episode": index,
            "mae_deg": float(np.degrees(error)),
            "translation_mm": distances[index] * 1000,
            "worst_joint": JOINTS[int(np.argmax([joint[index] for joint in joints]))],
        }
        for index, error in scored.ranked_episodes()[:WORST_EPISODES]
    ]


def _drift(fidelity: Fidelity) -> dict[str, Any] | None:
    scored, earlier = fidelity.scored, fidelity.earlier
    drift = drift_between(earlier, scored) if earlier else drift_within(scored)
    if drift is None:
        return None
    changes = zip(
        JOINTS, np.degrees(drift.error_change).tolist(), np.degrees(drift.bias_change).tolist(), strict=True
    )
    return {
        "between": drift.between,
        "joints": {name: {"mae_change_deg": error, "bias_change_deg": bias} for name, error, bias in changes},
        "drifted": drift.drifted,
    }
