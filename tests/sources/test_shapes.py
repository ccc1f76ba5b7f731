"""Each shape of table gives the same values, through both clock changes."""

import pandas as pd
import pytest
from openpyxl import Workbook

from epf_cli.errors import BadInputError
from epf_cli.market.zones import ZONES
from epf_cli.sources.long_table import open_table, read_power
from epf_cli.sources.options import ReadOptions
from epf_cli.sources.tables import typed
from tests.files import saved
from tests.sources.support import AUTUMN, SPRING, assert_prices, comma, days, proposed, read

pytestmark = pytest.mark.usefixtures("epf")

BERLIN = {"timezone": "Europe/Berlin"}


def usual_number(row, minutes):
    return (row.wall.hour * 60 + row.wall.minute) // minutes + 1


def folded(table, minutes):
    """EPEX's label of each row."""
    second = table["wall"].duplicated()
    hours = (table["wall"].dt.hour + 1).astype("str").replace("3", "3A").mask(second, "3B")
    return (
        "Hour " + hours + ("" if minutes == 60 else " Q" + (table["wall"].dt.minute // 15 + 1).astype("str"))
    )


def lengthwise(header, spell):
    return lambda table, minutes: [header, *(spell(row, minutes) for row in table.itertuples())]


def across(label, order=None):
    def lines(table, minutes):
        wide = table.assign(label=label(table, minutes)).pivot(index="day", columns="label", values="price")
        wide = wide[sorted(wide, key=order)].assign(Mean=wide.mean(axis="columns"))
        return ["Day-ahead prices", *wide.rename_axis("Date").to_csv().splitlines()]

    return lines


def a_column_a_day(table, minutes):
    wide = table.pivot(index="period", columns="day", values="price").rename(columns="{:%d.%m.%Y}".format)
    return [
        "Prices in EUR/MWh",
        *wide.rename_axis("Hour").to_csv(sep=";", decimal=",").splitlines(),
        "Base;1;2;3",
    ]


SHAPES = {
    "counted on": lengthwise("Date,Period,price", lambda r, _: f"{r.day:%d.%m.%Y},{r.period},{r.price}"),
    "counted from 0": lengthwise("Day;Hour;price", lambda r, _: f"{r.day:%Y%m%d};{r.period - 1};{r.price}"),
    "usual numbers": lengthwise(
        "Data,Ora,price", lambda r, m: f"{r.day:%Y-%m-%d},{usual_number(r, m)},{r.price}"
    ),
    "day in its first row": lengthwise(
        "Datum;Stunde;price",
        lambda r, _: f"{r.day:%d.%m.%Y};"[-1 if r.period > 1 else 0 :] + f"{r.period};{r.price}",
    ),
    "year, month and day": lengthwise(
        "year,month,day,hour,price", lambda r, _: f"{r.day:%Y,%m,%d},{r.period},{r.price}"
    ),
    "hour from 0 and minute": lengthwise(
        "date,hour,minute,price", lambda r, _: f"{r.wall:%Y-%m-%d,%H,%M},{r.price}"
    ),
    "labelled": lengthwise("date,period,price", lambda r, _: f"{r.day:%Y-%m-%d},Period {r.period},{r.price}"),
    "across": across(lambda table, _: table["period"]),
    "across from h0": across(
        lambda table, _: "h" + (table["period"] - 1).astype("str"), lambda h: int(h[1:])
    ),
    "3A and 3B": across(folded, lambda label: (int(label.split()[1].strip("AB")), label)),
    "a column a day": a_column_a_day,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("span", "minutes"),
    [(SPRING, 60), (AUTUMN, 60), (("2025-10-25", "2025-10-27"), 15), (("2026-03-28", "2026-03-30"), 15)],
)
def test_numbered_periods_count_from_the_start_of_the_delivery_day(shape, span, minutes):
    truth = days(span, minutes)
    # Hours from 0 are a clock's, and so need its zone.
    options = BERLIN if "0" in shape else {}
    values, warnings = read(saved("table.csv", *SHAPES[shape](truth, minutes)), **options)
    assert_prices(values, truth)
    assert warnings == []


def test_periods_may_change_from_hours_to_quarters_and_the_last_day_may_be_cut_short():
    truth = pd.concat([days(("2025-09-30",) * 2), days(("2025-10-01", "2025-10-02"), 15).head(96 + 24)])
    assert_prices(read(saved("table.csv", *SHAPES["counted on"](truth, None)))[0], truth)


@pytest.mark.parametrize(
    ("header", "spell"),
    [
        ("Date;Hours", "{0:%d-%m-%Y};{0:%H}\u00a0-\u00a0{1:%H}"),
        (";Hours", "{0:%d-%m-%Y};{0:%H}-{1:%H}"),
        ("Datum;von;bis", "{0:%d.%m.%Y};{0:%H:%M};{1:%H:%M}"),
        ("Date;Heures", "{0:%Y-%m-%d};{0:%H:%M}"),
        ("Fecha;Hora", "{0:%d/%m/%Y};{0:%H:%M}-{1:%H:%M}"),
        ("Date (CET)", "[{0:%d/%m/%Y %H:%M}]"),
        ("", "{0}"),
    ],
)
def test_a_date_beside_a_clock(header, spell):
    truth = days(AUTUMN)
    rows = (
        f"{spell.format(r.wall, r.wall + pd.Timedelta(hours=1))};{comma(r.price)}" for r in truth.itertuples()
    )
    assert_prices(read(saved("table.csv", f"{header};Price", *rows), **BERLIN)[0], truth)


@pytest.mark.parametrize("span", [SPRING, AUTUMN])
@pytest.mark.parametrize("wide", [False, True])
def test_a_table_that_was_forced_to_24_hours_keeps_every_hour_in_its_place(span, wide):
    truth = days(span).drop_duplicates("wall")
    forced = truth.set_index("wall")["price"].asfreq("h").interpolate().rename_axis("Date")
    if wide:
        forced = (
            forced.groupby([forced.index.normalize(), forced.index.hour]).first().unstack().add_prefix("h")
        )
    values, (warning,) = read(saved("prices.csv", forced.to_csv()), **BERLIN)
    assert_prices(values, truth)
    assert "were dropped" in warning or "first of the two" in warning


def test_a_table_on_another_zones_clock_is_not_taken_for_a_forced_one():
    table = days(SPRING)
    walls = table["time"].dt.tz_convert("Europe/Helsinki").dt.tz_localize(None)
    with pytest.raises(BadInputError, match="does not exist"):
        path = saved("table.csv", table.assign(time=walls)[["time", "price"]].to_csv(index=False))
        read(path, stamps="start", **BERLIN)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (
            ["date,period,price", *(f"2024-10-22,{n},1" for n in range(1, 26))],
            "line 26: 2024-10-22 has no period 25",
        ),
        (["date,period,price", *(f"2024-10-22,{n},1" for n in range(9))], "hours or quarter hours"),
        (["date,period,price", *(f"2024-10-22,{n},1" for n in [*range(1, 25), "3x"])], "'3x' in period"),
        (["Hour,price", *(f"{n},1" for n in range(1, 25))], "no column is named time"),
        ([",".join(map(str, ["", *range(1, 25)])), "price" + ",1" * 24], "gives the day"),
        (
            [",".join(map(str, ["date", *range(1, 25)])), "2024-10-22" + ",1" * 24],
            "does not say what its values",
        ),
        (["date,hour,price", *(f"2024-10-22,{n},1" for n in range(1, 24))], "from 0 or from 1"),
        (
            ["date,hour,price", *(f"2024-10-22,{n % 24}:00,1" for n in range(1, 25))],
            "ends of their intervals",
        ),
        (["date,time,price", "2024-10-22,08 - 20,1"], "longer than an hour"),
    ],
)
def test_periods_that_cannot_be_placed_are_refused(lines, cause):
    with pytest.raises(BadInputError, match=cause):
        read(saved("table.csv", *lines), **BERLIN)


@pytest.mark.parametrize(
    ("market", "name", "first", "zone"),
    [
        ("DE", "price", 0, "Europe/Berlin"),
        ("RO", "price", 1, "Europe/Brussels"),
        ("RO", "load", 1, "Europe/Bucharest"),
    ],
)
def test_periods_whose_clock_is_open_need_the_option(market, name, first, zone):
    path = saved("table.csv", f"date,hour,{name}", *(f"2024-10-22,{first + n},1" for n in range(24)))
    with pytest.raises(BadInputError) as refusal:
        read(path, market)
    assert proposed(str(refusal.value)) == ["--timezone", zone]


def test_numbered_columns_beside_full_times_are_not_hours():
    lines = [
        ",".join(map(str, ["time", *range(1, 25)])),
        *(f"2024-10-22T0{n}:00Z" + ",1" * 24 for n in (0, 1)),
    ]
    assert read(saved("table.csv", *lines))[0].shape == (2, 24)


@pytest.mark.parametrize(("step", "length"), [("10min", "h"), ("5min", "15min"), ("587s", "h")])
@pytest.mark.parametrize("direction", [1, -1])
def test_readings_are_averaged_through_the_repeated_hour(step, length, direction):
    times = pd.date_range("2024-10-26T22:00Z", "2024-10-27T03:59Z", freq=step, unit="us", name="time")
    load = pd.Series(range(5000, 5000 + len(times)), times, name="load")
    on_the_wall = load.tz_convert("Europe/Berlin").tz_localize(None)[::direction]
    values = read(saved("table.csv", on_the_wall.to_csv()), **BERLIN)[0]
    assert values["load"].to_dict() == pytest.approx(load.resample(length).mean().to_dict())


def test_readings_of_energy_and_of_direction_are_averaged_as_such():
    rows = (f"2024-10-22T10:{n}0Z,1000,{350 if n % 2 else 30}" for n in range(6))
    values = read(saved("table.csv", "time,load [kWh],a__wind_direction", *rows))[0]
    assert values.iloc[0].to_dict() == pytest.approx({"load": 6, "a__wind_direction": 10})


def test_an_error_cell_of_a_workbook_is_not_a_gap_and_a_far_cell_is_past_the_limit():
    book = Workbook()
    for row in (["time", "price"], ["2024-10-22T10:00Z", 5], ["2024-10-22T11:00Z", "#REF!"]):
        book.active.append(row)
    book.save(path := saved("book.xlsx"))
    with pytest.raises(BadInputError, match="line 3: '#REF!'"):
        read(path)
    book.active["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(BadInputError, match="which is the limit"):
        read(path)


def test_heat_demand_may_have_any_shape_and_unit():
    truth = days(AUTUMN)
    lines = ["Heat demand in kW", *SHAPES["across"](truth, 60)[1:]]
    heat = read_power(saved("heat.csv", *lines), ZONES["DE"], ReadOptions(), "heat_mw")
    assert heat[::4].to_dict() == pytest.approx((truth.set_index("time")["price"] / 1000).to_dict())


def test_only_the_choices_that_concern_a_table_apply_to_it():
    path = saved("limits.csv", "All times in UTC", "Beginn;Leistung [kW]", "22.10.2024 10:00;1500,5")
    options = ReadOptions(columns={"Beginn": "time", "Leistung": "max_mw", "Spot": "forecast"})
    table = typed(open_table(path, ZONES["DE"], options, ["min_mw", "max_mw"]), options)
    assert table.to_dict("records") == [{"time": pd.Timestamp("2024-10-22T10:00Z"), "max_mw": 1.5005}]
