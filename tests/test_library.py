"""The library gives the commands' numbers, without a cache."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import epf_cli
from tests.support import ROOT, SAMPLE, Epf, prices

ISSUED = "2025-09-10T11:30"


@pytest.fixture(scope="module")
def frame():
    return pd.read_parquet(SAMPLE / "market.parquet").query(
        "'2025-07-25T00:00Z' < time < '2025-09-15T00:00Z'"
    )


class Yesterday:
    def predict(self, past, future):
        return np.resize(past["price"].dropna().tail(24), len(future))


def test_a_forecast_with_outlooks_and_a_neighbour_is_the_commands(epf, frame, tmp_path):
    weather = pd.read_parquet(SAMPLE / "weather.parquet")
    outlooks = pd.read_parquet(SAMPLE / "outlooks.parquet").query(
        "'2025-09-01T00:00Z' < issued < '2025-09-15T00:00Z'"
    )
    french = frame.assign(price=frame["price"] + 5, gen_solar=frame["gen_solar"][::-1].to_numpy())
    week = epf_cli.forecast({"DE": [frame, weather], "fr": french}, "DE", ISSUED, outlooks)
    assert list(tmp_path.iterdir()) == []
    for table in (frame, weather, outlooks):
        epf.add(table)
    Epf(epf.cache, "FR").add(french)
    pd.testing.assert_frame_equal(week, epf.table("forecast", "--issued", ISSUED))
    assert "outlook" in week["basis"][0]
    summary = epf.summary("forecast", "--issued", ISSUED)
    assert all(week.attrs[key] == {"DE": {"auto": summary[key]}} for key in ("inputs_used", "inputs_unused"))


def test_a_backtest_and_its_scores_are_the_commands(epf, frame):
    span = ("2025-09-01", "2025-09-05")
    rows = epf_cli.backtest(frame.set_index("time"), "DE", *span, model=["naive", Yesterday], days=3)
    epf.add(frame)
    line = ("evaluate", "--model", "naive", "--from", span[0], "--to", span[1], "--days", 3)
    pd.testing.assert_frame_equal(rows[rows["model"] == "naive"], epf.table(*line))
    assert rows.attrs["inputs_used"]["DE"]["naive"] == ["price"]
    ours = epf_cli.score(rows).set_index("model")
    (theirs,) = epf.summary(*line)["overall"]
    assert ours.loc["naive"].to_dict() == pytest.approx({name: theirs[name] for name in ours})
    mine = rows[rows["model"] == "Yesterday"]
    assert ours["mae"]["Yesterday"] == pytest.approx((mine["forecast"] - mine["actual"]).abs().mean())
    assert len(epf_cli.score(rows, by="lead_day")) == 6


def test_neither_the_future_nor_missing_or_shuffled_rows_show_tomorrows_prices(frame):
    gappy = frame.drop(frame.index[100:124])
    past = gappy[gappy["time"] < "2025-09-10T22:00Z"]
    tables = [
        epf_cli.forecast(one, issued=ISSUED, model=Yesterday)
        for one in (gappy.sample(frac=1, random_state=0), past)
    ]
    pd.testing.assert_frame_equal(*tables)


def test_a_declared_input_is_seen_from_its_time(frame):
    class Copies:
        def predict(self, past, future):
            return future.reindex(columns=["tip"])["tip"].fillna(-1)

    def day_one(known):
        table = epf_cli.forecast(
            frame.assign(tip=frame["price"]), issued=ISSUED, model=Copies, days=1, known={"tip": known}
        )
        return list(table["forecast"])

    assert day_one("D-1 11:30") == list(frame.set_index("time")["price"]["2025-09-10T22:00Z":][:24])
    assert day_one("D-1 11:31") == [-1] * 24


def test_a_typo_in_known_is_refused_unless_some_table_has_the_name(frame):
    frames = {"DE": frame, "PT": frame.assign(nuclear_outage=1.0)}
    with pytest.raises(epf_cli.BadInputError, match="Did you mean nuclear_outage"):
        epf_cli.forecast(frames, issued=ISSUED, model="naive", known={"nuclear_outtage": "D-1 10:00"})
    epf_cli.forecast(frames, issued=ISSUED, model="naive", known={"Nuclear_Outage": "D-1 10:00"})


def test_times_may_mark_the_ends_of_their_intervals():
    table = prices("2024-01-01", "2024-02-10")
    ends = table.assign(time=table["time"] + pd.Timedelta(hours=1))
    week = epf_cli.forecast(ends, issued="latest", model="naive", stamps="end")
    pd.testing.assert_frame_equal(week, epf_cli.forecast(table, issued="latest", model="naive"))


def test_what_gives_exit_code_3_gives_a_warning():
    table = prices("2024-01-01", "2024-02-10")
    table.loc[len(table) - 30, "price"] = 99_999
    with pytest.warns(epf_cli.DataWarning, match="Not credible"):
        epf_cli.forecast(table, issued="latest", model="naive")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"frame": prices("2024-01-01", "2024-02-10").assign(price="dear")}, "price"),
        (
            {"frame": pd.concat([prices("2024-01-01", "2024-02-10", seed=seed) for seed in (0, 1)])},
            "comes again",
        ),
        ({"frame": {"FR": prices("2024-01-01", "2024-02-10")}}, "no table for DE"),
        ({"outlooks": prices("2024-01-01", "2024-02-10")}, "no column issued"),
        ({"market": "Atlantis"}, "Unknown market"),
        ({"issued": "2024-02-01"}, "no time of day"),
        ({"days": 15}, "from 1 to 14"),
        ({"known": {"tip": "tomorrow"}}, "D-1 10:00"),
        ({"known": {"prise": "D-1 10:00"}}, "Unknown input in known 'prise'"),
        ({"market": ["DE", "FR"]}, "must be a dict of tables"),
        ({"stamps": "middle"}, "stamps"),
        ({"without": "tide"}, "Unknown input"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused(change, words):
    arguments = {"frame": prices("2024-01-01", "2024-02-10"), "issued": "latest", "model": "naive"}
    with pytest.raises(epf_cli.BadInputError, match=words):
        epf_cli.forecast(**arguments | change)


def test_importing_the_package_loads_no_numeric_library():
    code = "import sys, epf_cli; sys.exit(bool({'numpy', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
