"""Bands from a model's own recent out-of-sample errors."""

import numpy as np

from epf_cli.market.data import Floats

QUANTILES = {"q05": 0.05, "q10": 0.10, "q25": 0.25, "q50": 0.50, "q75": 0.75, "q90": 0.90, "q95": 0.95}
LEVELS = np.array(list(QUANTILES.values()))


def error_quantiles(errors: Floats) -> Floats:
    """[lead day, 24, quantile] from scaled errors [replay, lead day, 24], which are NaN where unknown."""
    sizes, present = np.nan_to_num(np.abs(errors)), np.isfinite(errors)
    overall = sizes.sum() / present.sum() or 1e-9
    by_lead = (sizes.sum(axis=(0, 2)) + 24 * overall) / (present.sum(axis=(0, 2)) + 24)
    by_hour = (sizes.sum(axis=(0, 1)) + 24 * overall) / (present.sum(axis=(0, 1)) + 24) / overall
    widths = by_lead[:, None] * by_hour
    quantiles = np.quantile((errors / widths)[present], LEVELS)
    quantiles = np.where(LEVELS < 0.5, np.minimum(quantiles, 0), np.maximum(quantiles, 0)) * (LEVELS != 0.5)
    return widths[..., None] * quantiles
