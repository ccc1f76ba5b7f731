"""What `epf import` stores, and what it refuses."""

import zipfile
from pathlib import Path

import pandas as pd
import pytest
from openpyxl import Workbook

from epf_cli.sources import cells
from tests.files import BERLIN, held, saved
from tests.support import Epf, prices

HOURS = ["2024-10-22T10:00Z", "2024-10-22T11:00Z", "2024-10-22T12:00Z"]


def hourly(header, *rows):
    return saved("table.csv", header, *(f"{time},{row}" for time, row in zip(HOURS, rows, strict=False)))


def test_importing_twice_changes_nothing(epf):
    table = prices("2024-10-26", "2024-10-28")
    assert epf.add(table)["new"] == 73
    before = epf.files("markets/*/values/**/*")
    again = epf.add(table)
    assert (again["new"], again["replaced"], again["unchanged"]) == (0, 0, 73)
    assert epf.files("markets/*/values/**/*") == before


def test_a_newer_value_replaces_the_older_and_an_empty_cell_erases_nothing(epf):
    epf("import", hourly("time,price,load", "1,100", "2,200", "3,300"))
    assert epf.summary("import", hourly("time,price,load", "9,", "n/a,201", ","))["replaced"] == 2
    assert list(held(epf).values()) == [9, 2, 3]
    assert list(held(epf, "load").values()) == [100, 201, 300]


def test_one_bad_file_keeps_the_good_ones_out(epf):
    good = saved("good.csv", "time,price", "2024-10-22T10:00Z,1")
    assert "table.csv, line 3" in epf.refusal("import", good, hourly("time,price", "1", "about 2"))


def test_hours_and_quarters_in_one_file_are_kept_apart(epf):
    hours, quarters = prices("2025-09-29", "2025-09-30"), prices("2025-10-01", "2025-10-02", 15)
    table = pd.concat([hours, quarters], ignore_index=True)
    table["load"] = (table["time"].dt.minute == 0).map({True: 50_000.0})
    counts = {(row["column"], row["resolution"]): row["values"] for row in epf.add(table)["columns"]}
    assert counts == {("price", "60min"): 48, ("price", "15min"): 192, ("load", "60min"): 96}
    means = quarters["price"].to_numpy().reshape(-1, 4).mean(axis=1)
    assert list(held(epf).values()) == pytest.approx([*hours["price"], *means])


def test_a_first_quarter_whose_hour_is_incomplete_does_not_become_the_hour(epf):
    table = prices("2025-10-01", "2025-10-01", 15)
    epf.add(table.drop([41, 42, 43]))
    assert len(held(epf)) == 23


def test_half_hours_are_averaged_and_one_value_at_half_past_is_a_quarter(epf):
    assert epf.add(prices("2024-10-26", "2024-10-27", 30))["columns"][0]["resolution"] == "30min"
    assert len(held(epf)) == 49
    lone = saved("one.csv", "time,price", "2025-10-22T10:30Z,5")
    assert epf.summary("import", lone)["columns"][0]["resolution"] == "15min"


def test_an_outlook_keeps_each_run_through_the_repeated_hour(epf):
    hours = ["01:00", "02:00", "02:00", "03:00"]
    rows = [
        f"2024-10-{day} 06:00,2024-10-27 {hour},{day}{n}" for n, hour in enumerate(hours) for day in (25, 26)
    ]
    epf("import", saved("runs.csv", "issued,time,a__temperature", *rows), *BERLIN)
    runs = pd.read_parquet(epf.cache / "markets/DE/outlooks/import/60min/2024-10.parquet")
    assert runs["a__temperature"].tolist() == [250, 251, 252, 253, 260, 261, 262, 263]
    assert runs["time"].dt.hour.tolist() == [23, 0, 1, 2] * 2


@pytest.mark.parametrize("header", ["date", "time", "Datum"])
def test_fuels_need_only_a_day(epf, header):
    epf("import", saved("gas.csv", f"{header};Gas Price (EUR/MWh)", "22.10.2024;40,5", "23.10.2024;41"))
    gas = held(epf, "gas_price")
    assert (len(gas), gas["10-21 22:00"], gas["10-22 22:00"]) == (48, 40.5, 41)


@pytest.mark.parametrize(
    ("header", "cell", "column", "value"),
    [
        ("Price (EUR/MWh)", 80, "price", 80),
        ("price [ct/kWh]", 8.1, "price", 81),
        ("price (€/kWh)", 0.081, "price", 81),
        ("Load [GW]", 55.5, "load", 55_500),
        ("load (MWh)", 50_000, "load", 50_000),
        ("a__wind_speed (km/h)", 36, "a__wind_speed", 10),
        ("a__temperature [K]", 283.15, "a__temperature", 10),
        ("a__temperature (°F)", 50, "a__temperature", 10),
        ("coal_price (USD/t)", 110, "coal_price", 110),
    ],
)
def test_a_unit_in_the_header_is_converted(epf, header, cell, column, value):
    epf("import", hourly(f"time,{header}", cell))
    assert held(epf, column)["10-22 10:00"] == pytest.approx(value)


def test_options_name_the_time_its_zone_and_each_column(epf):
    path = saved(
        "vendor.csv",
        "Lieferbeginn (CET);Ende;SE3 Price (EUR);GER Price (EUR);Bedarf [GW]",
        "22.10.2024 12:00:00;22.10.2024 13:00:00;5.5;80.5;60.1",
    )
    assert "--time-column" in epf.refusal("import", path)
    options = [
        "--time-column",
        "lieferbeginn (cet)",
        "--column",
        "GER Price=price",
        "--column",
        "Bedarf=load",
    ]
    assert "--timezone" in epf.refusal("import", path, *options)
    assert "Did you mean Bedarf [GW]" in epf.refusal(
        "import", path, *options[:2], "--column", "Bedarv [GW]=load"
    )
    assert "Spot=price" in epf.refusal("import", path, "--column", "price")
    printed = epf("import", path, *options, *BERLIN).stdout
    assert "GER Price (EUR)" in printed and "Left out: Ende; SE3 Price (EUR)." in printed
    assert (held(epf), held(epf, "load")) == ({"10-22 10:00": 80.5}, {"10-22 10:00": 60_100})


def test_a_gas_price_list_is_not_taken_for_power_prices(epf):
    path = saved("ttf.csv", "Date,Price,Vol.,Change %", "10/22/2024,40.5,1.2K,1%", "10/21/2024,39.5,2K,2%")
    assert "=gas_price" in epf.refusal("import", path, "--column", "Price=price")
    epf("import", path, "--column", "Price=gas_price")
    assert set(held(epf, "gas_price").values()) == {39.5, 40.5}


def test_a_table_of_several_countries_gives_this_market_its_own_rows(epf):
    path = saved(
        "all.csv",
        "Country,ISO3 Code,Datetime (UTC),Datetime (Local),Price (EUR/MWhe)",
        "France,FRA,2024-10-22 10:00:00,2024-10-22 12:00:00,60",
        "Germany,DEU,2024-10-22 10:00:00,2024-10-22 12:00:00,80",
    )
    assert "1 rows of other areas" in epf("import", path).stderr
    assert held(epf) == {"10-22 10:00": 80}
    assert "--market FR" in Epf(epf.cache, "RO").refusal("import", path)


def test_columns_that_no_model_knows_are_kept_with_a_warning(epf):
    assert '--column "Preis=price"' in epf("import", hourly("time,Preis", 1, 2)).stderr
    assert list(held(epf, "preis").values()) == [1, 2]


def test_a_column_of_remarks_is_left_out_and_named(epf):
    summary = epf.summary("import", hourly("time,price,Note", "1,checked", "2,", "3,see 2"))
    assert summary["files"][0]["left_out"] == ["Note"]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([], "not a table"),
        (["Dear all,", "prices are up."], "not a table"),
        (["<html><body>Service unavailable</body></html>"], "not a table"),
        (["time,price"], "no values"),
        (["time,price", "2024-10-22T10:00Z,"], "no values"),
        (["time,price", "2024-10-22 10:00,1"], "--timezone"),
        (["time,price", "2024-10-22T10:00Z,1", ",2"], "line 3: the row has values but no time"),
        (["time,price", "2024-10-22T10:00Z,1", "2024-10-22T11:00Z;2"], "line 3"),
        (
            ["time,price", "2024-10-22T10:00Z,1", "2024-10-22T10:00Z,2"],
            "line 3: 2024-10-22 10:00:00+00:00 comes again",
        ),
        (["time,price", "2024-10-22T10:00Z,1,5"], "3 cells under a header of 2"),
        (["time,price,note", '2024-10-22T10:00Z,1,"x', "2024-10-22T11:00Z,2,"], "never closed"),
        (["time,price,Price", "2024-10-22T10:00Z,1,2"], "price twice"),
        (["time,price,price", "2024-10-22T10:00Z,1,2"], "twice"),
        (["time,price,", "2024-10-22T10:00Z,1,2.5"], "no name"),
        (["time,price", "2024-10-22T10:00Z,inf"], "not a number"),
        (["time,price", "2024-10-22T10:00Z,1e999"], "infinite"),
        (["time,price", "2024-10-22T10:00Z,true"], "no numbers"),
        (["time,price", "2024-10-22T10:10Z,1"], "not the start of an hour"),
        (["time,price", *(f"2024-10-22T{hour}:00+05:30,1" for hour in (10, 11, 12))], "30 minutes past"),
        (["time (end),price", "2024-10-22T10:00Z,1"], "--time-column"),
        (["time,price", "2024-10-22 24:00Z,1"], "--stamps end"),
        (["time,price", "2024-10-22 24:15Z,1"], "not a date or time"),
        (["time,price", "9999-12-31T10:00Z,1"], "outside the years"),
        (["time,price", *(f"{year}-10-22T10:00Z,1" for year in (2024, 2025, 2094))], "line 4: 2094"),
        (["date,price", "2024-10-22,80"], "daily"),
        (["time,price", "2024-10-22,80"], "daily"),
        (["time,price", "2024-10-22 00:00,80", "2024-10-23 00:00,81"], "daily"),
        (["time,load", "2024-10-25T22:00Z,1", "2024-10-26T22:00Z,1", "2024-10-27T23:00Z,1"], "daily"),
        (["date,hour,price", "2024-10-22,1,80", "2024-10-22,2,81"], "count from 0 or from 1"),
        (["date,gas_price", *(f"2024-0{month}-01,30" for month in (1, 2, 3))], "monthly"),
        (["time,price (RON/MWh)", "2024-10-22T10:00Z,400"], "RON/MWh"),
        (["time,price (MW)", "2024-10-22T10:00Z,400"], "EUR/MWh"),
        (["time,price,Currency", "2024-10-22T10:00Z,80,EUR", "2024-10-22T11:00Z,400,PLN"], "line 3"),
        (["time;load (MW, forecast)", "2024-10-22T10:00Z;400"], "may not be load"),
        (["time,load (forecast)", "2024-10-22T10:00Z,400"], "may not be load"),
        (["issued,time,forecast", "2024-10-21T10:00Z,2024-10-22T10:00Z,80"], "epf evaluate --compare"),
        (["time,forecast,q05", "2024-10-22T10:00Z,80,60"], "epf evaluate --compare"),
        (["issued,time,price", "2024-10-21T10:00Z,2024-10-22T10:00Z,80"], "outlook"),
        (["issued,time,load", "2024-10-21,2024-10-22T10:00Z,80"], "no time of day"),
    ],
)
def test_bad_input_is_refused_with_its_cause(epf, lines, cause):
    assert cause in epf.refusal("import", saved("bad.csv", *lines))


def test_bad_options_and_paths_are_refused(epf):
    path = hourly("time,price", 1)
    assert "no such file" in epf.refusal("import", "absent.csv")
    assert "Unknown time zone" in epf.refusal("import", path, "--timezone", "Berlin time")
    assert "source name" in epf.refusal("import", path, "--source", "../elsewhere")
    assert "Unknown market" in Epf(epf.cache, "Atlantis").refusal("import", path)


def test_a_download_that_stops_in_a_row_is_refused(epf):
    Path("cut.csv").write_text("time,price,load\n2024-10-22T10:00Z,80.5,5000\n2024-10-22T11:00Z,8", "utf-8")
    assert "line 3: the file stops" in epf.refusal("import", "cut.csv")


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "json"])
@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:40] + bytes(900) + b[940:]])
def test_a_damaged_file_is_refused(epf, suffix, damage):
    epf.add(prices("2024-10-01", "2024-10-07"))
    epf("prepare", "-o", path := Path(f"table.{suffix}"))
    path.write_bytes(damage(path.read_bytes()))
    assert f"table.{suffix} is damaged" in epf.refusal("import", path)


def test_an_archive_and_a_picture_are_refused(epf):
    with zipfile.ZipFile("prices.zip", "w") as archive:
        archive.write(hourly("time,price", 1))
    assert "Unpack it" in epf.refusal("import", "prices.zip")
    Path("picture.csv").write_bytes(b"\x89PNG\r\n" + bytes(range(256)) * 9)
    assert "not a table" in epf.refusal("import", "picture.csv")


@pytest.mark.parametrize(
    ("limit", "value", "suffixes"),
    [
        ("MOST_FILE_BYTES", 100, "csv parquet xlsx json"),
        ("MOST_ROWS", 20, "csv parquet xlsx json"),
        ("MOST_COLUMNS", 1, "csv parquet xlsx json"),
        ("MOST_CELLS", 40, "csv parquet xlsx json"),
        ("MOST_UNPACKED_BYTES", 100, "parquet xlsx"),
    ],
)
def test_a_file_past_a_limit_is_refused(epf, monkeypatch, limit, value, suffixes):
    epf.add(prices("2024-10-01", "2024-10-01"))
    monkeypatch.setattr(cells, limit, value)
    for suffix in suffixes.split():
        epf("prepare", "-o", f"table.{suffix}")
        assert f"more than {value} " in epf.refusal("import", f"table.{suffix}")


def test_a_workbook_is_searched_for_its_one_table(epf):
    book = Workbook()
    book.active.append(["Prices for the week"])
    rows = [["time", "price"], [HOURS[0], 1.234], [HOURS[1], "2,5"]]
    for title in ("first", "second"):
        tab = book.create_sheet(title)
        for row in rows:
            tab.append(row)
        book.save(f"{title}.xlsx")
    assert "several sheets (first, second)" in epf.refusal("import", "second.xlsx")
    epf("import", "first.xlsx")
    assert list(held(epf).values()) == [1.234, 2.5]
