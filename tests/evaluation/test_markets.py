"""Several markets in one backtest: the command, the library, and the pooled test."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.regression.linear_model import OLS

import epf_cli
from tests.support import Epf, prices

FRAMES = {name: prices("2024-08-20", "2024-10-31", seed=seed) for seed, name in enumerate(["DE", "FR", "ES"])}
SPAN = ("2024-10-18", "2024-10-29")
MODELS = f"naive,{__name__}:Profile"


class Profile:
    calibration_days = 14

    def predict(self, past, future):
        return np.resize(past["price"].to_numpy()[-7 * 24 :].reshape(7, 24).mean(axis=0), len(future))


def made_up(random, markets, days=40, correlation=0.9):
    """Two equally good models, each of which has its bad days in all the markets at once."""
    times = pd.date_range("2024-01-01", periods=days, tz="UTC")
    rows = pd.MultiIndex.from_product([["a", "b"], markets, times], names=["model", "market", "time"])
    shared, own = random.normal(size=(2, 1, days)), random.normal(size=(2, len(markets), days))
    errors = correlation**0.5 * shared + (1 - correlation) ** 0.5 * own
    rows = rows.to_frame(index=False).assign(lead_day=1, actual=50.0, forecast=50 + errors.ravel())
    return rows.assign(issued=rows["time"] - pd.Timedelta(hours=14))


def test_one_command_scores_each_market_and_all_pooled_as_the_library_does(epf):
    for name, frame in FRAMES.items():
        Epf(epf.cache, name).add(frame)
    line = ("evaluate", "--model", MODELS, "--from", SPAN[0], "--to", SPAN[1], "--days", 2, "--jobs", 1)
    summary = Epf(epf.cache, "DE,FR,ES").summary(*line, "-o", "rows.csv", "--report", "page.html")
    rows = epf_cli.backtest(FRAMES, ["DE", "fr", "ES"], *SPAN, MODELS, days=2)
    overall, tests = pd.DataFrame(summary["overall"]), pd.DataFrame(summary["tests"])
    for table in (rows, pd.read_csv("rows.csv")):
        ours = epf_cli.score(table, against="naive")
        pd.testing.assert_frame_equal(ours.drop(columns="p_value"), overall, check_dtype=False)
        assert list(ours["p_value"][1::2]) == pytest.approx(list(tests["dm_p_value"]))
        assert ours["p_value"][::2].isna().all()
    by_lead = epf_cli.score(rows, "lead_day", "naive").dropna()
    assert list(by_lead["p_value"]) == pytest.approx([t["dm_p_value"] for t in summary["tests_by_lead_day"]])

    errors = rows.assign(error=(rows["forecast"] - rows["actual"]).abs())
    each = errors.groupby(["market", "model"], sort=False)["error"].mean()
    assert list(overall["market"][::2]) == ["DE", "FR", "ES", "pooled"]
    assert list(overall["mae"]) == pytest.approx(
        [*each, *errors.groupby("model", sort=False)["error"].mean()]
    )
    assert list(epf_cli.score(rows, by="market").set_index(["market", "model"])["mae"][each.index]) == list(
        overall["mae"][:6]
    )
    gaps = errors.groupby(["issued", "model"])["error"].mean().unstack().diff(axis=1).iloc[:, 1]
    fit = OLS(gaps, np.ones(len(gaps))).fit(cov_type="HAC", cov_kwds={"maxlags": tests["lags"].iloc[-1]})
    assert abs(tests["dm_statistic"].iloc[-1]) == pytest.approx(abs(fit.tvalues.iloc[0]))
    page = Path("page.html").read_text("utf-8")
    assert f"Over all 3 markets, naive won: its MAE is {overall['mae'][6]:.2f} EUR/MWh" in page


def test_several_markets_forecasts_and_paths_are_the_commands(epf):
    for name in ("DE", "FR"):
        Epf(epf.cache, name).add(FRAMES[name])
    line = (
        "forecast",
        "--model",
        "naive",
        "--issued",
        "latest",
        "--paths",
        20,
        "--paths-output",
        "p.parquet",
    )
    theirs = Epf(epf.cache, "DE,FR").table(*line)
    pd.testing.assert_frame_equal(epf_cli.forecast(FRAMES, "DE,FR", "latest", model="naive"), theirs)
    paths = epf_cli.paths(FRAMES, ["DE", "FR"], "latest", model="naive", count=20)
    pd.testing.assert_frame_equal(paths, pd.read_parquet("p.parquet"))


def test_copies_of_one_market_are_no_more_evidence_than_that_market():
    rows = made_up(np.random.default_rng(0), ["DE", "FR", "NL", "AT", "PL", "RO"], correlation=1)
    p_values = epf_cli.score(rows, against="a")["p_value"].dropna()
    assert list(p_values) == pytest.approx([p_values.iloc[0]] * 7)


def test_markets_in_different_currencies_are_not_pooled():
    with pytest.warns(epf_cli.DataWarning, match="differ in their currency"):
        table = epf_cli.score(made_up(np.random.default_rng(0), ["DE", "GB"]))
    assert list(table["market"]) == ["DE", "DE", "GB", "GB"]
    markets = ["DE", epf_cli.Market("OWN", "Europe/Berlin", currency="USD")]
    rows = epf_cli.backtest({"DE": FRAMES["DE"], "OWN": FRAMES["FR"]}, markets, SPAN[0], SPAN[0], "naive")
    with pytest.warns(epf_cli.DataWarning, match="differ in their currency"):
        assert list(epf_cli.score(rows)["market"]) == ["DE", "OWN"]


def test_two_runs_of_a_model_are_refused_until_they_are_told_apart():
    first, second = (made_up(np.random.default_rng(seed), ["DE"]).assign(run=seed) for seed in (0, 1))
    both = pd.concat([first, second])
    with pytest.raises(epf_cli.BadInputError, match="Tell the runs apart"):
        epf_cli.score(both)
    told_apart = epf_cli.score(both, by="run", against="a").query("run == 1").drop(columns="run")
    pd.testing.assert_frame_equal(told_apart.reset_index(drop=True), epf_cli.score(second, against="a"))


def test_rows_that_are_left_out_are_counted():
    rows = made_up(np.random.default_rng(0), ["DE", "FR"]).drop(range(5))
    rows.loc[rows["time"] == rows["time"].max(), "actual"] = np.nan
    with pytest.warns(epf_cli.DataWarning) as caught:
        table = epf_cli.score(rows.assign(label=[None, "x"] * 77 + [None]), by="label")
    assert [str(warning.message)[:8] for warning in caught] == ["4 of 155", "5 of 155"]
    assert table.query("market == 'pooled'")["count"].sum() == 155 - 9


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows.drop(columns="market"), "several forecasts"),
        (lambda rows: rows.assign(actual=rows.index), "differ in actual"),
        (lambda rows: rows.assign(market=rows["market"].where(rows.index > 0)), "market is empty"),
        (lambda rows: rows.assign(forecast="dear"), "must hold numbers"),
        (lambda rows: rows.replace("a", "c"), "Unknown model"),
    ],
)
def test_rows_that_cannot_be_scored_together_are_refused(change, words):
    with pytest.raises(epf_cli.BadInputError, match=words):
        epf_cli.score(change(made_up(np.random.default_rng(0), ["DE", "FR"])), against="a")
