"""How many trials the race takes to name the best policy, and how often it is wrong, on made-up trials.

For a start and a policy, Z = √s·S + √(1 - s)·E + shift, where S is the start's and E its own, both standard
normal, and s is a third unless stated. The shift gives the stated mean. `success` is Z > 0, `stages` is the
share of -0.6, -0.2, 0.2 and 0.6 that Z passes, and `progress` is Φ(Z).

A good twin's Z correlates with the real one at 0.7, and its shifts are the real ones less 0.3, plus noise of
deviation 0.2. A useless twin has no correlation and random shifts. A reversed one has no correlation and the
shifts in reverse order, and a contrary one has those shifts and a correlation of -0.7. There are ten extra
simulated starts a round, at most 300 rounds, and α is 0.05.

The race's constants were chosen on the three models with targets and the next two. The rest are checks.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from benchmarks.rows import Row
from simreal_ros import stats
from simreal_ros.stats import find_best
from simreal_ros.stats.confidence_sequence import sequence_bounds
from simreal_ros.stats.control_variate import BLOCK_RUNS, PILOT_RUNS
from simreal_ros.stats.race.rounds import Race
from simreal_ros.trials.plan import count_claims

ALPHA = 0.05
ROUNDS = 300
STAGES = np.array([-0.6, -0.2, 0.2, 0.6])
CORRELATIONS = {"good": 0.7, "useless": 0.0, "reversed": 0.0, "contrary": -0.7}


@dataclass(frozen=True)
class Model:
    score: str
    means: tuple[float, ...]
    start_share: float = 1 / 3
    crashes: tuple[float, ...] = ()
    """The chance that each policy scores 0 on the arm, which the twin never shows. ``means`` include it."""
    drift: float = 0.0
    """How far all real scores swing together over the rounds, with the scores squeezed to make room."""

    def __str__(self) -> str:
        return f"{self.score}: {', '.join(map(str, self.means))}"

    @property
    def gaps(self) -> np.ndarray:
        return (max(self.means) - np.array(self.means)) * (1 - self.drift)

    def draw(self, rng: np.random.Generator, twin: str | None, rounds: int = ROUNDS) -> dict[str, np.ndarray]:
        """The arguments of ``find_best``."""
        crashes = np.array(self.crashes or [0.0] * len(self.means))
        shifts = np.array([self._shift(mean) for mean in self.means / (1 - crashes)])
        latent = self._latent(rng, rounds)
        real = self._scores(latent + shifts) * (rng.random(latent.shape) >= crashes)
        real = real * (1 - self.drift) + self.drift * np.sin(np.arange(rounds) / 10)[:, None] ** 2
        if twin is None:
            return {"real": real}
        noise, correlation = rng.normal(size=len(shifts)), CORRELATIONS[twin]
        twin_shifts = {"good": shifts - 0.3 + 0.2 * noise, "useless": 0.5 * noise}.get(twin, shifts[::-1])
        paired = correlation * latent + np.sqrt(1 - correlation**2) * self._latent(rng, rounds)
        return {
            "real": real,
            "paired_sim": self._scores(paired + twin_shifts),
            "extra_sim": self._scores(self._latent(rng, BLOCK_RUNS * rounds) + twin_shifts),
        }

    def _latent(self, rng: np.random.Generator, starts: int) -> np.ndarray:
        shared, own = rng.normal(size=(starts, 1)), rng.normal(size=(starts, len(self.means)))
        return np.sqrt(self.start_share) * shared + np.sqrt(1 - self.start_share) * own

    def _scores(self, latent: np.ndarray) -> np.ndarray:
        if self.score == "stages":
            return np.searchsorted(STAGES, latent) / len(STAGES)
        return ndtr(latent) if self.score == "progress" else (latent > 0).astype(float)

    def _shift(self, mean: float) -> float:
        if self.score == "stages":
            return brentq(lambda shift: ndtr(shift - STAGES).mean() - mean, -8, 8)
        return ndtri(mean) * (np.sqrt(2) if self.score == "progress" else 1)


TARGETS = {
    Model("success", (0.8, 0.55, 0.3)): {None: 120, "good": 92, "reversed": 160},
    Model("stages", (0.8, 0.6, 0.4)): {None: 108, "good": 90, "reversed": 150},
    Model("stages", (0.8, 0.62, 0.55, 0.45, 0.35, 0.2)): {None: 230, "good": 175, "reversed": 305},
}
OTHER_MODELS = {
    "": [
        Model("success", (0.5, 0.35, 0.3, 0.1)),
        Model("progress", (0.65, 0.55, 0.5)),
        Model("progress", (0.9, 0.45)),
        Model("success", (0.3, 0.1, 0.05)),
        Model("success", (0.95, 0.75)),
        Model("stages", (0.75, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5)),
    ],
    ", starts share nothing": [Model("stages", (0.7, 0.5, 0.45), start_share=0.0)],
    ", starts explain 80%": [Model("success", (0.7, 0.5, 0.45), start_share=0.8)],
    ", the best crashes one time in ten": [Model("progress", (0.8, 0.6, 0.5), crashes=(0.1, 0, 0))],
}

TIED = Model("success", (0.6, 0.599, 0.599))
CLOSE = Model("stages", (0.6, 0.58, 0.55, 0.5))


@dataclass(frozen=True)
class Hazard:
    """A way to make the race go wrong. The first policy is the best."""

    model: Model
    twin: str | None = None
    joins_after: int = 0
    """The rounds that the best policy misses."""
    hidden_failures: float = 0.0
    """The share of the rivals' failures, and of the best's successes, that nobody scores."""
    margin: float = 0.0


HAZARDS = {
    "an exact tie": Hazard(Model("success", (0.5, 0.5))),
    "near ties": Hazard(TIED),
    "near ties, six policies": Hazard(Model("stages", (0.6, *[0.599] * 5))),
    "near ties, a good twin": Hazard(TIED, "good"),
    "small gaps, a reversed twin": Hazard(CLOSE, "reversed"),
    "small gaps, a contrary twin": Hazard(CLOSE, "contrary"),
    "small gaps, a margin of 0.15": Hazard(CLOSE, "good", margin=0.15),
    "a rival with rare crashes": Hazard(Model("progress", (0.9, 0.899), crashes=(0, 0.08)), "good"),
    "drift that all share": Hazard(Model("success", (0.6, 0.599, 0.55), drift=0.4), "good"),
    "the best joins after 15 rounds": Hazard(TIED, "good", joins_after=15),
    "unscored trials that flatter the rivals": Hazard(TIED, hidden_failures=0.1),
}


def mean_trials(model: Model, twin: str | None, repeats: int) -> tuple[float, float]:
    """The mean trials until a policy is named or the rounds run out, and how often a wrong one is named."""
    rng = np.random.default_rng(14)
    results = [find_best(**model.draw(rng, twin), alpha=ALPHA) for _ in range(repeats)]
    wrong = [one.best is not None and model.gaps[one.best] > 0 for one in results]
    return float(np.mean([one.trials for one in results])), float(np.mean(wrong))


def mean_trials_stopping_early(model: Model, repeats: int) -> float:
    """Of a plan with ``--stop-early``, in which a policy leaves once all its comparisons are decided."""
    rng, count, totals = np.random.default_rng(14), len(model.means), []
    for _ in range(repeats):
        real, decided = model.draw(rng, None)["real"], np.zeros((count, count))
        for first, second in itertools.combinations(range(count), 2):
            decided[first, second] = decided[second, first] = stats.compare(
                first=real[:, first], second=real[:, second], alpha=ALPHA / count_claims(count), shuffle=False
            ).trials
        totals.append(np.minimum(decided.max(axis=1), decided[0].max()).sum())  # Until the best is named.
    return float(np.mean(totals))


def error_rate(hazard: Hazard, repeats: int, *, rounds: int = 150, alpha: float = ALPHA) -> float:
    """How often, at any look, every best policy is out or the shortfall is too small.

    There is a look after every round, so this covers every way of stopping or of raising a budget.
    """
    rng = np.random.default_rng(15)
    return float(np.mean([_goes_wrong(hazard, rng, rounds, alpha) for _ in range(repeats)]))


def _goes_wrong(hazard: Hazard, rng: np.random.Generator, rounds: int, alpha: float) -> bool:
    # The best is moved to the last column, where it can join late and wins no tie-break.
    tables = {
        name: table[:, ::-1] for name, table in hazard.model.draw(rng, hazard.twin, rounds + 10).items()
    }
    real, gaps = tables["real"], hazard.model.gaps[::-1]
    real[(rng.random(real.shape) < hazard.hidden_failures) & ((real == 1) == (gaps == 0))] = np.nan
    pilot = tables.get("extra_sim", real[:0])[:PILOT_RUNS]
    race = Race(alpha=alpha, margin=hazard.margin)
    race.join(pilot[:, :-1] if hazard.joins_after else pilot)
    for row in range(rounds):
        if row == hazard.joins_after > 0:
            race.join(pilot[:, -1:])
        if lineup := race.lineup():
            simulated = _simulated(tables, row)[:, lineup] if hazard.twin else None
            race.add_round(lineup, real[row, lineup], simulated=simulated)
        result = race.result()
        lost = gaps[list(result.candidates)].min() > 0 or gaps[result.recommended] > result.shortfall
        if lost and row >= hazard.joins_after:
            return True
    return False


def _simulated(tables: dict[str, np.ndarray], row: int) -> np.ndarray:
    first = PILOT_RUNS + row * BLOCK_RUNS
    return np.vstack([tables["paired_sim"][row], tables["extra_sim"][first : first + BLOCK_RUNS]])


def mean_shortfalls(model: Model, twin: str | None, budget: int, repeats: int) -> np.ndarray:
    """The race's bound, the true shortfall, and the bound from the intervals of a plan of the same size."""
    rng, count, found = np.random.default_rng(16), len(model.means), []
    for _ in range(repeats):
        tables = model.draw(rng, twin, budget)
        result, each = find_best(**tables, alpha=ALPHA, budget=budget), budget // count
        rows = {"real": each, "paired_sim": each, "extra_sim": BLOCK_RUNS * each}
        intervals = [
            stats.real_interval(
                **{name: table[: rows[name], policy] for name, table in tables.items()},
                alpha=ALPHA / count_claims(count),
                shuffle=False,
            )
            for policy in range(count)
        ]
        *others, leader = sorted(intervals, key=lambda one: one.estimate)
        planned = max(max(one.high for one in others) - leader.low, 0.0)
        found.append((result.shortfall, model.gaps[result.recommended], planned))
    return np.mean(found, axis=0)


def own_interval(model: Model, twin: str | None, trials: int, repeats: int) -> tuple[float, float]:
    """How often the first policy's confidence sequence holds after every trial, and its last mean width."""
    rng, found = np.random.default_rng(17), []
    for _ in range(repeats):
        tables = model.draw(rng, twin, trials + 10)
        simulated = np.array([_simulated(tables, row)[:, 0] for row in range(trials)]) if twin else None
        pilot = tables["extra_sim"][:PILOT_RUNS, 0] if twin else ()
        # The bounds only ever tighten, so the last pair holds only if all did.
        low, high = sequence_bounds(tables["real"][:trials, 0], simulated=simulated, pilot=pilot, alpha=ALPHA)
        found.append((low <= model.means[0] <= high, high - low))
    covered, width = np.mean(found, axis=0)
    return float(covered), float(width)


def _twin_name(twin: str | None) -> str:
    return f"{twin or 'no'} twin"


def _trials_rows(repeats: int) -> Iterator[Row]:
    for model, targets in TARGETS.items():
        yield Row(
            f"{model}: trials with --stop-early", f"{mean_trials_stopping_early(model, repeats // 4):.0f}"
        )
        for twin, most in targets.items():
            trials, wrong = mean_trials(model, twin, repeats)
            result = f"{trials:.0f}, a wrong winner in {wrong:.1%}"
            yield Row(f"{model}, {_twin_name(twin)}: trials", result, f"≤ {most}", trials <= most)
    for note, models in OTHER_MODELS.items():
        for model in models:
            twins = (None, "good", "useless", "reversed")
            found = [f"{_twin_name(twin)} {mean_trials(model, twin, repeats // 4)[0]:.0f}" for twin in twins]
            before = mean_trials_stopping_early(model, repeats // 4)
            yield Row(f"{model}{note}: trials", f"--stop-early {before:.0f}, {', '.join(found)}")


def _shortfall_rows(repeats: int) -> Iterator[Row]:
    for model, twin, budget in itertools.product([*TARGETS, CLOSE], (None, "good", "reversed"), (40, 100)):
        bound, true, planned = mean_shortfalls(model, twin, budget, repeats)
        result = f"{bound:.3f}, truly {true:.3f}"
        measure = f"{model}, {_twin_name(twin)}: shortfall after {budget}"
        yield Row(measure, result, f"< {planned:.3f}, from a plan's intervals", bound < planned)


def _validity_rows(repeats: int) -> Iterator[Row]:
    for name, hazard in HAZARDS.items():
        wrong = error_rate(hazard, repeats)
        yield Row(f"wrong at any of 150 looks: {name}", f"{wrong:.1%}", "≤ 5%", wrong <= ALPHA)
    for model, twin in itertools.product(
        (Model("progress", (0.5,)), Model("success", (0.8,))), (None, "good", "contrary")
    ):
        covered, width = own_interval(model, twin, 60, repeats)
        measure = f"{model}, {_twin_name(twin)}: own interval over 60 trials"
        yield Row(measure, f"always holds in {covered:.1%}, width {width:.3f}", "≥ 95%", covered >= 1 - ALPHA)


def run(quick: bool = False) -> list[Row]:
    repeats = 100 if quick else 1000
    return [*_trials_rows(repeats), *_shortfall_rows(repeats // 4), *_validity_rows(repeats)]
