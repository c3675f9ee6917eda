"""What each term of the servo model buys, by cross-validation within episodes 0-39 of ``two-arm-desk``.

The model is fitted again without one term, so the others may make up for it. There are two folds: each fits
every fourth episode, from 0 or from 2, and replays the other's. The prior is nominal, since the default twin
has seen them all. Figures are the arm joints' mean absolute error.
"""

import numpy as np

from benchmarks.desk import ABSENT, ARMS, FITTED, FOLDER, NOMINAL, desk
from benchmarks.rows import Row
from simreal_ros.sysid.fidelity import PredictionErrors
from simreal_ros.sysid.fit import estimate, prepare
from simreal_ros.sysid.replay import Schedule, play
from simreal_ros.sysid.rollouts import Example
from simreal_ros.twin.parameters import PARAMETERS

WITHOUT: dict[str, dict[str, float]] = {
    "nothing": {},
    "the goal's ramp": {"max_acceleration": 1e7, "max_velocity": 1e4, "kd": 0},
    "delay": {"delay": 0},
    "kd": {"kd": 0},
    "dead_band": {"dead_band": 0},
    "start_torque": {"start_torque": 0},
    "max_torque": {"max_torque": 20},
    "all dry friction": {"friction": 0, "stiction": 0, "load_friction": 0},
    "stiction": {"stiction": 0},
    "load_friction": {"load_friction": 0},
    "payload": {"payload": 0},
    "stops": {"stops": 0},
}


def _error(folds: list[list[Example]], held: dict[str, float]) -> float:
    table = NOMINAL.table()
    for name in set(held) & set(PARAMETERS):
        table[PARAMETERS.index(name)] = held[name]
    prior = NOMINAL.with_table(table, payload=held.get("payload", NOMINAL.payload))
    errors = []
    for training, testing in zip(folds, reversed(folds), strict=True):
        twin = estimate(training, prior, fixed=[*held, "geometry"])
        predictions = play(twin, (Schedule.of(t.samples.episode, t.assumed, twin.stops) for t in testing))
        errors.append(
            PredictionErrors.of([example.samples.episode for example in testing], predictions).arm_error
        )
    return float(np.degrees(np.mean(errors)))


def run(quick: bool = False) -> list[Row]:
    if not FOLDER.is_dir():
        return [Row("What each term buys", ABSENT)]
    examples = {arm: prepare([desk(arm, "0-3" if quick else FITTED)])[0] for arm in ARMS}
    return [
        Row(
            f"Cross-validated error, with {term} left out",
            ", ".join(
                f"{arm} {_error([examples[arm][::4], examples[arm][2::4]], held):.3f}°" for arm in ARMS
            ),
        )
        for term, held in list(WITHOUT.items())[: 2 if quick else None]
    ]
