"""Coverage, width, false wins and trials saved, on made-up trials whose truth is known.

Intervals. With standard normals (Z1, Z2) of correlation 2 sin(πρ/6), the real score is Φ(Z1) and the
simulated one 0.1 + 0.9 Φ(Z2), so they correlate at ρ and the true mean is 0.5. There are 700 extra simulated
runs, and α is 0.05. The saving is 1 - n/n', where a real-only interval needs n' trials for the same mean
width. The bad simulators change that model in one way each.

Comparisons. Progress is clip(Normal(μ, 0.35²), 0, 1), and success is a progress of 1. Each test is checked
after every pair, up to 200. The saving is against a test of fixed size with the same power.

Verdicts. Three equal policies are run to a plan that stops early; one wrong claim of any kind is a miss.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import stats as scipy_stats
from scipy.special import ndtr

from benchmarks.rows import Row
from simreal_ros import stats
from simreal_ros.trials.plan import count_claims

ALPHA = 0.05
EXTRA = 700
PAIRS = 200

Scores = tuple[np.ndarray, np.ndarray, float]
"""Real scores, simulated scores on the same starts, and the true real mean."""
Model = Callable[[np.random.Generator, int], Scores]


def correlated(correlation: float) -> Model:
    latent = 2 * np.sin(np.pi * correlation / 6)

    def draw(rng: np.random.Generator, count: int) -> Scores:
        first, other = rng.normal(size=(2, count))
        return ndtr(first), 0.1 + 0.9 * ndtr(latent * first + np.sqrt(1 - latent**2) * other), 0.5

    return draw


def _biased(rng: np.random.Generator, count: int) -> Scores:
    real, sim, mean = correlated(0.8)(rng, count)
    return real, 0.7 + 0.3 * sim, mean


def _blind_to_failures(rng: np.random.Generator, count: int) -> Scores:
    """Exact, but for the one trial in ten that fails outright on the arm."""
    sim = rng.uniform(0.6, 1.0, count)
    return sim * (rng.random(count) > 0.1), sim, 0.72


def _rare_successes(rng: np.random.Generator, count: int) -> Scores:
    real, sim, _ = correlated(0.8)(rng, count)
    return (real > 0.96).astype(float), (sim > 0.85).astype(float), 0.04


BAD_SIMULATORS: dict[str, Model] = {
    "biased by +0.37": _biased,
    "useless (ρ = 0)": correlated(0.0),
    "misleading (ρ = -0.8)": correlated(-0.8),
    "blind to one failure in ten": _blind_to_failures,
    "of successes at a rate of 4%": _rare_successes,
}


def measure(model: Model, trials: int, method: str, repeats: int) -> tuple[float, float]:
    """Coverage and mean width. An empty interval is a miss. Rows are handed in sorted, as people do."""
    rng = np.random.default_rng(trials)
    covered, widths = [], []
    for _ in range(repeats):
        real, sim, mean = model(rng, trials + EXTRA)
        order = np.argsort(real[:trials])
        found = stats.real_interval(
            real=real[order],
            paired_sim=sim[order],
            extra_sim=np.sort(sim[trials:]),
            alpha=ALPHA,
            method=method,
        )
        covered.append(found.low <= mean <= found.high and not found.empty)
        widths.append(found.width)
    return float(np.mean(covered)), float(np.mean(widths))


def coverage_at_every_look(model: Model, planned: int, repeats: int) -> float:
    """How often the interval holds the truth after every fifth trial, all at once."""
    rng, held = np.random.default_rng(planned), []
    for _ in range(repeats):
        real, sim, mean = model(rng, planned + EXTRA)
        looks = (
            stats.real_interval(
                real=real[:done],
                paired_sim=sim[:done],
                extra_sim=sim[planned:],
                shuffle=False,
                planned=planned,
            )
            for done in range(5, planned + 1, 5)
        )
        held.append(all(look.low <= mean <= look.high and not look.empty for look in looks))
    return float(np.mean(held))


def _progress(rng: np.random.Generator, mean: float, count: int = PAIRS) -> np.ndarray:
    return np.clip(rng.normal(mean, 0.35, count), 0, 1)


def sequential(
    means: tuple[float, float], alpha: float, repeats: int, *, binary: bool = False
) -> tuple[float, float]:
    """How often N-SCORE names a winner, and the mean pairs that it uses."""
    rng, outcomes = np.random.default_rng(1), []
    for _ in range(repeats):
        first, second = (_progress(rng, mean) for mean in means)
        if binary:
            first, second = first == 1, second == 1
        outcome = stats.compare(first=first, second=second, alpha=alpha, shuffle=False)
        outcomes.append((outcome.better != "undecided", outcome.trials))
    decided, pairs = np.mean(outcomes, axis=0)
    return float(decided), float(pairs)


def _fixed_pairs(means: tuple[float, float], power: float, *, binary: bool) -> float:
    """For a one-sided test at α to have this power, by the normal approximation."""
    rng = np.random.default_rng(1)
    first, second = (_progress(rng, mean, 200_000) for mean in means)
    gains = 1.0 * (first == 1) - (second == 1) if binary else first - second
    return float((scipy_stats.norm.ppf([1 - ALPHA, power]).sum() * gains.std() / gains.mean()) ** 2)


def repeated_t_test(repeats: int) -> float:
    """False wins of a paired t-test at α that is repeated from the fifth pair on."""
    rng = np.random.default_rng(1)
    gains = np.array([_progress(rng, 0.55) - _progress(rng, 0.55) for _ in range(repeats)])
    counts = np.arange(1, PAIRS + 1)
    means, squares = gains.cumsum(axis=1) / counts, (gains**2).cumsum(axis=1) / counts
    errors = np.sqrt((squares - means**2)[:, 4:] / (counts[4:] - 1))
    limits = scipy_stats.t.ppf(1 - ALPHA / 2, counts[4:] - 1)
    return float((np.abs(means[:, 4:]) > limits * errors).any(axis=1).mean())


def wrong_verdicts(repeats: int, *, divide: bool = True, planned: int = 40) -> float:
    rng, wrong = np.random.default_rng(2), []
    risk = ALPHA / count_claims(3) if divide else ALPHA
    for _ in range(repeats):
        draws = [correlated(0.8)(rng, 11 * planned) for _ in range(3)]
        outcomes = [
            stats.compare(
                first=draws[a][0][:planned], second=draws[b][0][:planned], alpha=risk, shuffle=False
            )
            for a, b in ((0, 1), (0, 2), (1, 2))
        ]
        done = max(outcome.trials for outcome in outcomes)
        intervals = [
            stats.real_interval(
                real=real[:done],
                paired_sim=sim[:done],
                extra_sim=sim[planned:],
                alpha=risk,
                shuffle=False,
                planned=planned,
            )
            for real, sim, _ in draws
        ]
        false_win = any(outcome.better != "undecided" for outcome in outcomes)
        wrong.append(false_win or any(one.empty or not one.low <= 0.5 <= one.high for one in intervals))
    return float(np.mean(wrong))


def _interval_rows(repeats: int) -> Iterator[Row]:
    counts = np.array([15, 30, 45, 60, 90, 130, 180])
    curves = {
        method: np.log([measure(correlated(0), count, method, repeats // 5)[1] for count in counts])
        for method in ("wsr", "real-only")
    }
    for trials in (30, 60):
        cases = [(method, 0.8) for method in ("real-only", "wsr", "ppi")]
        cases += [(method, rho) for method in ("suresim", "blocked") for rho in (0.6, 0.8, 0.95)]
        for method, rho in cases:
            coverage, width = measure(correlated(rho), trials, method, repeats)
            name, result = f"{method}, n = {trials}", f"covers {coverage:.1%}, width {width:.3f}"
            if method in ("suresim", "blocked", "ppi"):
                name += f", ρ = {rho}"
            if method in ("suresim", "blocked"):
                saved = [
                    1 - trials / np.exp(np.interp(-np.log(width), -curve, np.log(counts)))
                    for curve in curves.values()
                ]
                result += f", saves {saved[0]:.0%} of wsr's trials and {saved[1]:.0%} of real-only's"
            if method == "ppi":
                yield Row(name, result)
            elif (method, trials, rho) == ("blocked", 60, 0.8):
                yield Row(
                    name, result, "covers ≥ 95%, width ≤ 0.128", coverage >= 1 - ALPHA and width <= 0.128
                )
            else:
                yield Row(name, result, "covers ≥ 95%", coverage >= 1 - ALPHA)


def _coverage_rows(repeats: int) -> Iterator[Row]:
    for name, model in BAD_SIMULATORS.items():
        found = {
            method: measure(model, 30, method, repeats // 2)[0] for method in ("blocked", "suresim", "ppi")
        }
        result = ", ".join(f"{method} {coverage:.1%}" for method, coverage in found.items())
        yield Row(
            f"coverage with a simulator {name}, n = 30",
            result,
            "blocked ≥ 95%",
            found["blocked"] >= 1 - ALPHA,
        )
    held = coverage_at_every_look(correlated(0.8), 60, repeats // 2)
    yield Row("blocked, 60 planned: holds at all 12 looks", f"{held:.1%}", "≥ 95%", held >= 1 - ALPHA)


def _comparison_rows(repeats: int) -> Iterator[Row]:
    for score, binary in (("progress", False), ("success", True)):
        false_wins = sequential((0.55, 0.55), ALPHA, repeats, binary=binary)[0]
        yield Row(f"N-SCORE on {score}: false wins", f"{false_wins:.1%}", "≤ 5%", false_wins <= ALPHA)
        decided, pairs = sequential((0.75, 0.55), 2 * ALPHA, repeats, binary=binary)
        fixed = _fixed_pairs((0.75, 0.55), min(decided, 0.999), binary=binary)
        result = f"decides {decided:.1%} in a mean of {pairs:.0f} pairs; a fixed test takes {fixed:.0f}"
        yield Row(f"N-SCORE on {score}: μ = 0.75 against 0.55, α = 0.1", result)
    yield Row("t-test repeated after every pair: false wins", f"{repeated_t_test(repeats):.1%}")
    wrong, undivided = wrong_verdicts(repeats // 2), wrong_verdicts(repeats // 2, divide=False)
    result = f"{wrong:.1%} ({undivided:.1%} with α undivided)"
    yield Row("three equal policies: any of six claims wrong", result, "≤ 5%", wrong <= ALPHA)


def run(quick: bool = False) -> list[Row]:
    repeats = 200 if quick else 2500
    return [*_interval_rows(repeats), *_coverage_rows(repeats), *_comparison_rows(repeats)]
