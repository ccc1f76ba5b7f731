"""The script finds the constants that made-up errors were drawn with."""

import numpy as np
import pytest

from epf_cli.forecasting.bands import NORMAL_SCORES
from epf_cli.forecasting.constants import fitted
from epf_cli.forecasting.copula import shared_covariance
from epf_cli.forecasting.paths import prices_at
from epf_cli.forecasting.zero_plateau import ZeroPlateau
from scripts import fit_bands


def normal_offsets(shape):
    return np.broadcast_to(NORMAL_SCORES, (*shape, 7))


def test_the_weight_of_a_sign_on_one_side():
    rng, shape = np.random.default_rng(0), (150, 14, 24)
    signs = {name: rng.normal(size=shape) for names in fit_bands.SIGNS.values() for name in names}
    errors = rng.normal(size=shape)
    errors *= np.where(errors < 0, np.exp(0.3 * signs["steep_below"]), 1)
    sample = fit_bands.Sample(np.zeros(shape), errors, normal_offsets(shape), signs)
    assert fit_bands.side_weights(sample, "below") == pytest.approx(
        {"steep_below": 0.3, "top_tenth": 0}, abs=0.03
    )
    assert fit_bands.side_weights(sample, "above").keys() == fitted("above").keys()


def test_the_tails():
    tails, scores = {"below": 0.2, "above": 0.9}, np.random.default_rng(1).normal(size=(1, 100_000))
    errors = prices_at(NORMAL_SCORES[None], scores, tails=tails)
    assert fit_bands.tails(errors, normal_offsets(errors.shape)) == pytest.approx(tails, abs=0.08)


def test_the_stickiness_of_zero():
    rng, shape = np.random.default_rng(3), (100_000,)
    medians, offsets = rng.uniform(0.2, 3, shape), normal_offsets(shape)
    unstuck = prices_at(NORMAL_SCORES[None], rng.normal(size=(1, *shape)), tails={"below": 1, "above": 1}).T
    errors = ZeroPlateau.of(medians[:, None] + offsets, stickiness=1.5).in_money(unstuck)[:, 0]
    assert fit_bands.zero(medians, errors, offsets) == pytest.approx({"stickiness": 1.5}, abs=0.25)


def test_the_copula():
    def correlation(constants):
        return shared_covariance(48, constants) + constants["own"] * np.eye(48)

    true = correlation(fitted("copula"))
    np.testing.assert_allclose(true.diagonal(), 1)
    errors = np.random.default_rng(2).multivariate_normal(np.zeros(48), true, 3000).reshape(-1, 2, 24)
    found = fit_bands.copula(errors, normal_offsets(errors.shape))
    np.testing.assert_allclose(correlation(found), true, atol=0.05)
