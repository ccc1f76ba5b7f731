"""The publishers' usual clients, pointed at our loopback copies.

epf and the copies were written from the same reading of the docs, and could share a mistake. These clients
work against the real services, so a copy that satisfies them has the real addresses and layout.
"""

from pathlib import Path

import eccodes
import numpy as np
import pandas as pd
import pytest
from ecmwf.opendata import Client
from entsoe import EntsoePandasClient

from tests.loopback import grib
from tests.loopback.world import HOUR, ZONE
from tests.sources.services.support import assert_same, outlooks, stored
from tests.support import Epf


@pytest.mark.parametrize(
    ("tables", "wind"),
    [
        (grib.OLD_TABLES, {"param": ["100u", "100v"]}),
        (grib.NEW_TABLES, {"param": ["u", "v"], "levtype": "hl", "levelist": 100}),
    ],
)
def test_ecmwfs_client_gets_the_wind_that_epf_stores(epf, ecmwf, tables, wind):
    ecmwf.tables, run = tables, pd.Timestamp("2026-10-27T00:00Z")
    client = Client(
        f"{ecmwf.url}/ecmwf-open-data",
        source_accept_ranges=True,
        source_accept_multiple_ranges=False,
        maximum_retries=1,
    )
    client.retrieve(date="2026-10-27", time=0, type="fc", step=24, target="wind.grib2", **wind)
    with Path("wind.grib2").open("rb") as file:
        messages = iter(lambda: eccodes.codes_grib_new_from_file(file), None)
        east, north = (eccodes.codes_grib_find_nearest(one, 46.8, 23.6)[0].value for one in messages)
    asked_by_client = {request.path for request in ecmwf.requests}

    ecmwf.requests.clear()
    romania = Epf(epf.cache, "RO")
    romania("fetch", "--source", "ecmwf", "--from", "2026-10-27")
    assert asked_by_client <= {request.path for request in ecmwf.requests}
    ours = outlooks(romania, "ecmwf").loc[(run + 9 * HOUR, run + 24 * HOUR), "ecmwf_cluj__wind_speed_100m"]
    assert ours == pytest.approx(np.hypot(east, north), abs=0.06)


@pytest.mark.filterwarnings("ignore::bs4.XMLParsedAsHTMLWarning", "ignore::pandas.errors.Pandas4Warning")
def test_entsoes_client_gets_the_values_that_epf_stores(epf, services, token, monkeypatch):
    """Over a day of 25 hours, with values left out where they repeat."""
    monkeypatch.setattr("entsoe.entsoe.URL", f"{services.entsoe.url}/api")
    services.entsoe.filters_auctions = True
    client = EntsoePandasClient(token, retry_count=1)
    day = {"start": pd.Timestamp("2026-10-25", tz=ZONE), "end": pd.Timestamp("2026-10-26", tz=ZONE)}
    generation = client.query_generation("DE_LU", **day).xs("Actual Aggregated", axis="columns", level=1)
    forecasts = client.query_wind_and_solar_forecast("DE_LU", **day)
    theirs = {
        "price": client.query_day_ahead_prices("DE_LU", **day),
        "price_exaa": client.query_day_ahead_prices_local("DE_LU", sequence=2, resolution="15min", **day),
        "load": client.query_load("DE_LU", **day)["Actual Load"],
        "load_forecast": client.query_load_forecast("DE_LU", **day)["Forecasted Load"],
        "gen_gas": generation["Fossil Gas"],
        "gen_solar": generation["Solar"],
        "gen_wind_offshore": generation["Wind Offshore"],
        "wind_onshore_forecast": forecasts["Wind Onshore"],
    }
    epf("fetch", "--source", "entsoe", "--from", "2026-10-25", "--to", "2026-10-25")
    ours = stored(epf, "entsoe")
    assert len(ours) == 100
    for name, values in theirs.items():
        assert_same(ours[name], values.tz_convert("UTC").reindex(ours.index))
