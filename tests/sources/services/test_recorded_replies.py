"""Replies recorded from the real services, against readings that share no code with ours."""

import json
from datetime import UTC, datetime
from zipfile import ZipFile

import entsoe.parsers
import pandas as pd
import pytest
import yaml

from epf_cli.market.zones import ZONES
from epf_cli.sources.services import dwd, energy_charts, mosmix, open_meteo, smard
from epf_cli.sources.services import entsoe as ours
from epf_cli.sources.services.dwd_server import Station
from tests.loopback import Reply
from tests.loopback.world import HOUR
from tests.sources.services.support import assert_same, berlin, stored
from tests.support import Epf

pytestmark = pytest.mark.filterwarnings("ignore:It looks like you're using an HTML parser", "ignore:::entsoe")
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


@pytest.fixture
def replies(reference):
    return reference / "services" / "replies"


def document(replies, name):
    text = (replies / "entsoe" / name).read_text("utf-8")
    return yaml.safe_load(text)["responses"][0]["body"] if name.endswith(".yml") else text


def table_of(download):
    return pd.concat([batch.values for batch in download.batches]).sort_index()


def from_entsoe(replies, name, item):
    return table_of(ours.parse(document(replies, name), ours.ITEMS[item], ZONES["DE"]))


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("BE_60M.xml", 24),
        ("BE_60M_15M_mix.xml", 2 * 96 + 24),
        ("ES_day_ahead_price.xml", 2 * 24 + 2 * 96),
        ("FR_prices.xml", 48),
        ("market121_d_energy_prices.yml", 24),
        ("market_121d_day_ahead_prices_NL.yml", 24),
        ("recorded_prices_a44_es_2025-10-26.xml", 100),
    ],
)
def test_entsoe_prices(replies, name, count):
    theirs = entsoe.parsers.parse_prices(document(replies, name)).values()
    expected = pd.concat([series for series in theirs if len(series)]).sort_index()
    assert len(expected) == count
    assert_same(from_entsoe(replies, name, "price")["price"], expected)


def test_the_two_german_auctions_agree_with_other_publishers(replies, reference, services, token, epf):
    reply = Reply(document(replies, "DE_prices_two_auctions.xml"))
    services.entsoe.trouble = lambda request: reply if request.query["documentType"] == "A44" else None
    epf("fetch", "--source", "entsoe", "--from", "2024-01-06", "--to", "2024-01-06")
    table = epf.table("prepare").set_index("time")
    assert len(table) == 24
    for column, file in (("price", "market.parquet"), ("price_exaa", "exaa.parquet")):
        expected = pd.read_parquet(reference / "data" / "de" / file).set_index("time")[column]
        assert_same(table[column], expected[table.index], 0.01)


def test_hourly_prices_sent_as_quarters_become_hours(replies, services, token, epf):
    belgium, reply = Epf(epf.cache, "BE"), Reply(document(replies, "BE_60M_15M_mix.xml"))
    services.entsoe.trouble = lambda request: reply if request.query["documentType"] == "A44" else None
    belgium("fetch", "--source", "entsoe", "--from", "2024-10-06", "--to", "2024-10-08")
    prices = stored(belgium, "entsoe", "60min")["price"]
    assert (len(prices), prices[:3].tolist()) == (72, [55.35, 44.22, 40.32])
    assert stored(belgium, "entsoe").empty


@pytest.mark.parametrize(
    ("name", "item"),
    [
        ("DK-DK1_consumption.xml", "load"),
        ("load_61a_actual_total_load_NL.yml", "load"),
        ("recorded_load_a65_actual_pt_2026-03-29.xml", "load"),
        ("DK-DK2_consumption_forecast.xml", "load_forecast"),
        ("load_61b_day_ahead_forecast_NL.yml", "load_forecast"),
    ],
)
def test_entsoe_load(replies, name, item):
    expected = entsoe.parsers.parse_loads(document(replies, name), "A16" if item == "load" else "A01")
    assert_same(from_entsoe(replies, name, item)[[item]], expected)


@pytest.mark.parametrize(
    ("name", "item", "wind"),
    [
        ("FI_production.xml", "generation", "gen_wind_onshore"),
        ("LU_production.xml", "generation", "gen_wind_onshore"),
        ("tut_renewables_DE_LU_2024_06_15.yml", "generation", "gen_wind_onshore"),
        ("generation_141d_wind_solar_forecast_NL.yml", "day-ahead forecasts", "wind_onshore_forecast"),
        ("wind_solar_forecast_FI_DAY_AHEAD.xml", "day-ahead forecasts", "wind_onshore_forecast"),
        ("wind_solar_forecast_FI_INTRADAY.xml", "intraday forecasts", "wind_onshore_forecast_intraday"),
        ("wind_solar_forecast_FI_CURRENT.xml", "current forecasts", "wind_onshore_forecast_current"),
    ],
)
def test_entsoe_generation_and_forecasts(replies, name, item, wind):
    expected = entsoe.parsers.parse_generation(document(replies, name))
    if expected.columns.nlevels == 2:
        expected = expected.xs("Actual Aggregated", axis="columns", level=1)
    table = from_entsoe(replies, name, item)
    assert_same(table[wind], expected["Wind Onshore"])
    assert sorted(table.sum()) == pytest.approx(sorted(expected.sum()))
    assert sorted(table.count()) == sorted(expected.count())


def test_entsoe_generation_has_the_names_of_smards(replies, reference):
    hourly = from_entsoe(replies, "tut_renewables_DE_LU_2024_06_15.yml", "generation").resample("h").mean()
    expected = (
        pd.read_parquet(reference / "data" / "de" / "market.parquet").set_index("time").loc[hourly.index]
    )
    for name in (
        "solar",
        "wind_onshore",
        "wind_offshore",
        "lignite",
        "hard_coal",
        "biomass",
        "pumped_storage",
    ):
        assert hourly[f"gen_{name}"].mean() == pytest.approx(expected[f"gen_{name}"].mean(), rel=0.1)


def test_entsoe_without_data(replies):
    empty = document(replies, "outages151_a_b_unavailability_of_generation_units.yml")
    assert not ours.parse(empty, ours.ITEMS["load"], ZONES["BE"]).batches


def test_smard(replies, reference):
    def read(name, column):
        batch = smard.parse(json.loads((replies / "smard" / name).read_bytes()), column)
        assert batch.resolution == "60min"
        return batch.values[column]

    load = read("411_DE_hour_1729461600000.json", "load_forecast")
    assert (load.index[0], len(load)) == (berlin("2024-10-21"), 169)
    market = pd.read_parquet(reference / "data" / "de" / "market.parquet").set_index("time")
    assert_same(load, market["load_forecast"][load.index], 1)
    prices = read("4169_DE_hour_1759096800000.json", "price")[berlin("2025-10-01") :]
    quarters = pd.read_parquet(reference / "data" / "de" / "market_15min.parquet").set_index("time")["price"]
    assert_same(prices, quarters.resample("h").mean()[prices.index], 0.011)


@pytest.mark.parametrize(
    ("name", "first", "resolution", "count"),
    [
        ("price_DE-LU_2022-10-30", "2022-10-30", "60min", 25),
        ("price_DE-LU_2023-07-02", "2023-07-02", "60min", 24),
        ("price_DE-LU_2025-09-30", "2025-09-30", "60min", 24),
        ("price_DE-LU_2025-10-01", "2025-10-01", "15min", 96),
        ("price_DE-LU_2025-10-26", "2025-10-26", "15min", 100),
        ("price_DE-LU_2026-03-29", "2026-03-29", "15min", 92),
        ("price_DE-LU_2026-11-24", "2026-11-24", "15min", 96),
        ("price_PL_2026-11-24_until-11h45", "2026-11-24", "15min", 48),
        ("elecpriceforecast_energycharts", "2024-12-10", "60min", 48),
    ],
)
def test_energy_charts(replies, name, first, resolution, count):
    reply = json.loads((replies / "energy-charts" / f"{name}.json").read_bytes())
    download = energy_charts.parse(reply, energy_charts.prices, ZONES["DE"])
    (batch,) = download.batches
    assert batch.resolution == resolution
    times = pd.date_range(berlin(first), periods=count, freq=resolution)
    assert_same(batch.values["price"], pd.Series(reply["price"], times))
    assert download.licence.startswith("CC BY 4.0")


def from_dwd(replies, name, variable):
    return dwd.parse((replies / "dwd" / name).read_bytes(), dwd.VARIABLES[variable], LONG_AGO)


@pytest.mark.parametrize(
    ("code", "variable"), [("TU", "temperature"), ("FF", "wind_speed"), ("P0", "pressure")]
)
def test_dwd_hamburg(replies, code, variable):
    path = replies / "dwd" / f"stundenwerte_{code}_01975_akt.zip"
    with ZipFile(path) as files, files.open(max(files.namelist())) as product:
        rows = pd.read_csv(product, sep=";", na_values=-999, skipinitialspace=True)
    times = pd.to_datetime(rows["MESS_DATUM"].astype(str), format="%Y%m%d%H", utc=True)
    assert len(rows) > 13_000
    assert_same(from_dwd(replies, path.name, variable), rows.iloc[:, 3].set_axis(times))


@pytest.mark.parametrize(
    ("name", "variable", "time", "value"),
    [
        ("observations_recent_TU_akt.zip", "temperature", "2020-03-17 23:00Z", 2.6),
        ("observations_recent_TD_akt.zip", "dew_point", "2020-05-29 15:00Z", -1.5),
        ("observations_recent_FF_akt.zip", "wind_speed", "2018-09-15 01:00Z", 1.7),
        ("observations_recent_P0_hist.zip", "pressure", "2018-09-15 00:00Z", 1021.2),
    ],
)
def test_dwd_excerpts(replies, name, variable, time, value):
    assert from_dwd(replies, name, variable)[pd.Timestamp(time)] == value


@pytest.mark.parametrize(("period", "day"), [("akt", "20230610"), ("now", "20230412")])
def test_dwd_ten_minute_radiation(replies, period, day):
    name = f"10minutenwerte_SOLAR_01766_{period}.zip"
    with ZipFile(replies / "dwd" / name) as files:
        rows = [line.split(";") for line in files.read(files.namelist()[0]).decode().splitlines()]
    joules = sum(float(row[4]) for row in rows if f"{day}0900" < row[1] <= f"{day}1000")
    assert joules > 10
    assert from_dwd(replies, name, "radiation")[pd.Timestamp(f"{day} 09:00Z")] == pytest.approx(joules / 0.36)


def test_dwd_listing(replies, services, epf):
    listing = Reply(
        (replies / "dwd" / "dwd_opendata_index.html").read_text("utf-8").replace("00090", "01975")
    )
    archive = Reply((replies / "dwd" / "stundenwerte_FF_01975_akt.zip").read_bytes())
    services.dwd.stations = []
    answers = {"/hourly/wind/historical/": listing, "/stundenwerte_FF_01975_akt.zip": archive}
    services.dwd.trouble = lambda request: next(
        (reply for end, reply in answers.items() if request.path.endswith(end)), None
    )
    epf("fetch", "--source", "dwd", "--from", "2023-04-26", "--to", "2023-04-26")
    assert stored(epf, "dwd", "60min")["hamburg__wind_speed"][:2].tolist() == [3.7, 3.3]


def test_mosmix(replies):
    path = replies / "dwd" / "MOSMIX_L_LATEST.kmz"
    run, table = mosmix.parse(path.read_bytes(), Station("muenster", "", "P0036"))
    assert run == datetime(2023, 4, 12, 9, tzinfo=UTC)
    with ZipFile(path) as files:
        text = files.read(files.namelist()[0]).decode("latin-1")

    def first_value(element):
        return float(text.split(f'"{element}"')[1].split("<dwd:value>")[1].split()[0])

    first = table.loc[run + HOUR].rename(lambda name: name.removeprefix("muenster__"))
    assert first[["temperature", "dew_point", "pressure"]].tolist() == [9.6, 5.9, 997.0]
    assert first["wind_speed"] == first_value("FF")
    assert table["muenster__radiation"][run] == pytest.approx(first_value("Rad1h") / 3.6, abs=0.01)
    assert table["muenster__temperature"].count() == 247


def test_open_meteo(replies):
    def read(name, series):
        reply = json.loads((replies / "open-meteo" / f"{name}.json").read_bytes())
        return reply["hourly"], open_meteo.parse(reply, series)

    raw, series = read(
        "weatherforecast_openmeteo_1", ["wind_speed_10m", "shortwave_radiation", "pressure_msl"]
    )
    table, noon = open_meteo.columns_of("here", series), berlin("2026-03-02 12:00")
    assert table["here__wind_speed"][noon] == pytest.approx(raw["wind_speed_10m"][12] / 3.6, abs=0.01)
    assert table["here__pressure"][noon] == raw["pressure_msl"][12]
    assert table["here__radiation"][noon] == raw["shortwave_radiation"][13] > 0
    raw, series = read("eu_wind_historical", ["wind_speed_100m"])
    times = pd.date_range("2025-12-20", periods=168, freq="h", tz="UTC")
    assert_same(series["wind_speed_100m"], pd.Series(raw["wind_speed_100m"], times))
    # This one has 336 values for 360 hours.
    with pytest.raises(ValueError, match="336"):
        read("eu_wind_forecast", ["wind_speed_120m"])
