"""A unit, a currency, an area or a clock counts wherever a file states it, and proposals work."""

import pandas as pd
import pytest
from openpyxl import Workbook

from epf_cli.errors import BadInputError
from tests.files import held, saved
from tests.sources.support import AUTUMN, SPRING, assert_prices, days, proposed, read
from tests.support import Epf

pytestmark = pytest.mark.usefixtures("epf")

NOON = "2024-07-01T10:00Z"


@pytest.mark.parametrize(
    ("lines", "name", "value"),
    [
        (["time,x in ct/kWh", f"{NOON},8"], "price", 80),
        (["time,x_eur_kwh", f"{NOON},0.08"], "price", 80),
        (["time,x Cent pro kWh", f"{NOON},8"], "price", 80),
        (["time,x (c/kWh)", f"{NOON},8"], "price", 80),
        (["time,x per MWh", f"{NOON},80"], "price", 80),
        (["Prices in ct/kWh", "time,x", f"{NOON},8"], "price", 80),
        (["Prices in EUR/kWh and volumes in GWh", "time,x (EUR)", f"{NOON},0.08"], "price", 80),
        (["Prices in ct/kWh", "time,x (EUR/MWh)", f"{NOON},80"], "price", 80),
        (["time,x,Unit", f"{NOON},8,ct/kWh"], "price", 80),
        (["time,x_gw", f"{NOON},55"], "load", 55_000),
        (["All values in GW", "time,x", f"{NOON},55"], "load", 55_000),
        (["A park of 30 GW", "time,x", f"{NOON},55"], "load", 55),
        (["Prognose KW 27", "time,x", f"{NOON},55"], "load", 55),
        (["time,gen_kw_nord", f"{NOON},55"], "gen_kw_nord", 55),
        (["time,fr_load_forecast", f"{NOON},55"], "fr_load_forecast", 55),
        (["time,PRIX AT NOON", f"{NOON},55"], "price", 55),
        (["time,x (MWh/h)", f"{NOON[:-3]}15Z,55"], "load", 55),
        (["time,x MWh", f"{NOON[:-3]}15Z,55"], "load", 220),
        (["time,x km/h", f"{NOON},36"], "a__wind_speed", 10),
        (["time,x (kn)", f"{NOON},90"], "a__wind_speed", 46.3),
        (["time,x (ct/kWh)", f"{NOON},4"], "gas_price", 40),
    ],
)
def test_a_unit_is_converted_wherever_it_stands(lines, name, value):
    header = lines[-2].split(",")[1]
    assert read(saved("table.csv", *lines), columns={header: name})[0][name].tolist() == pytest.approx(
        [value]
    )


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["time,SpotPriceDKK", f"{NOON},600"], "is in DKK"),
        (["time,price_sek_mwh", f"{NOON},600"], "is in sek_mwh"),
        (["time,Pris öre/kWh", f"{NOON},60"], "is in öre/kWh"),
        (["time,Pret [lei/MWh]", f"{NOON},600"], "is in lei/MWh"),
        (["time,x €/tCO2", f"{NOON},60"], "is in €/tCO2"),
        (["time,x per kWh", f"{NOON},8"], "is in kWh"),
        (["time,x", f"{NOON},£60"], "is in £"),
        (["Elspot Prices in NOK/MWh", "time,x", f"{NOON},600"], "the title is in NOK/MWh"),
        (["# Currency: CHF", "time,x", f"{NOON},60"], "the title is in CHF"),
        (["EUR/MWh or ct/kWh", "time,x", f"{NOON},60"], "may be in EUR/MWh or in ct/kWh"),
        (["time,x,Currency", f"{NOON},60,XYZ"], "XYZ"),
        (["time,SE3 Price (EUR)", f"{NOON},60"], "--market SE3"),
        (["time,price_fr", f"{NOON},60"], "--market FR"),
        (["Day-ahead prices, France", "time,x", f"{NOON},60"], "--market FR"),
        (["time,x,PriceArea", f"{NOON},60,DK2"], "--market DK2"),
        (["time,x,MapCode", f"{NOON},60,DE_50HzT"], "a German control area"),
        (["time,x,AreaCode", f"{NOON},60,10YFR-RTE------C"], "--market FR"),
    ],
)
def test_another_currency_or_area_is_refused(lines, cause):
    with pytest.raises(BadInputError, match=cause):
        read(saved("table.csv", *lines), columns={lines[-2].split(",")[1]: "price"})


def test_a_name_may_end_in_its_unit():
    values = read(saved("table.csv", "time,price_dkk,Price in ct/kWh,load_gw,heat_mw", f"{NOON},600,8,55,3"))[
        0
    ]
    assert values.iloc[0].to_dict() == {"price_dkk": 600, "price": 80, "load": 55_000, "heat_mw": 3}


@pytest.mark.parametrize(
    "lines",
    [
        [
            "latitude,utc_offset_seconds,timezone",
            "52,3600,Europe/Berlin",
            "",
            "time,price",
            "2024-07-01T11:00,1",
        ],
        ["All times in UTC", "time,price", "2024-07-01 10:00,1"],
        ["Time zone,Europe/Helsinki", "time,price", "2024-07-01 13:00,1"],
        ["Exported 2024-07-02 08:00 UTC", "time,price", "2024-07-01 12:00,1"],
        ["time (UTC+1),price", "2024-07-01 11:00,1"],
        ["HourUTC,HourDK,price", "2024-07-01 10:00,2024-07-01 12:00,1"],
        ["time,timezone,price", "2024-07-01 10:00,UTC,1"],
        ["Datum;von;Zeitzone;price", "01.07.2024;13:00;EEST;1"],
    ],
)
def test_a_stated_clock_beats_the_option(lines):
    assert list(read(saved("table.csv", *lines), timezone="Europe/Berlin")[0].index) == [pd.Timestamp(NOON)]


def test_a_mark_is_a_gap_unless_it_may_be_a_value():
    rows = [f"{NOON},-999,ND,-999,-999,5%", "2024-07-01T11:00Z,5,5,5,-800,-1.5%"]
    values = read(saved("table.csv", "time,price,load,a__wind_speed,exports,Change %", *rows))[0]
    assert values.iloc[0].dropna().to_dict() == {"exports": -999, "change_%": 5}


def test_the_country_of_a_carbon_auction_is_its_seller():
    path = saved(
        "eua.csv", "date,co2_price,Country", "2024-10-22,60,PL", "2024-10-23,61,DE", "2024-10-24,62,EU"
    )
    assert read(path)[0]["co2_price"].tolist() == [60, 61, 62]


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("Spotpreis (EUR/MWh)", "price"),
        ("Day-ahead DE-LU in €/MWh", "price"),
        ("EXAA price", "price_exaa"),
        ("Verbrauch [MW]", "load"),
        ("Demand day ahead", "load_forecast"),
        ("TTF", "gas_price"),
        ("temperature_2m (°C)", "de__temperature"),
        *((header, None) for header in ("availability", "SpotPriceDKK", "Price FR", "Imbalance price", "x")),
        *((header, None) for header in ("Intraday price", "Residual load", "Volume (MWh)", "Heat price")),
    ],
)
def test_a_hint_proposes_only_what_the_header_says(header, name):
    (warning,) = read(saved("prices.csv", f"time,{header}", f"{NOON},1"))[1]
    assert proposed(warning) == ["--column", f"{header}={name}" if name else "HEADER=NAME"]


def on_clock(table, timezone, form="%Y-%m-%d %H:%M"):
    return table["time"].dt.tz_convert(timezone).dt.strftime(form)


def test_one_of_several_sheets_is_read_by_its_name():
    book = Workbook()
    for value, tab in enumerate([book.active, book.create_sheet("Second")]):
        tab.append(["time", "price"])
        tab.append([NOON, value])
    book.save(path := saved("book.xlsx"))
    with pytest.raises(BadInputError, match='--sheet "Sheet"'):
        read(path)
    assert read(path, sheet="second")[0]["price"].tolist() == [1]
    book["Second"].title = "intervals"
    book.save(path)
    assert read(path)[0]["price"].tolist() == [1]


def csv_of(header, times, values=lambda table: table["price"]):
    def save(table):
        return saved("table.csv", header, *(times(table) + ";" + values(table).astype("str")))

    return save


@pytest.mark.parametrize(
    ("span", "save"),
    [
        (AUTUMN, csv_of("Lieferbeginn;Spot price", lambda table: on_clock(table, "Europe/Berlin"))),
        (SPRING, csv_of("time;price", lambda table: on_clock(table, "Europe/Helsinki"))),
        (AUTUMN, csv_of("time;price", lambda table: on_clock(table, "UTC"))),
        (
            AUTUMN,
            csv_of(
                "time;price [ct/kWh]",
                lambda t: t["time"].astype("str"),
                lambda t: (t["price"] / 10).map("{:.3f}".format),
            ),
        ),
        (
            AUTUMN,
            csv_of("time;DateTime;price", lambda t: on_clock(t, "Europe/Berlin") + ";" + on_clock(t, "UTC")),
        ),
        (AUTUMN, csv_of("When `now`;Preis $HOME", lambda table: on_clock(table, "UTC", "%Y-%m-%dT%H:%MZ"))),
        (
            ("2024-07-01", "2024-07-03"),
            csv_of("time;price", lambda t: on_clock(t, "Europe/Berlin", "%m/%d/%Y %H:%M")),
        ),
        (
            ("2024-07-01", "2024-07-03"),
            csv_of("time;price", lambda t: on_clock(t, "Europe/Berlin", "%d/%m/%Y %H:%M")),
        ),
    ],
)
def test_pasting_the_first_refusals_proposal_gives_the_right_values(epf, span, save):
    truth = days(span)
    path = save(truth)
    options = proposed(epf.refusal("import", path))
    # A column's name is only ever guessed in a warning.
    epf("import", path, *options, *proposed(epf("import", path, *options).stderr))
    assert list(held(epf).items()) == list(
        zip(on_clock(truth, "UTC", "%m-%d %H:%M"), truth["price"], strict=True)
    )


def test_a_forced_table_is_led_to_the_local_clock_and_not_to_utc(epf):
    truth = days(AUTUMN).drop_duplicates("wall")
    path = saved("table.csv", truth.set_index("wall").rename_axis("Date")["price"].rename("Prices").to_csv())
    assert proposed(epf.refusal("import", path)) == ["--timezone", "Europe/Berlin"]
    assert_prices(read(path, timezone="Europe/Berlin")[0], truth)


def test_pasting_the_proposal_of_a_daily_list_or_of_another_zone_works(epf):
    path = saved(
        "TTF futures.csv", "Date,Price,Vol.,Change %", "10/22/2024,40.5,1.2K,1%", "10/21/2024,39,2K,2%"
    )
    epf("import", path, *proposed(epf.refusal("import", path)))
    assert set(held(epf, "gas_price").values()) == {39, 40.5}
    path = saved("zones.csv", "time,PriceArea,price", f"{NOON},DK2,7")
    epf("import", path, *proposed(epf.refusal("import", path)))
    assert list(held(Epf(epf.cache, "DK2")).values()) == [7]
