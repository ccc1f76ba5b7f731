"""Real downloads, against values that were worked out without epf."""

import json
import re
import shlex
import shutil
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from tests.sources.support import with_proposals
from tests.support import Epf


def generation(plants):
    return " ".join(f"gen_{plant}" for plant in plants.split())


FORECASTS = " ".join(
    f"{plant}_forecast{when}"
    for plant in ("solar", "wind_onshore", "wind_offshore")
    for when in ("", "_intraday", "_current")
)
EVERYWHERE = "biomass gas hard_coal pumped_storage solar wind_offshore wind_onshore"
# The other files hold only price.
COLUMNS = {
    "smard/Actual_consumption*": "load",
    "smard/Realisierter_Strom*": "load",
    "smard/Forecasted_consumption*": "load_forecast",
    "smard/Prognostizierter*": "load_forecast",
    "smard/Realisierte_Erz*": generation(f"{EVERYWHERE} hydro lignite other_renewable other_conventional"),
    "entsoe/Actual Gen*": generation(f"{EVERYWHERE} hydro_run_of_river hydro_reservoir other"),
    "entsoe/Generation Forecasts*": FORECASTS,
    "entsoe/GUI_WIND*": "wind_onshore_forecast wind_onshore_forecast_intraday gen_wind_onshore",
    "entsoe/GUI_ENERGY*": "price price_exaa",
    "entsoe/GUI_TOTAL_LOAD*": "load load_forecast",
    "entsoe/Total Load*": "load load_forecast",
    "energy-charts/*2022*": "price gen_nuclear",
    "energy-charts/*2023*": "price_exaa",
}


def test_every_real_download_gives_its_expected_values_under_their_documented_names(reference, tmp_path):
    expected = pd.read_csv(reference / "downloads" / "expected.csv", parse_dates=["time"])
    assert expected["file"].nunique() >= 20
    for number, ((file, market), rows) in enumerate(expected.groupby(["file", "market"])):
        epf = Epf(tmp_path / str(number), market)
        epf("import", reference / "downloads" / file)
        table = epf.table("prepare").set_index("time")
        names = next((names for pattern, names in COLUMNS.items() if fnmatch(file, pattern)), "price")
        assert set(table) == set(names.split()), file
        for row in rows.itertuples():
            assert table[row.column].count() == row.hours, row
            assert table[row.column][row.time] == pytest.approx(row.value, abs=0.001), row


def test_every_expected_value_of_every_shape_holds(reference, tmp_path):
    folder = reference / "downloads" / "shapes"
    expected = pd.read_csv(folder / "expected.csv", parse_dates=["time"]).fillna({"options": ""})
    assert expected["file"].nunique() >= 20
    for number, ((file, market, options), rows) in enumerate(expected.groupby(["file", "market", "options"])):
        epf = Epf(tmp_path / str(number), market)
        epf("import", folder / file, *shlex.split(options))
        table = epf.table("prepare").set_index("time")
        for row in rows.itertuples():
            assert pd.isna(row.hours) or table[row.column].count() == row.hours, row
            assert table[row.column][row.time] == pytest.approx(row.value, abs=0.001), row


@pytest.mark.parametrize(
    ("file", "market", "cause"),
    [
        ("refuse/Gro_handelspreise_2019_2024_Tag.csv", "DE", "daily"),
        ("refuse/pret_2021.csv", "RO", "is in RON/MWh"),
        ("entsoe/pret_2024.csv", "DE", "--market RO"),
        ("entsoe/Day-ahead Prices_201901010000-202001010000.csv", "FR", "--market DE"),
        ("smard/Realisierte_Erzeugung_2022_2024_Stunde.csv", "FR", "--market DE"),
        ("smard/Day-ahead_prices_202301010000_202503050000_Hour.csv", "RO", "not of RO"),
        (
            "energy-charts/energy-charts_Electricity_production_and_spot_prices_in_Germany_in_2022.csv",
            "AT",
            "--market DE",
        ),
    ],
)
def test_a_real_download_that_does_not_fit_is_refused_with_its_cause(epf, reference, file, market, cause):
    assert cause in Epf(epf.cache, market).refusal("import", reference / "downloads" / file)


def test_every_case_holds_with_the_options_that_its_messages_propose(epf, reference):
    shutil.copytree(reference / "downloads" / "cases", ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    Path().chmod(0o700)
    expected = pd.read_csv("expected.csv")
    assert expected["file"].nunique() >= 24
    epf.add(
        pd.read_parquet(reference / "data/de/market.parquet").query(
            "'2024-01-01T00Z' < time < '2024-06-07T00Z'"
        )[["time", "price"]]
    )
    costs = set()
    for number, (command, rows) in enumerate(expected.groupby("command")):
        _, name, *line = shlex.split(re.sub(r"\(cache: .*?\)", "", command))
        if name == "products":
            (cost,) = json.loads(with_proposals(epf, name, *line, "--json").stdout)["costs"]
            costs.add((round(cost["energy_mwh"], 3), round(cost["mean"], 3)))
            continue
        if name == "import":
            market = line[line.index("--market") + 1] if "--market" in line else "DE"
            own = Epf(Path(f"cache-{number}").resolve(), market)
            # The name that is proposed for a meter's column is not the one that is expected.
            (own if "verbrauch" in set(rows["column"]) else partial(with_proposals, own))(name, *line)
            table = own.table("prepare", "--resolution", 15).rename(columns={"value": "third column"})
        else:
            with_proposals(epf, name, *line)
            table = pd.read_csv("s.csv")
        table = table.set_index(pd.to_datetime(table["time"], utc=True))
        for row in rows.itertuples():
            assert table[row.column][row.time_utc] == pytest.approx(row.right_value, abs=0.001), row
    # All the profiles are one load, so they cost the same. How much that is depends on the model.
    assert [energy for energy, _ in costs] == [70.8]
