"""The factors that perturb a simulated scene, each from level 0 (none) to 1 (severe)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from simreal_ros.errors import InputError, unknown_choice

LAYERS = ("perception", "decision", "execution")


@dataclass(frozen=True)
class Factor:
    layer: str
    amount: Callable[[float], float]
    """From a level to the physical amount."""
    form: str
    """How to show an amount."""

    def describe(self, level: float) -> str:
        return self.form.format(self.amount(level))


FACTORS = {
    "lighting": Factor("perception", lambda level: 0.1**level, "{:.0%} of the light"),
    "camera_pose": Factor("perception", lambda level: 12 * level, "{0:.3g} cm and {0:.3g}°"),
    "blur": Factor("perception", lambda level: 0.04 * level, "σ of {:.1%} of the width"),
    "noise": Factor("perception", lambda level: 100 * level, "σ of {:.0f} grey levels"),
    "occlusion": Factor("perception", lambda level: 0.5 * level, "{:.0%} of the view"),
    "background": Factor("perception", lambda level: level, "{:.0%} patterned"),
    "distractors": Factor("perception", lambda level: round(12 * level), "{:.0f} objects"),
    "object_pose": Factor("decision", lambda level: 10 * level, "{:.3g} cm outside the starts"),
    "object_size": Factor("decision", lambda level: 0.7 * level, "±{:.0%}"),
    "object_colour": Factor("decision", lambda level: 180 * level, "{:.0f}° of hue"),
    "object_shape": Factor("decision", lambda level: level, "{:.0%} of the way to a ball"),
    "instruction": Factor("decision", lambda level: level, "{:.0%} down the rewordings"),
    "mass": Factor("execution", lambda level: 40**level, "×{:.3g}"),
    "friction": Factor("execution", lambda level: 0.02**level, "×{:.2g}"),
    "servo": Factor("execution", lambda level: 16 * level**2, "{:.3g}σ of the fit"),
    "latency": Factor("execution", lambda level: 600 * level, "{:.0f} ms"),
    "encoder_drift": Factor("execution", lambda level: 8 * level, "{:.3g}° a joint"),
    "shove": Factor("execution", lambda level: 8 * level, "{0:.3g} cm and {0:.3g} N"),
}


@dataclass(frozen=True)
class Perturbation:
    factor: str
    level: float
    seed: int = 0
    """Sets the change's direction, the same at every level."""

    def __post_init__(self) -> None:
        if self.factor not in FACTORS:
            raise unknown_choice("factor", self.factor, FACTORS)
        if not 0 <= self.level <= 1:
            raise InputError(f"A level is from 0 (none) to 1 (severe), not {self.level:g}.")

    @property
    def amount(self) -> float:
        return FACTORS[self.factor].amount(self.level)

    @property
    def is_only_seen(self) -> bool:
        """Whether it changes only the camera images."""
        return FACTORS[self.factor].layer == "perception" or self.factor == "object_colour"


VARIANTS = {
    f"{factor}-{number}": Perturbation(factor, level, seed=number)
    for factor, level in (("background", 1.0), ("lighting", 0.3), ("distractors", 0.5), ("camera_pose", 0.25))
    for number in (1, 2)
}
"""Visual variants of the scene, as in SIMPLER. Each looks the same on every seed."""


def select_factors(names: Sequence[str]) -> list[str]:
    """Expand names of factors, of layers or ``all`` into factors."""
    wanted = [word.strip().lower().replace("-", "_") for name in names for word in name.split(",") if word]
    for name in wanted:
        if name not in (*FACTORS, *LAYERS, "all"):
            raise unknown_choice("factor", name, (*FACTORS, *LAYERS, "all"))
    return [name for name, factor in FACTORS.items() if {name, factor.layer, "all"}.intersection(wanted)]
