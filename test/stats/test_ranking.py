import numpy as np
import pytest
import scipy.stats

from simreal_ros import stats
from simreal_ros.errors import InputError


@pytest.mark.parametrize(
    ("sim", "real", "mmrv", "pearson"),
    [
        ([0.5, 0.5], [0.2, 0.8], 0.3, None),
        ([0.2, 0.8], [0.5, 0.5], 0.0, None),
        ([0, 0, 0], [0.5, 0.5, 0.5], 0.0, None),
        ([0.1, 0.1, 0.1], [0.1, 0.5, 0.9], 0.4, None),
        ([0.9, 0.5, 0.1], [0.1, 0.5, 0.9], 2 / 3, -1.0),
    ],
)
def test_ties_and_constants(sim, real, mmrv, pearson):
    found = stats.agreement(real=real, sim=sim, n_real=20)
    assert stats.mmrv(real=real, sim=sim) == found.mmrv == pytest.approx(mmrv)
    assert (found.pearson, found.spearman) == pytest.approx((pearson, pearson))
    assert ("pearson" in found.intervals) == (pearson is not None)


def test_measures_match_scipy():
    real, sim = np.random.default_rng(0).integers(0, 6, (2, 12)) / 5
    found, line = stats.agreement(real=real, sim=sim), scipy.stats.linregress(sim, real)
    assert (found.pearson, found.r2, found.slope) == pytest.approx((line.rvalue, line.rvalue**2, line.slope))
    assert found.spearman == pytest.approx(scipy.stats.spearmanr(real, sim)[0])
    assert found.max_gap == np.abs(real - sim).max()
    assert not found.intervals


def test_intervals_hold_the_truth_about_as_often_as_they_say():
    real, sim = np.array([0.1, 0.35, 0.5, 0.7, 0.9]), np.array([0.2, 0.5, 0.3, 0.6, 0.95])
    truth, rng = stats.agreement(real=real, sim=sim), np.random.default_rng(0)
    seen = [
        stats.agreement(
            real=rng.binomial(40, real) / 40, sim=rng.binomial(200, sim) / 200, n_real=40, n_sim=200
        )
        for _ in range(100)
    ]
    for name in ("mmrv", "pearson", "spearman", "r2", "slope", "max_gap"):
        spans = np.array([one.intervals[name] for one in seen])
        value = getattr(truth, name)
        assert np.mean((spans[:, 0] - 1e-9 <= value) & (value <= spans[:, 1] + 1e-9)) >= 0.88, name
    assert np.mean([np.ptp(one.intervals["pearson"]) for one in seen]) < 0.35


def test_scores_cannot_be_swapped_by_position_or_left_unpaired():
    with pytest.raises(TypeError):
        stats.mmrv([0.1, 0.2], [0.2, 0.1])
    with pytest.raises(InputError, match="pairs"):
        stats.mmrv(real=[0.1, 0.2], sim=[0.2])
    with pytest.raises(InputError, match="n_real"):
        stats.agreement(real=[0.1, 0.2], sim=[0.2, 0.1], n_real=[5, 0])
