"""The ratio and its interval, on actions whose shift and spread are known."""

from types import SimpleNamespace

import numpy as np
import pytest

from simreal_ros.check.belief import TwinAnswers


@pytest.mark.parametrize(("ratio", "noise", "copied"), [(0.3, 0, 1), (0.5, 0.3, 1), (10, 0, 0)])
def test_the_interval_covers_the_ratio_whatever_the_positions(ratio, noise, copied):
    rng, shape, found = np.random.default_rng(0), (12, 10, 1, 6), []
    for _ in range(200):
        positions = rng.normal(0, 50, shape)
        episodes = [SimpleNamespace(ticks=None, positions=lambda _, at=at: at[:, 0]) for at in positions]
        # An episode's moments and joints share half of their variance.
        spread, shift = (rng.normal(size=(2, *shape)) + rng.normal(size=(2, 12, 1, 1, 1))) / 2**0.5
        real, repeated, rendered = copied * positions + spread + rng.normal(0, noise, (3, *shape))
        answers = TwinAnswers(
            episodes=episodes, real=real, repeated=repeated, rendered={("top",): rendered + ratio * shift}
        )
        found.append(answers.shift(("top",)))
    assert np.median([one.ratio for one in found]) == pytest.approx(ratio, rel=0.07)
    assert 0.85 <= np.mean([one.low <= ratio <= one.high for one in found]) <= 0.98
    assert min(one.low for one in found) > ratio / 4
