"""Gaps, flat prices and jumps, for the paper's models, anomalies and explanations."""

import numpy as np
import pandas as pd
import pytest

from epf_cli.forecasting.issue import issue
from epf_cli.market.known import published_at
from epf_cli.models.table import ModelChoice
from tests.paper_support import TINY, market_data
from tests.support import QUANTILES, SAMPLE

ISSUED = pd.Timestamp("2025-09-10 11:30", tz="Europe/Berlin")
END = ISSUED.normalize() + pd.Timedelta(days=1)
FAULTS = {
    "an hour missing": lambda t, age: t[age != 30],
    "a day missing": lambda t, age: t[~age.between(24, 47)],
    "a month missing": lambda t, age: t[~age.between(48, 48 + 24 * 30)],
    "columns that stop": lambda t, age: t.assign(
        **{name: t[name].mask(age < 24 * 20) for name in ("load", "gen_solar", "coast__temperature")}
    ),
    "a constant price": lambda t, age: t.assign(price=50.0),
    "nothing but zeros": lambda t, age: t.assign(**dict.fromkeys(t.columns[1:], 0.0)),
    "at the limits": lambda t, age: t.assign(
        price=t["price"].mask(age % 97 < 3, 4000).mask(age % 89 < 3, -500)
    ),
    "a tenfold level": lambda t, age: t.assign(price=t["price"].mask(age < 24 * 3, t["price"] * 10)),
}


@pytest.fixture(params=FAULTS)
def odd(request):
    table = pd.read_parquet(SAMPLE / "market.parquet").merge(pd.read_parquet(SAMPLE / "weather.parquet"))
    table = table[table["time"].between("2025-05-25", END, inclusive="left")]
    return FAULTS[request.param](table, (END - table["time"]) // pd.Timedelta(hours=1) - 1)


@pytest.mark.parametrize("name", TINY)
def test_the_papers_models_stay_finite_with_ordered_bands(odd, name):
    known = published_at(market_data(odd), ISSUED.to_pydatetime())
    week = issue(known, ModelChoice(name, TINY[name])).table
    assert (np.diff(week[QUANTILES], axis=1) >= 0).all()
    reach = 3 * odd["price"].abs().max() + 1
    assert week["forecast"].between(-reach, reach).all()


@pytest.mark.parametrize("method", ["combined", "paper"])
def test_anomalies_are_scored_and_their_drivers_add_up(epf, odd, method):
    epf.add(odd)
    span = ("--from", "2025-08-01", "--method", method)
    epf("detect-anomalies", *span, "-o", "odd.parquet", "--report", "odd.html")
    found = pd.read_parquet("odd.parquet").set_index("time")
    assert np.isfinite(found[["price", "expected", "score"]]).all(axis=None)
    drivers = epf.table("explain", "odd.parquet", "--report", "why.html")
    assert list(drivers.groupby("time")["contribution"].sum()) == pytest.approx(
        list(found["price"]), abs=0.01
    )


def test_the_drivers_of_a_forecast_add_up(epf, odd):
    epf.add(odd)
    epf("forecast", "--issued", "latest", "--days", 1, "-o", "day.parquet", exit_code=None)
    sums = epf.table("explain", "day.parquet").groupby("time")["contribution"].sum()
    assert list(sums) == pytest.approx(list(pd.read_parquet("day.parquet")["forecast"]), abs=0.01)
