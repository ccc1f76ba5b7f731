"""--stamps, --where, --rows and --column @N, and the refusals that propose them."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from epf_cli.errors import BadInputError
from epf_cli.evaluation.vendors import read_vendors
from epf_cli.market.zones import ZONES
from epf_cli.sources.long_table import read_power_by_asset
from epf_cli.sources.options import ReadOptions
from epf_cli.sources.reading import read_frame
from tests.dispatch.support import chp, one_day
from tests.dispatch.support import saved as forecast_of
from tests.files import BERLIN, held, saved
from tests.sources.support import AUTUMN, SPRING, assert_prices, days, proposed, read, with_proposals

pytestmark = pytest.mark.usefixtures("epf")

DE, SUMMER, WINTER = ZONES["DE"], ("2024-06-20", "2024-06-21"), ("2024-02-13", "2024-02-14")
LOCAL = {"timezone": "Europe/Berlin"}


def spelt_end(row, minutes, style):
    """An interval's end, in the ways that meters write it."""
    end = row.time + pd.Timedelta(minutes=minutes)
    on_the_old_clock = row.wall + pd.Timedelta(minutes=minutes)
    clock = f"{on_the_old_clock:%H:%M}"
    return {
        "UTC": f"{end:%Y-%m-%dT%H:%MZ}",
        "offset": end.tz_convert("Europe/Berlin").isoformat(),
        "new clock": f"{end.tz_convert('Europe/Berlin'):%d.%m.%Y %H:%M}",
        "old clock": f"{on_the_old_clock:%d.%m.%Y %H:%M}",
        "24:00": f"{row.day:%d.%m.%Y} {clock.replace('00:00', '24:00')}",
        "00:00 of the same day": f"{row.day:%d.%m.%Y} {clock}",
    }[style]


def end_stamped(truth, minutes, style="new clock", header="time"):
    rows = (f"{spelt_end(row, minutes, style)};{row.price}" for row in truth.itertuples())
    return saved("table.csv", f"{header};price", *rows)


@pytest.mark.parametrize(
    "style", ["UTC", "offset", "new clock", "old clock", "24:00", "00:00 of the same day"]
)
@pytest.mark.parametrize(("span", "minutes"), [(SPRING, 15), (SPRING, 60), (AUTUMN, 15), (AUTUMN, 60)])
def test_ends_are_asked_about_and_then_placed_through_both_clock_changes(style, span, minutes):
    truth = days(span, minutes)
    path = end_stamped(truth, minutes, style)
    with pytest.raises(BadInputError) as refusal:
        read(path, **LOCAL)
    assert proposed(str(refusal.value)) == ["--stamps", "end"]
    values, warnings = read(path, stamps="end", **LOCAL)
    assert_prices(values, truth)
    assert warnings == []


@given(first=st.integers(0, 40), last=st.integers(70, 140), backwards=st.booleans())
def test_ends_may_go_from_hours_to_quarters_over_any_span(first, last, backwards):
    hours, quarters = days(("2025-09-29", "2025-09-30")), days(("2025-10-01",) * 2, 15)
    truth = pd.concat([hours.assign(minutes=60), quarters.assign(minutes=15)])[first:last]
    rows = [f"{spelt_end(row, row.minutes, 'UTC')},{row.price}" for row in truth.itertuples()]
    path = saved("table.csv", "time,price", *rows[:: -1 if backwards else 1])
    assert_prices(read(path, stamps="end")[0], truth)


@pytest.mark.parametrize(
    "header", ["Interval ending", "Ende Ablesezeitraum", "Zeit bis", "time (end)", "valid_to"]
)
def test_a_header_that_says_end_needs_no_stamps(epf, header):
    truth = days(SUMMER)[3:20]
    path = end_stamped(truth, 60, "offset", header)
    assert proposed(epf.refusal("import", path)) == ["--time-column", header]
    assert_prices(read(path, columns={header: "time"})[0], truth)
    assert read(path, columns={header: "time"}, stamps="start")[0].index[0] == truth["time"].iloc[1]


@pytest.mark.parametrize("header", ["Time (converted to UTC)", "Time (FIN)", "Start"])
def test_other_headers_are_not_taken_to_say_end(header):
    truth = days(SUMMER)
    rows = (f"{row.time.isoformat()};{row.price}" for row in truth.itertuples())
    assert_prices(read(saved("table.csv", f"{header};price", *rows))[0], truth)


def test_whole_market_days_and_whole_utc_days_are_starts():
    truth = days(SUMMER)
    rows = (f"{row.time.tz_convert('Europe/Bucharest'):%F %R},{row.price}" for row in truth.itertuples())
    values, warnings = read(saved("table.csv", "time,price", *rows), "RO", timezone="Europe/Bucharest")
    assert_prices(values, truth)
    assert warnings == []
    # In Berlin's winter, 01:00 to 00:00 is a day in UTC.
    values, (warning,) = read(end_stamped(days(WINTER), 60), **LOCAL)
    assert values.index[0] == pd.Timestamp("2024-02-13T00:00Z") and proposed(warning) == ["--stamps", "end"]


def test_ranges_and_numbered_periods_are_not_moved():
    truth = days(SUMMER)
    ranges = (
        f"{r.wall:%F;%H:%M}-{r.wall + pd.Timedelta(hours=1):%H:%M};{r.price}" for r in truth.itertuples()
    )
    numbered = (f"{row.day:%F};{row.period};{row.price}" for row in truth.itertuples())
    for lines in (["date;time;price", *ranges], ["date;hour ending;price", *numbered]):
        assert_prices(read(saved("table.csv", *lines), stamps="end", **LOCAL)[0], truth)


def test_a_pandas_table_and_a_folder_of_forecasts_take_stamps():
    truth = days(SUMMER, 15)
    frame = truth[["price"]].set_index(truth["time"] + pd.Timedelta(minutes=15))
    with pytest.raises(BadInputError, match='stamps="end"'):
        read_frame(frame, DE)
    assert_prices(read_frame(frame, DE, stamps="end")[0].values, truth)
    (folder := saved("vendor.csv").with_suffix("")).mkdir()
    for number in (0, 1):
        day = frame[96 * number :][:96].rename_axis("Ende").assign(issued=f"2024-06-{19 + number}T07:00Z")
        day.to_csv(folder / f"{number}.csv")
    forecasts = read_vendors([folder], DE, ReadOptions(columns={"Ende": "time"})).quarters
    assert_prices(forecasts.set_index("time"), truth, "forecast")


@pytest.mark.parametrize(
    "labels",
    [["1", "2", "2A", *map(str, range(3, 25))], ["1", "2", "3A", "3B", *map(str, range(4, 25))]],
)
def test_a_lettered_hour_is_counted_in_its_place(labels):
    truth = days(AUTUMN)
    hours = [*range(1, 25), *labels, *range(1, 25)]
    rows = (f"{row.day:%F};{hour};{row.price}" for row, hour in zip(truth.itertuples(), hours, strict=True))
    assert_prices(read(saved("table.csv", "date;hour;price", *rows))[0], truth)


@pytest.mark.parametrize("letters", [("2A", "2B"), ("02", "02a")])
def test_letters_tell_the_repeated_hours_apart_in_any_order(letters):
    truth = days(("2024-10-27",) * 2, 15)
    hours = (
        truth["wall"].dt.strftime("%H").replace("02", letters[0]).mask(truth["wall"].duplicated(), letters[1])
    )
    rows = "27.10.2024 " + hours + truth["wall"].dt.strftime(":%M;") + truth["price"].astype("str")
    assert_prices(read(saved("table.csv", "time;price", *sorted(rows)), **LOCAL)[0], truth)


def hours(spell):
    return [spell.format(f"2024-10-22T{hour}:00Z", hour, hour + 50) for hour in range(10, 22)]


SECOND_TABLES = [
    ["", "Volumes (MWh)", "time,price", *hours("{0},{2}")],
    ["time,volume", *hours("{0},{2}")],
    ["", "when,volume", *hours("{0},{2}")],
    ["", "time,max,min", "2024-10-22,25,15"],
    ["", "when,volume,share", *hours("{0},{2},1")],
]
ODD_TABLES = [
    ["time,product,price", *hours("{0},Day ahead,{1}"), *hours("{0},Intraday,{2}")],
    ["time,meter,price", *hours("{0},4711,{1}"), *hours("{0},4712,{2}")],
    ["time,price,price", *hours("{0},{1},{2}")],
    ["time,price,,time,price", *hours("{0},{1},,{0},{2}")],
    ["time,Price (BGN),Price (EUR)", *hours("{0},{2},{1}")],
    ["time,FR,GER", *hours("{0},{2},{1}")],
    ["Datum;Periode ab;price (EUR/MWh)", *(f"22.10.2024;{hour + 2}:00;{hour}" for hour in range(10, 22))],
    *(["Prices", "time,price", *hours("{0},{1}"), *second] for second in SECOND_TABLES),
]


@pytest.mark.parametrize(
    ("lines", "suffix"),
    [*((lines, "csv") for lines in ODD_TABLES), *((lines, "xlsx") for lines in ODD_TABLES[3::4])],
)
def test_pasting_what_is_proposed_picks_the_first_series(epf, lines, suffix):
    path = saved(f"table.{suffix}", *lines)
    if suffix == "xlsx":
        book = Workbook()
        for line in lines:
            book.active.append(
                [int(c) if c.isdigit() else c or None for c in line.replace(";", ",").split(",")]
            )
        book.save(path)
    with_proposals(epf, "import", path, *BERLIN)
    assert held(epf) == {f"10-22 {hour}:00": hour for hour in range(10, 22)}


def test_a_table_without_a_header_is_read_by_place(epf):
    path = saved("table.csv", "22.10.2024;12:00;1,5;7", "22.10.2024;13:00;2,5;8")
    options = proposed(epf.refusal("import", path))
    assert options[1::2] == ["@1=date", "@2=time", "@4=value", "Europe/Berlin"]
    epf("import", path, *options[:4], "--column", "@3=price", *BERLIN)
    assert held(epf) == {"10-22 10:00": 1.5, "10-22 11:00": 2.5}


def test_the_time_that_is_proposed_is_that_of_the_chosen_values(epf):
    path = saved("table.csv", "Datum;von;price;Datum;von;price", "22.10.2024;12:00;1;23.10.2024;13:00;2")
    with_proposals(epf, "import", path, "--column", "@6=price", *BERLIN)
    assert held(epf) == {"10-23 11:00": 2}


def test_a_typo_after_an_empty_line_is_not_taken_for_another_table(epf):
    path = saved("table.csv", "time,price", *hours("{0},{1}"), "", "2024-10-23T10:00Z,abc")
    assert "--rows" not in epf.refusal("import", path)


def test_rows_keep_their_own_title_and_not_the_other_tables():
    lines = ["In ct/kWh", "time,price", *hours("{0},{1}"), "", "In EUR/kWh", "time,price", *hours("{0},{2}")]
    path = saved("table.csv", *lines)
    assert read(path, rows=(2, 3))[0]["price"].tolist() == [100]
    assert read(path, rows=(17, 19))[0]["price"].tolist() == [60_000, 61_000]


def test_a_row_must_match_one_value_of_each_header(epf):
    rows = ["A,x,1", "B,x,2", "C,x,3", "a,y,4"]
    path = saved(
        "table.csv", "time,kind,side,price", *(f"2024-10-22T1{n}:00Z,{row}" for n, row in enumerate(rows))
    )
    result = epf("import", path, "--where", "Kind=a", "--where", "kind=B", "--where", "@3=x")
    assert list(held(epf).values()) == [1, 2] and "2 rows were left out" in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--where", "kind"], "give a header and a value"),
        (["--where", "knd=A"], "Did you mean kind"),
        (["--where", "kind=Z"], "no row has 'Z' in kind, only 'A'"),
        (["--rows", "9-2"], "like --rows 5-28"),
        (["--rows", "0-2"], "like --rows 5-28"),
        (["--rows", "70-90"], "in the lines given"),
        (["--column", "@9=price"], "columns count from @1"),
        (["--column", "@0=price"], "columns count from @1"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(epf, options, cause):
    assert cause in epf.refusal(
        "import", saved("table.csv", "time,kind,price", *hours("{0},A,{1}")), *options
    )


@pytest.mark.parametrize("title", ["© Stadtwerke", "€ je MWh", "Größe"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_a_file_may_start_with_any_sign(title, encoding):
    path = saved("table.csv", title, "time;größe;price", *hours("{0};1;{1}"), encoding=encoding)
    assert set(read(path)[0]) == {"größe", "price"}


def test_one_table_gives_several_assets_their_series():
    path = saved("traded.csv", "time,asset,traded_mw", *hours("{0},mine-g2,{1}"), *hours("{0},Mine G1,{2}"))
    told = []
    series = read_power_by_asset(path, DE, ReadOptions(warn=told.append), "traded_mw", ["Mine G2", "Store"])
    assert {name: list(power[::4]) for name, power in series.items()} == {"Mine G2": list(range(10, 22))}
    assert "'Mine G1' were left out" in told[0]


def test_stamps_for_a_heat_demand_leave_the_forecast_beside_it_alone(epf):
    truth = days(("2024-06-12",) * 2)
    rows = (f"{spelt_end(row, 60, 'offset')},{row.period}" for row in truth.itertuples())
    heat = saved("heat.csv", "time,heat_mw", *rows)
    with_proposals(epf, "dispatch", chp(heat_demand=str(heat)), *forecast_of(one_day(50)), "-o", "plan.csv")
    assert pd.read_csv("plan.csv")["heat_demand_mw"].tolist() == list(range(1, 25))
