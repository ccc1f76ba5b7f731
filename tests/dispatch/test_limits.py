import tomllib
from pathlib import Path

import numpy as np
import pytest

from tests.dispatch.support import BERLIN, asset, one_day, saved

DAY, START, END = "2025-03-14", "2025-03-14 06:00", "2025-03-14 21:00"


def line(limits_file="limits.csv"):
    return "dispatch", asset(limits_file=limits_file, timezone=BERLIN), *saved(one_day(100, DAY))


def hours_off(table):
    return list(np.flatnonzero(table["output_mw"] == 0))


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"time,{end},max_mw\n{START},{END},0"
            for end in ("until", "stop", "EndTime", "End date", "finish", "to", "bis", "Ende")
        ),
        *(f"start,{length},max_mw\n{START},15,0" for length in ("hours", "Duration (h)", "Dauer [h]")),
        *(f"time,max_mw\n{START}{to},0" for to in (f" - {END}", f" to {END}", " - 21:00", "-21:00")),
        f"time,max_mw\n{START}\u2013{END},0",
        f"time,until,max_mw\n{START},21:00,0",
        f"date,time,until,max_mw\n{DAY},06:00,21:00,0",
        f"date,time,max_mw\n{DAY},06:00-21:00,0",
        f"time,until,hours,max_mw,ticket\n{START},{END},15,0,4711",
        f"time,until,min_mw,max_mw\n{START},{END},-,0",
        f"time (UTC),end,max_mw\n{DAY} 05:00,{DAY} 20:00,0",
        f"time,max_mw\n{START}-12:00,0\n{DAY} 12:00-21:00,0",
        f"time,until,max_mw\n{DAY}T00:00:00-05:00,{DAY}T15:00:00-05:00,0",
        f"time,hours,max_mw\n{DAY} 04:00:00-01:00,15,0",
    ],
)
def test_an_outage_is_read_however_its_end_is_given(epf, text):
    Path("limits.csv").write_text(text + "\n", "utf-8")
    assert hours_off(epf.table(*line())) == list(range(6, 21))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"time,back,max_mw\n{START},{END},0", '--column "back=until'),
        (f"time,duration,max_mw\n{START},15,0", "duration says"),
        (f"time,max_mw,remark\n{START},0,boiler until 21h", "remark says"),
        (f"date,period,max_mw\n{DAY},06-21,0", "period says"),
        (f"date,hours,max_mw\n{DAY},15,0", "no time of day"),
        (f"date,time,max_mw\n{DAY},06 - 21,0", "range needs"),
        (f"date,until,max_mw\n{DAY},21:00,0", "no time of day"),
        (f"time,until,max_mw\n{START},{END},#N/A", "'#N/A'"),
        (f"time,until,min_mw,max_mw\n{START},{END},0,n/a", "'n/a'"),
        (f"time,until,max_mw\n{START},{END},", "neither min_mw nor max_mw"),
        (f"time,until,max_mw\n{START},{END},-", "neither min_mw nor max_mw"),
        (f"time,until,hours,max_mw\n{START},{END},14,0", "different ends"),
        (f"time,hours,max_mw\n{START},0,0", "above 0"),
        (f"time,until,max_mw\n{START} - {END},{END},0", "Keep one"),
        (f"time,max_mw\n{START},0\n{END},100", "not until the next row"),
    ],
)
def test_what_may_be_an_end_or_a_lost_value_is_refused(epf, text, cause):
    Path("limits.csv").write_text(text + "\n", "utf-8")
    assert cause in epf.refusal(*line())


def test_typed_files_give_fifteen_hours_off_or_a_refusal(epf, reference):
    for path in (reference / "downloads/limits").glob("*.csv"):
        if path.stem == "na":
            assert "line 3: max_mw is '#N/A'" in epf.refusal(*line(str(path)))
        else:
            assert hours_off(epf.table(*line(str(path)))) == list(range(6, 21)), path


def test_the_report_lists_the_limits_that_apply(epf):
    rows = [f"{DAY} {hour:02}:00,0" for hour in range(6, 21)]
    Path("limits.csv").write_text("\n".join(["time,max_mw", "2025-02-01 06:00,0", *rows, ""]), "utf-8")
    assert epf.summary(*line())["limits"] == [
        {"time": f"{DAY}T05:00:00+00:00", "until": f"{DAY}T20:00:00+00:00", "min_mw": 0, "max_mw": 0}
    ]
    assert f"{START}  {END}     15" in epf(*line()).stdout


@pytest.mark.parametrize("header", ["asset", "Plant", "Unit name", "name"])
def test_a_sites_list_binds_only_the_asset_that_a_row_names(epf, header):
    rows = [f"Other,{DAY} 01:00,{DAY} 03:00,0", f"UNIT,{START},{DAY} 12:00,0", f",{DAY} 12:00,{END},0"]
    Path("limits.csv").write_text("\n".join([f"{header},time,until,max_mw", *rows, ""]), "utf-8")
    assert hours_off(epf.table(*line())) == list(range(6, 21))


def test_a_list_that_names_only_other_assets_is_refused(epf):
    Path("limits.csv").write_text(f"asset,time,until,max_mw\nUnti,{START},{END},0\n", "utf-8")
    assert "asset names 'Unti', and no row names 'unit'" in epf.refusal(*line())


def outages(header, *cells):
    """An outage at night and one by day, each with its cell in a further column."""
    spans = [f"{DAY} 00:00,{DAY} 03:00", f"{START},{END}"]
    rows = (f"{span},0,{cell}\n" for span, cell in zip(spans, cells, strict=True))
    Path("limits.csv").write_text(f"time,until,max_mw,{header}\n{''.join(rows)}", "utf-8")


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Generation Unit", ("Other", "unit")),
        ("resource", ("Unit 1", "U-nit")),
        ("status", ("Cancelled by the TSO", "Active")),
        ("Info", ("Storniert", "")),
        ("cancelled", ("yes", "no")),
        ("active", ("FALSE", "TRUE")),
    ],
)
def test_a_column_that_says_which_rows_count_is_refused_with_the_line_that_settles_it(epf, header, cells):
    outages(header, *cells)
    proposal = tomllib.loads(epf.refusal(*line()).partition("write there: ")[2])
    assert "1 row was left out" in epf(*line(**proposal)).stderr
    assert hours_off(epf.table(*line(**proposal))) == list(range(6, 21))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("asset", ("U-NIT", "Unit")),
        ("reason", ("the test was cancelled and so it is repeated", "unit's boiler")),
        ("Comment", ("unit", "leak")),
        ("status", ("Planned", "Forced")),
        ("Unit", ("MW", "MW")),
    ],
)
def test_a_remark_or_another_spelling_of_the_name_drops_no_outage(epf, header, cells):
    outages(header, *cells)
    assert hours_off(epf.table(*line())) == [0, 1, 2, *range(6, 21)]


@pytest.mark.parametrize("other", ["Active", "Withdrawn"])
def test_an_asset_whose_outages_are_all_cancelled_runs(epf, other):
    outages("asset,status", f"Other,{other}", "unit,Cancelled")
    assert hours_off(epf.table(*line({"file": "limits.csv", "where": {"status": "Active"}}))) == []


def test_a_mistyped_value_or_key_is_not_an_empty_list(epf):
    outages("status", "Active", "Cancelled")
    assert "no row has 'Activ'" in epf.refusal(*line({"file": "limits.csv", "where": "status=Activ"}))
    assert "Did you mean status" in epf.refusal(*line({"file": "limits.csv", "where": "staus=Active"}))
    assert "limits_file.stamp: unknown key" in epf.refusal(*line({"file": "limits.csv", "stamp": "end"}))


def test_a_series_of_limits_may_be_stamped_at_its_ends(epf):
    rows = (f"{DAY} {hour:02}:00,{0 if 6 < hour <= 21 else 100}\n" for hour in range(1, 25))
    Path("limits.csv").write_text(f"time,max_mw\n{''.join(rows)}", "utf-8")
    assert 'stamps = "end"' in epf.refusal(*line())
    assert hours_off(epf.table(*line({"file": "limits.csv", "stamps": "end"}))) == list(range(6, 21))
