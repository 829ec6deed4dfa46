"""Our own arithmetic against NumPy's."""

import numba
import numpy as np
import pytest

from dq_core.rows.evidence.conditional.elementary import arcsinh_of_ratio, exp
from dq_core.rows.evidence.interpolation import interpolate


def test_exp():
    values = np.append(np.random.default_rng(0).uniform(-700, 700, 2_000), 0)
    np.testing.assert_allclose(numba.vectorize(lambda value: exp(value))(values), np.exp(values), rtol=1e-10)


def test_arcsinh():
    rng = np.random.default_rng(0)
    ratios, units = np.append(10 ** rng.uniform(-9, 18, 2_000), 0), 10 ** rng.uniform(-150, 130, 2_001)
    ours = numba.vectorize(lambda size, unit: arcsinh_of_ratio(size, unit))
    np.testing.assert_allclose(ours(ratios * units, units), np.arcsinh(ratios), rtol=1e-10, atol=1e-12)
    assert ours(np.inf, 2.0) == pytest.approx(np.arcsinh(1e18))


@pytest.mark.parametrize("knots", [1, 2, 7, 300])
def test_interpolation(knots):
    rng = np.random.default_rng(knots)
    places, heights = np.sort(rng.normal(size=(2, knots)))
    values = np.concatenate([rng.normal(0, 3, 3_000), places, [-np.inf, np.inf]])
    np.testing.assert_allclose(interpolate(values, places, heights), np.interp(values, places, heights))
