"""A running guess at each policy's mean, which chooses the bets and the recommendation.

It is a normal linear model: a score is the policy's mean plus the start's difficulty plus noise, and before
any trial the means follow the twin's with a slope that is itself uncertain. So a twin that ranks wrongly is
soon overruled. No claim rests on this model: a wrong guess only costs trials.
"""

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.joints import FloatArray
from simreal_ros.stats.control_variate import twin_weight

TWIN_SLOPE, TWIN_SLOPE_SPREAD = 0.7, 0.5
SPREAD_ABOUT_TWIN, SPREAD_WITHOUT_TWIN = 0.12, 0.2
"""Standard deviations of a policy's mean before any trial."""
NOISE_VARIANCE, NOISE_TRIALS = 0.1, 8
"""The first guess at the noise, and how many trials that guess is worth."""


class Forecast:
    def __init__(self) -> None:
        self.means: FloatArray = np.zeros(0)
        """Of the real scores, up to a constant that all share."""
        self.pilot_means = np.zeros(0)
        """Of the twin's pilot runs, less their average. Zeros without a twin."""
        self.binary = True
        """Whether every real score so far was 0 or 1."""
        self._pilot_totals, self._pilot_runs = np.zeros(0), np.zeros(0)
        self._block_totals, self._block_runs = np.zeros(0), np.zeros(0)
        self._prior_precision = np.zeros((0, 0))
        # The normal equations of the scores, each less its round's mean.
        self._design, self._totals, self._squares = np.zeros((0, 0)), np.zeros(0), 0.0
        self._twin_products = self._twin_squares = 0.0

    def join(self, pilot: FloatArray) -> None:
        """Add a policy for each column of ``pilot`` (runs, policies), which has no rows without a twin."""
        runs, count = pilot.shape
        self._pilot_totals = np.append(self._pilot_totals, pilot.sum(axis=0))
        self._pilot_runs = np.append(self._pilot_runs, np.full(count, runs))
        self._block_totals, self._block_runs, self._totals, self._design = (
            np.pad(array, (0, count))
            for array in (self._block_totals, self._block_runs, self._totals, self._design)
        )
        piloted = self._pilot_runs > 0
        means = (self._pilot_totals + 0.5) / (self._pilot_runs + 1)
        self.pilot_means = (
            np.where(piloted, means - means[piloted].mean(), 0.0) if piloted.any() else 0 * means
        )
        spreads = np.where(piloted, SPREAD_ABOUT_TWIN, SPREAD_WITHOUT_TWIN)
        shared = TWIN_SLOPE_SPREAD**2 * np.outer(self.pilot_means, self.pilot_means)
        self._prior_precision = np.linalg.inv(np.diag(spreads**2) + shared)
        self._solve(NOISE_VARIANCE)

    def controls(self, simulated: FloatArray, policies: NDArray[np.intp]) -> FloatArray:
        """How far from usual ``simulated`` (runs, policies) suggests real scores on those starts are."""
        return twin_weight(self._twin_products, self._twin_squares) * self._centred(simulated, policies)

    def learn(self, policies: NDArray[np.intp], scores: FloatArray, simulated: FloatArray | None) -> None:
        """Take in one round's scores. ``simulated`` has the runs on its start, and then its block."""
        self.binary = self.binary and bool(np.all((scores == 0) | (scores == 1)))
        if len(policies) < 2:
            return
        centring = np.eye(len(policies)) - 1 / len(policies)
        if simulated is not None:
            paired, controls = (
                centring @ self._centred(simulated[0], policies),
                self.controls(simulated[0], policies),
            )
            self._twin_products += float(paired @ (scores - self.means[policies]))
            self._twin_squares += float(paired @ paired)
            self._block_totals[policies] += simulated[1:].sum(axis=0)
            self._block_runs[policies] += len(simulated) - 1
            scores = scores - controls
        contrasts = centring @ scores
        self._design[policies[:, None], policies] += centring
        self._totals[policies] += contrasts
        self._squares += float(contrasts @ contrasts)
        residual = self._squares - 2 * self.means @ self._totals + self.means @ self._design @ self.means
        self._solve((NOISE_TRIALS * NOISE_VARIANCE + residual) / (NOISE_TRIALS + self._design.trace()))

    def _centred(self, simulated: FloatArray, policies: NDArray[np.intp]) -> FloatArray:
        means = (self._pilot_totals + self._block_totals + 0.5) / (self._pilot_runs + self._block_runs + 1)
        return simulated - means[policies]

    def _solve(self, noise: float) -> None:
        prior = self._prior_precision @ (TWIN_SLOPE * self.pilot_means)
        means = np.linalg.solve(self._prior_precision + self._design / noise, prior + self._totals / noise)
        self.means = means.round(12).astype(float)  # So that equal policies tie exactly, on any machine.
