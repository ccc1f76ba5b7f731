import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, root_mean_squared_error

from epf_cli.cache.folder import Cache
from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.errors import TooLittleHistoryError
from epf_cli.evaluation.assessment import assess
from epf_cli.models.naive import Naive
from epf_cli.models.table import MODELS
from epf_cli.reports.evaluation import evaluation_report
from tests.support import QUANTILES, prices

BERLIN = "Europe/Berlin"
NAIVE = ("evaluate", "--model", "naive")
# Holds Easter and the day of 23 hours.
SPRING = ("--from", "2024-03-25", "--to", "2024-04-03")


class Dearer(Naive):
    """Three too dear, and unable to forecast Wednesdays."""

    def __init__(self, known, *arguments):
        super().__init__(known, *arguments)
        if known.first_day.weekday() == 2:
            raise TooLittleHistoryError("It is Wednesday.")

    def predict(self, fit, view, days):
        return super().predict(fit, view, days) + 3


@pytest.fixture(autouse=True)
def _dearer_model_and_short_calibration(monkeypatch):
    monkeypatch.setitem(MODELS, "dearer", f"{__name__}:Dearer")
    monkeypatch.setattr(Naive, "calibration_days", 21)


@pytest.fixture
def spring(epf):
    epf.add(prices("2024-02-01", "2024-04-20"))
    return epf


def scored(epf, *arguments, exit_code=0):
    summary = epf.summary(*arguments, "-o", "backtest.parquet", exit_code=exit_code)
    table = pd.read_parquet("backtest.parquet")
    return table.assign(local=table["time"].dt.tz_convert(BERLIN)), summary


def mae(rows):
    return pytest.approx(mean_absolute_error(rows["actual"], rows["forecast"]))


def test_scores_agree_with_scikit_learn(spring):
    table, summary = scored(spring, *NAIVE, *SPRING)
    groups = [table, *(rows for _, rows in table.groupby("lead_day"))]
    groups += [rows for _, rows in table.groupby(table["local"].dt.hour)]
    found = summary["overall"] + summary["by_lead_day"] + summary["by_hour"]
    assert len(found) == 1 + 7 + 24
    for score, rows in zip(found, groups, strict=True):
        actual = rows["actual"]
        pinball = [mean_pinball_loss(actual, rows[q], alpha=int(q[1:]) / 100) for q in QUANTILES]
        assert score["mae"] == mae(rows)
        assert score["rmse"] == pytest.approx(root_mean_squared_error(actual, rows["forecast"]))
        assert score["bias"] == pytest.approx(rows["forecast"].mean() - actual.mean())
        assert score["mean_rmse"] == pytest.approx(root_mean_squared_error(actual, rows["mean"]))
        assert score["mean_bias"] == pytest.approx(rows["mean"].mean() - actual.mean())
        assert score["pinball"] == pytest.approx(np.mean(pinball))
        assert score["coverage_80"] == pytest.approx(
            ((rows["q10"] <= actual) & (actual <= rows["q90"])).mean()
        )
        assert score["count"] == len(rows)


def test_actual_is_the_price_that_was_imported(spring):
    table = spring.table(*NAIVE, *SPRING).merge(prices("2024-02-01", "2024-04-20"), how="left")
    assert (table["actual"] == table["price"]).all()


def test_naive_has_rmae_one_also_beyond_a_week_with_a_clock_change(epf):
    epf.add(prices("2024-09-01", "2024-11-15"))
    summary = epf.summary(*NAIVE, "--from", "2024-10-19", "--to", "2024-10-28", "--days", 14)
    assert [score["rmae"] for score in summary["by_lead_day"]] == pytest.approx([1] * 14)


def test_blocks_holidays_and_spikes(spring):
    table, summary = scored(spring, *NAIVE, *SPRING)
    table["day"] = table["local"].dt.strftime("%m-%d")
    hours = table.drop_duplicates("time")["actual"]
    peak = table[table["local"].dt.hour.between(8, 19)]
    assert {score["block"]: score["mae"] for score in summary["by_block"]} == {
        name: mae(
            rows.groupby(["issued", "day"])[["actual", "mean"]].mean().rename(columns={"mean": "forecast"})
        )
        for name, rows in {"base": table, "peak": peak}.items()
    }
    assert [score["count"] for score in summary["by_block"]] == [70, 70]
    assert {score["situation"]: score["mae"] for score in summary["by_situation"]} == {
        "holidays": mae(table[table["day"].isin(["03-29", "04-01"])]),
        "spikes": mae(table[table["actual"] >= np.percentile(hours, 95)]),
        "troughs": mae(table[table["actual"] <= np.percentile(hours, 5)]),
    }


def test_an_hour_without_a_price_is_counted_and_spoils_its_block(epf):
    held = prices("2024-02-01", "2024-04-20")
    epf.add(held[held["time"] != "2024-03-12T02:00Z"])
    summary = epf.summary(*NAIVE, "--from", "2024-03-11", "--to", "2024-03-11", "--days", 3)
    assert (summary["unscored_rows"], summary["overall"][0]["count"]) == (1, 71)
    assert [score["count"] for score in summary["by_block"]] == [2, 3]


def test_scenarios_give_the_papers_naive_row(epf, reference):
    epf("import", reference / "data/de/market.parquet")
    [overall] = epf.summary(*NAIVE, "--scenario", "1,2,3")["overall"]
    assert (round(overall["rmse"], 2), round(overall["mae"], 2)) == (102.07, 79.90)


def test_scenarios_start_at_midnight_utc_and_are_scored_one_by_one(epf):
    epf.add(prices("2022-08-01", "2022-11-05"))
    table, summary = scored(epf, *NAIVE, "--scenario", "1,3")
    weeks = table.groupby("scenario")
    assert list(weeks["time"].min()) == list(pd.to_datetime(["2022-09-09", "2022-10-24"], utc=True))
    assert (table.groupby(["scenario", "lead_day"]).size() == 24).all()
    each = [root_mean_squared_error(rows["actual"], rows["forecast"]) for _, rows in weeks]
    assert [score["rmse"] for score in summary["by_scenario"]] == pytest.approx(each)
    assert summary["overall"][0]["rmse"] == pytest.approx(np.mean(each))


def test_every_counts_from_the_first_day_and_changes_no_number(spring):
    thin, daily = spring.table(*NAIVE, *SPRING, "--every", 4), spring.table(*NAIVE, *SPRING)
    assert list(thin["issued"].dt.tz_convert(BERLIN).dt.strftime("%m-%d %H:%M").unique()) == [
        "03-24 11:30",
        "03-28 11:30",
        "04-01 11:30",
    ]
    pd.testing.assert_frame_equal(thin, daily[daily["issued"].isin(thin["issued"])].reset_index(drop=True))


@pytest.mark.parametrize(
    ("typed", "issued"), [("08:00", "2024-03-11T07:00Z"), ("14:00", "2024-03-10T13:00Z")]
)
def test_issue_time_keeps_the_first_day_unknown(spring, typed, issued):
    table = spring.table(*NAIVE, "--from", "2024-03-12", "--to", "2024-03-12", "--issue-time", typed)
    assert (table["issued"] == issued).all()
    assert table["time"].min() == pd.Timestamp("2024-03-12", tz=BERLIN)


def test_the_default_is_the_last_four_weeks_that_can_be_scored(spring):
    assert "28 forecasts, with first days from 2024-03-18 to 2024-04-14" in spring(*NAIVE).stdout


@pytest.mark.parametrize("inputs", ["as-issued", "tso-forecasts", "observed-weather"])
def test_wider_inputs_are_labelled_as_hindsight(spring, inputs):
    line, hindsight = (*NAIVE, "--from", "2024-04-14", "--inputs", inputs), inputs != "as-issued"
    assert ("Hindsight" in spring(*line, "--report", "page.html").stdout) == hindsight
    assert ("Hindsight" in (spring.cache.parent / "page.html").read_text("utf-8")) == hindsight
    assert spring.summary(*line)["hindsight"] == hindsight
    assert ("Hindsight" in spring(*line, "-o", "-").stderr) == hindsight


def test_a_backtest_is_hourly_across_the_switch_and_by_the_quarter_after_it(epf):
    quarters = prices("2025-10-01", "2025-10-12", minutes=15)
    epf.add(pd.concat([prices("2025-08-20", "2025-09-30"), quarters]))
    paid = quarters.set_index("time")["price"]
    across = epf.table(*NAIVE, "--from", "2025-09-29", "--to", "2025-10-02").query(
        "time >= '2025-10-01T00:00Z'"
    )
    assert across["actual"].to_numpy() == pytest.approx(paid.resample("h").mean()[across["time"]].to_numpy())
    after = epf.table(*NAIVE, "--from", "2025-10-02", "--to", "2025-10-02")
    assert len(after) == 7 * 96
    assert list(after["actual"]) == list(paid[after["time"]])


def test_forecasts_after_a_day_without_prices_are_skipped_and_counted(epf):
    held = prices("2024-02-01", "2024-04-20")
    epf.add(held[held["time"].dt.tz_convert(BERLIN).dt.strftime("%m-%d") != "03-27"])
    summary = epf.summary(*NAIVE, *SPRING, exit_code=3)
    assert [skip["first_day"] for skip in summary["skipped"]] == ["2024-03-28"]
    assert summary["forecasts"] == 9
    assert "Skipped 1 forecast of naive" in summary["stale"][0]


def test_what_one_model_skips_is_left_out_for_all(spring):
    table, summary = scored(spring, "evaluate", "--model", "naive,dearer", *SPRING, exit_code=3)
    both = table[table["issued"].dt.day_name() != "Tuesday"]
    assert [score["mae"] for score in summary["overall"]] == [
        mae(rows) for _, rows in both.groupby("model", sort=False)
    ]
    assert (len(summary["skipped"]), summary["unshared_rows"]) == (2, len(table) - len(both))


def test_an_interrupted_backtest_resumes_where_it_stopped(spring, monkeypatch):
    predict, computed, stop_after = Naive.predict, [], [25]

    def interrupted(self, fit, view, days):
        if len(computed) in stop_after:
            raise KeyboardInterrupt
        computed.append(view.first_day)
        return predict(self, fit, view, days)

    monkeypatch.setattr(Naive, "predict", interrupted)
    spring(*NAIVE, *SPRING, exit_code=130)
    stop_after.clear()
    resumed = spring.table(*NAIVE, *SPRING)
    assert len(set(computed)) == len(computed) > 25
    spring.cache = spring.cache.with_name("fresh")
    spring.add(prices("2024-02-01", "2024-04-20"))
    pd.testing.assert_frame_equal(resumed, spring.table(*NAIVE, *SPRING))


def test_the_terminal_is_short_and_the_page_has_the_detail(spring):
    line = ("evaluate", "--model", "naive,dearer", *SPRING, "--report", "page.html")
    shown = spring(*line, exit_code=3).stdout
    page = (spring.cache.parent / "page.html").read_text("utf-8")
    assert len(shown.splitlines()) < 24
    assert "too few days" in shown
    for title in ("By hour of the day", "base and peak", "On holidays", "The tests by lead day"):
        assert title in page
        assert title not in shown


def test_any_forecast_table_can_be_scored_and_the_last_issue_counts(spring):
    data, day = load(Store(Cache(spring.cache), "DE")), prices("2024-02-01", "2024-04-20")[-24:]
    table = pd.concat(
        day.assign(model="mine", issued=pd.Timestamp(issued), lead_day=1, forecast=day["price"] + error)
        for issued, error in (("2024-04-19T09:00Z", 2), ("2024-04-19T06:00Z", 9))
    )
    summary = evaluation_report(assess(table, data, 60), data.market).summary
    assert summary["overall"]["mae"].item() == pytest.approx(2)
    assert (summary["forecasts"], summary["unshared_rows"]) == (1, 24)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model niave", "Did you mean naive?"),
        ("--model ,", "Unknown model"),
        ("--from 25.03.2024", "--from 2024-10-22"),
        ("--from 2024-04-03 --to 2024-03-25", "lies after"),
        ("--from 2025-01-01 --to 2025-01-05", "run from 2024-02-01 to 2024-04-20"),
        ("--from 2024-02-02 --to 2024-02-03", "Too little history"),
        ("--issue-time noon", "--issue-time 08:00"),
        ("--scenario 4", "Choose from: 1, 2, 3"),
        ("--scenario 1", "cannot be scored"),
        ("--scenario 1 --from 2024-03-25", "Leave out --from"),
        ("--every 0", "--every"),
        ("--resolution 30", "60 or 15"),
        ("-o scores.txt", ".parquet"),
    ],
)
def test_bad_input_is_refused(spring, arguments, message):
    spring("prepare")
    assert message in spring.refusal(*NAIVE, *arguments.split())


def test_an_empty_cache_is_refused(epf):
    assert "epf import" in epf.refusal(*NAIVE)


def test_archived_forecasts_without_a_mean_are_scored_beside_those_with_one(epf):
    epf.add(prices("2024-09-01", "2024-10-20"))
    for day in (10, 11):
        table = epf.table("forecast", "--model", "naive", "--issued", f"2024-10-{day}T11:30", "--days", 1)
        path = epf.cache / f"markets/DE/forecasts/naive/202410{day}T0930Z.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        (table.drop(columns="mean") if day == 10 else table.assign(mean=table["forecast"] + 8)).to_parquet(
            path
        )
    [score] = epf.summary("evaluate", "--live", "--model", "naive")["overall"]
    assert (score["count"], score["mean_bias"]) == (48, pytest.approx(score["bias"] + 4))
