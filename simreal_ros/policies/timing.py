"""Observation age and inference time, against the control period."""

from array import array
from collections.abc import Mapping

import numpy as np


class Timing:
    """One episode's inference times and observation ages, in seconds."""

    def __init__(self, period: float, latency: float) -> None:
        self._period, self._latency = period, latency
        self.inference = array("d")
        self.observation_age = array("d")
        self.ticks = 0
        self.held_ticks = 0
        self.speed: float | None = None
        """Of a simulation that should keep to the wall clock, against that clock."""

    def summary(self) -> dict[str, float]:
        """Finite numbers only, so that they fit JSON. A series without samples is left out."""
        figures = {
            "period_ms": 1e3 * self._period,
            "imposed_latency_ms": 1e3 * self._latency,
            "ticks": self.ticks,
            "held_ticks": self.held_ticks,
            "calls": len(self.inference),
            **({} if self.speed is None else {"real_time_factor": round(self.speed, 4)}),
        }
        for name, series in (("inference", self.inference), ("observation_age", self.observation_age)):
            # Copied first: the loop may append from another thread, and cannot while numpy views it.
            ordered = 1e3 * np.sort(series[:])
            for label, share in (("median", 0.5), ("p95", 0.95), ("max", 1.0)) if len(ordered) else ():
                figures[f"{name}_{label}_ms"] = round(float(ordered[round(share * (len(ordered) - 1))]), 4)
        return figures


def measured_latency(timing: Mapping[str, float]) -> float:
    """Seconds from sampling an observation to having its answer, at the median."""
    return (timing["observation_age_median_ms"] + timing["inference_median_ms"]) / 1e3


def describe_timing(timing: Mapping[str, float]) -> str:
    if "inference_median_ms" not in timing:
        return "The policy gave no answer."
    period, inference = timing["period_ms"], timing["inference_median_ms"]
    return (
        f"Inference took {inference:.1f} ms at the median and {timing['inference_max_ms']:.1f} ms at worst: "
        f"{inference / period:.0%} and {timing['inference_max_ms'] / period:.0%} of the {period:.1f} ms "
        f"control period. Observations were {timing['observation_age_median_ms']:.1f} ms old at the median "
        f"and {timing['observation_age_max_ms']:.1f} ms at worst. The arm held, for want of an action, on "
        f"{timing['held_ticks']:.0f} of {timing['ticks']:.0f} ticks."
    )
