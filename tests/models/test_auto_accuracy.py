"""`auto`'s accuracy on stretches of the reference tracks, so that no change can lose it unnoticed.

A gain fails these too: the figures here and in docs/accuracy.md are then to be measured again.
"""

import pandas as pd
import pytest

import epf_cli

# Each stretch lies between two of auto's full refits, which keeps it quick. Outlooks are simulated.
STRETCHES = {
    "history": ("DE", {"DE": ["de/market"]}, 25.339, 7.687),
    "outlook and EXAA": (
        "DE",
        {"DE": ["de/market", "de/weather", "de/exaa", "de/outlook_simulated"]},
        19.795,
        6.125,
    ),
    "neighbours": (
        "NL",
        {
            zone: [f"europe/{zone}", f"europe/{zone}_outlook_simulated"]
            for zone in ("NL", "BE", "DE", "DK1", "NO2")
        },
        18.618,
        5.480,
    ),
}


@pytest.mark.parametrize("stretch", STRETCHES)
def test_auto_is_as_accurate_as_it_was_measured_to_be(reference, stretch):
    market, files, mae, pinball = STRETCHES[stretch]
    frames = {
        zone: [pd.read_parquet(reference / f"data/{name}.parquet") for name in names]
        for zone, names in files.items()
    }
    (found,) = epf_cli.score(
        epf_cli.backtest(frames, market, "2024-09-01", "2024-10-31", every=2)
    ).itertuples()
    assert (found.mae, found.pinball) == pytest.approx((mae, pinball), rel=0.005)
