"""Refits the constants of bands and paths, on prices before 2024, and writes them into the package.

    EPF_REFERENCE_DATA=FOLDER python -m scripts.fit_bands [FOLDER_FOR_FORECASTS]

`auto` forecasts each day from May 2022, in a dozen zones that are each taken alone, on synthetic
outlooks. Then these are fitted in turn, each on errors that the bands had not seen: the weights of the signs
of risk, by quantile regression; the plateau at zero, by the likelihood of the negative prices; the tails, so
that the mean excess beyond q05 and q95 is right; and the copula, by least squares on the correlation of the
errors' normal scores.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares, minimize, minimize_scalar
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from benchmarks.support import TRACKS, scratch_store
from epf_cli.cache.prepared import load
from epf_cli.data.column import Floats
from epf_cli.data.view import published_at
from epf_cli.features.scaling import PriceScale
from epf_cli.forecasting import constants
from epf_cli.forecasting.bands import ABOVE, BELOW, LEVELS, ConformalBands, PastForecasts
from epf_cli.forecasting.copula import shared_covariance
from epf_cli.forecasting.history import History
from epf_cli.forecasting.issue import past_forecasts
from epf_cli.forecasting.paths import prices_at
from epf_cli.forecasting.zero_plateau import ZeroPlateau
from epf_cli.market.auction import issue_moment
from epf_cli.market.choices import MOST_DAYS
from epf_cli.models.table import ModelChoice

FIRST_DAY, END = date(2022, 5, 1), date(2024, 1, 1)
# Negative prices were rare until 2023, and would make zero look far stickier than it now is.
NEGATIVE_FROM = date(2023, 1, 1)
ZONES = ("DE", "FR", "NL", "PL", "RO", "HU", "ES", "IT-NORD", "DK1", "NO2", "SE3", "FI")
EVERY_DAYS, EVERY_HOURS = 2, 5
SIGNS = {
    "below": ("steep_below", "top_tenth"),
    "above": ("steep_above", "recent_highs", "top_fiftieth"),
}
# Prices fell from 2022's peak throughout these years, so the highest forecasts were seldom exceeded. With
# this least weight their band held 80% in 2024, on average over the 18 zones that are not scored.
LEAST_WEIGHTS = {"top_fiftieth": 0.25}
RIDGE_PENALTY = 1e-4
# Where the search starts, and the least and the most.
COPULA = {
    "lasting_first": (0.2, 0.01, 0.9),
    "lasting_last": (0.4, 0.01, 0.9),
    "growth_hours": (72, 12, 500),
    "lasting_hours": (200, 48, 2000),
    "same_hour": (0.15, 0.01, 0.5),
    "same_hour_hours": (150, 24, 2000),
    "passing_hours": (16, 6, 48),
    "brief": (0.2, 0, 0.9),
    "brief_hours": (3, 1, 6),
    "own": (0.03, 0.02, 0.2),
}


@dataclass(frozen=True)
class Sample:
    """Forecasts with what came. Arrays start with [forecast, lead day, 24]."""

    medians: Floats
    errors: Floats
    offsets: Floats
    signs: dict[str, Floats]


def forecasts_of(zone: str, folder: Path | None) -> PastForecasts:
    """Germany has EXAA, so that bands with it are in the sample too."""
    saved = folder and folder / f"{zone}.npz"
    if saved and saved.exists():
        forecasts, prices, level, spread, days, off = np.load(saved).values()
        return PastForecasts(forecasts, prices, PriceScale(level, spread), days, off)
    files = (f"europe/{zone}.parquet", f"europe/{zone}_outlook_simulated.parquet")
    with scratch_store(zone, *(TRACKS["exaa"] if zone == "DE" else files)) as store:
        data = load(store)
    history = History(published_at(data, issue_moment(data.market, END)), ModelChoice(), MOST_DAYS)
    one = past_forecasts(history, "auto", (END - FIRST_DAY).days)
    if saved:
        scales = (one.scales.level, one.scales.spread)
        np.savez(saved, one.forecasts, one.prices, *scales, one.first_days, one.after_day_off)
    return one


def windows(whole: PastForecasts, every: int) -> Iterator[tuple[PastForecasts, Floats]]:
    """The past forecasts that each day had, and the prices that then came."""
    count, leads = ModelChoice().model_type.calibration_days, np.arange(whole.prices.shape[1])
    for last in range(count, len(whole.first_days), every):
        rows = slice(last - count, last + 1)
        days = whole.first_days[rows]
        prices = np.where((days[:, None] + leads < days[-1])[..., None], whole.prices[rows], np.nan)
        scales = PriceScale(whole.scales.level[rows], whole.scales.spread[rows])
        yield (
            PastForecasts(whole.forecasts[rows], prices, scales, days, whole.after_day_off[rows]),
            whole.prices[last],
        )


def sample_of(zones: list[PastForecasts], since: date = FIRST_DAY) -> Sample:
    medians, errors, offsets, signs = [], [], [], []
    for whole in zones:
        for past, prices in windows(whole, EVERY_DAYS):
            if past.first_days[-1] < since.toordinal():
                continue
            bands = ConformalBands(past)
            medians.append(past.forecasts[-1])
            errors.append(prices - past.forecasts[-1])
            offsets.append(bands.usual_offsets)
            signs.append(bands.signs_of_risk)
    # Each forecast counts alike, whatever its zone's and its year's price level.
    widths = np.ptp(offsets, axis=-1).mean(axis=(1, 2), keepdims=True)
    by_name = {name: np.array([one[name] for one in signs]) for name in signs[0]}
    return Sample(medians / widths, errors / widths, offsets / widths[..., None], by_name)


def side_weights(sample: Sample, side: str) -> dict[str, float]:
    """The log-linear factor on one side's quantiles that has the least pinball loss in the first week.

    A sign of risk may only widen a band.
    """
    rows = np.isfinite(sample.errors) & (np.arange(MOST_DAYS) < 7)[:, None]
    chosen = ABOVE if side == "above" else BELOW
    errors, offsets, levels = sample.errors[rows][:, None], sample.offsets[rows][:, chosen], LEVELS[chosen]
    signs = np.column_stack([sample.signs[name][rows] for name in SIGNS[side]])
    importance = 1 / np.sqrt(levels * (1 - levels)) / len(errors)

    def loss(weights: Floats) -> tuple[float, Floats]:
        quantiles = offsets * np.exp(signs @ weights)[:, None]
        slopes = ((errors < quantiles) - levels) * importance
        value = (slopes * (quantiles - errors)).sum() + RIDGE_PENALTY * weights @ weights
        return value, signs.T @ (slopes * quantiles).sum(axis=1) + 2 * RIDGE_PENALTY * weights

    least = [LEAST_WEIGHTS.get(name, 0) for name in SIGNS[side]]
    best = minimize(loss, least, jac=True, method="L-BFGS-B", bounds=[(one, None) for one in least]).x
    return dict(zip(SIGNS[side], best, strict=True))


def tails(errors: Floats, offsets: Floats) -> dict[str, float]:
    """The mean excess over an outer quantile is linear in the constant, so two trials give it."""
    bands, errors = offsets[np.isfinite(errors)], errors[np.isfinite(errors)]
    found = {}
    for side, sign, outer in (("below", -1, bands[:, 0]), ("above", 1, bands[:, -1])):
        beyond = sign * (errors - outer) > 0
        scores = sign * ndtri(1 - LEVELS[0] * (np.arange(200) + 0.5) / 200)[None]
        without, with_one = (
            (prices_at(bands[beyond], scores, tails={"below": k, "above": k}) - outer[beyond, None]).mean()
            for k in (0, 1)
        )
        found[side] = max(((errors - outer)[beyond].mean() - without) / (with_one - without), 0)
    return found


def stretched(medians: Floats, distances: Floats, offsets: Floats, stickiness: float) -> Floats:
    """Distances from the median, on the scale that the offsets are on."""
    return ZeroPlateau.of(medians[..., None] + offsets, stickiness).stretched(distances[..., None])[..., 0]


def zero(medians: Floats, errors: Floats, offsets: Floats) -> dict[str, float]:
    """The stickiness that tells best, with the tails that go with it, which hours had a negative price."""
    rows = np.flatnonzero(np.isfinite(errors))[::EVERY_HOURS]
    medians, errors, offsets = medians.take(rows), errors.take(rows), offsets.reshape(-1, len(LEVELS))[rows]
    scores = np.linspace(-4.5, 4.5, 91, dtype=np.float32)

    def log_loss(stickiness: float) -> float:
        at_zero, came = (stretched(medians, one, offsets, stickiness) for one in (-medians, errors))
        curves = prices_at(offsets, scores[None], tails=tails(came, offsets))
        chances = ndtr([np.interp(x, curve, scores) for x, curve in zip(at_zero, curves, strict=True)])
        return -np.log(np.where(medians + errors < 0, chances, 1 - chances)).mean()

    return {"stickiness": minimize_scalar(log_loss, bounds=(0, 4), options={"xatol": 0.01}).x}


def copula(errors: Floats, offsets: Floats) -> dict[str, float]:
    """Near hours are few beside all pairs of hours, and shape a path, so they are given more weight."""
    scores = errors / np.abs(np.where(errors > 0, offsets[..., -2], offsets[..., 1]))
    scores = scores[np.isfinite(scores).all(axis=(1, 2))]
    scores = scores.reshape(len(scores), -1)
    seen = np.corrcoef(ndtri(rankdata(scores, axis=0) / (len(scores) + 1)).T)
    first, second = np.triu_indices(len(seen), 1)
    start, least, most = np.array(list(COPULA.values())).T

    def misfit(values: Floats) -> Floats:
        model = shared_covariance(len(seen), dict(zip(COPULA, values, strict=True)))
        return (model - seen)[first, second] / np.sqrt(second - first)

    return dict(zip(COPULA, least_squares(misfit, start, bounds=(least, most), x_scale=start).x, strict=True))


def with_signs(sample: Sample, weights: dict[str, dict[str, float]]) -> Floats:
    """The offsets, as far as the signs of risk widen them."""
    below, above = (
        np.exp(sum(weight * sample.signs[name] for name, weight in weights[side].items()))[..., None]
        for side in SIGNS
    )
    return sample.offsets * np.where(ABOVE, above, below)


def main(folder: Path | None) -> None:
    zones = [forecasts_of(zone, folder) for zone in ZONES]
    sample = sample_of(zones)
    found = {side: side_weights(sample, side) for side in SIGNS}
    offsets = with_signs(sample, found)
    recent = sample_of([zone for zone in zones if (zone.prices < 0).any()], NEGATIVE_FROM)
    found["zero"] = zero(recent.medians[:, :7], recent.errors[:, :7], with_signs(recent, found)[:, :7])
    errors = stretched(sample.medians, sample.errors, offsets, found["zero"]["stickiness"])
    found |= {"tails": tails(errors[:, :7], offsets[:, :7]), "copula": copula(errors, offsets)}
    write(found)


def write(found: dict[str, dict[str, float]]) -> None:
    """Replaces these parts of the package's constants."""
    rounded = {
        part: {name: float(f"{x:.3g}") for name, x in values.items()} for part, values in found.items()
    }
    held = json.loads(constants.FILE.read_text("utf-8"))
    constants.FILE.write_text(json.dumps(held | rounded, indent=2) + "\n", "utf-8")
    print(f"Wrote {constants.FILE}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
