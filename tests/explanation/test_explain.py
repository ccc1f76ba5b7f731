"""epf explain"""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import time_machine
from typer.testing import CliRunner

from epf_cli import shap_explanation
from epf_cli.cache.folder import Cache
from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.cli.app import app
from epf_cli.errors import BadInputError
from epf_cli.papers.anomaly import PaperModels
from epf_cli.reports.forecast_drivers import change_since_previous
from epf_cli.reports.report import Table
from tests.support import ROOT, SAMPLE, Epf, prices

PLANTED = pd.read_csv(SAMPLE / "events.csv").to_dict("records")


def at(text):
    return pd.Timestamp(text, tz="Europe/Berlin")


def sums(drivers, column="contribution"):
    return drivers.groupby("time")[column].sum(min_count=1)


@pytest.fixture(scope="module")
def found(tmp_path_factory, sample_cache):
    """The command line on the simulated market, and that market's anomalies in a file."""
    folder = tmp_path_factory.mktemp("found")
    epf = Epf(shutil.copytree(sample_cache, folder / "cache"), "SAMPLE")
    epf("detect-anomalies", "-o", folder / "anomalies.parquet")
    return epf, folder / "anomalies.parquet"


@pytest.fixture(scope="module")
def events(found):
    epf, path = found
    return epf.summary("explain", path)["events"]


@pytest.mark.parametrize("planted", PLANTED, ids=lambda planted: f"{planted['cause']} {planted['kind']}")
def test_a_planted_cause_is_the_first_driver(events, planted):
    start = pd.Timestamp(planted["time"])
    (event,) = (each for each in events if pd.Timestamp(each["start"]) <= start < pd.Timestamp(each["end"]))
    assert (event["kind"], event["first_driver"]) == (planted["kind"], planted["cause"])
    assert (
        event["unexplained_share"] > 0.9
        if planted["cause"] == "unexplained"
        else event["unexplained_share"] < 0.4
    )


def test_contributions_add_up_to_the_price_and_without_the_rest_to_what_was_expected(found):
    epf, path = found
    anomalies, drivers = pd.read_parquet(path).set_index("time"), epf.table("explain", path)
    assert sums(drivers).index.equals(anomalies.index)
    assert np.allclose(sums(drivers), anomalies["price"])
    assert np.allclose(sums(drivers.query("driver != 'unexplained'")), anomalies["expected"])
    names = ["baseline", "wind", "solar", "demand", "temperature", "fuel", "recent level", "calendar"]
    assert drivers["driver"].unique().tolist() == [*names, "unexplained"]
    physical = drivers.query("driver in ['wind', 'solar', 'demand']")
    pushes = (physical["value"] - physical["normal"]) * np.where(physical["driver"] == "demand", 1, -1)
    assert (pushes * physical["contribution"] >= -1e-9).all()


def test_an_event_is_told_with_values_rarity_and_similar_days(events):
    (event,) = (each for each in events if each["start"].startswith("2025-02-12"))
    market = pd.read_parquet(SAMPLE / "market.parquet").set_index("time")
    hours = market[event["start"] : event["end"]].iloc[:-1]
    past = market[: at("2025-02-11 23:00").tz_convert("UTC")]
    same_hours = past[past.index.tz_convert("Europe/Berlin").hour.isin(hours.index.hour + 1)]
    wind = event["drivers"][1]
    assert wind["value"] == pytest.approx(hours["wind_onshore_forecast"].mean())
    assert wind["normal"] == pytest.approx(same_hours["wind_onshore_forecast"]["2025-01":].mean(), rel=0.15)
    assert event["context"]["rarity"]["count"] == (past["price"] >= event["price"]).sum()
    assert [day["day"] < "2025-02-10" and day["price"] > 130 for day in event["context"]["similar_days"]] == [
        True
    ] * 3
    for words in ("hardly any wind", "normal Wednesday", "unexplained", "is no cause: gas", "No hour in"):
        assert words in event["text"]


def test_events_can_be_chosen(found, events):
    epf, path = found

    def chosen(*options):
        return [each["event"] for each in epf.summary("explain", path, *options)["events"]]

    severities = [each["severity"] for each in events]
    assert severities == sorted(severities, reverse=True)
    assert chosen("--top", 2) == [each["event"] for each in events[:2]]
    assert chosen("--event", 7) == [7]
    assert chosen("--day", "2025-11-08") == [
        e["event"] for e in events if e["start"].startswith("2025-11-08")
    ]
    assert "no event 999" in epf.refusal("explain", path, "--event", 999)
    assert "no such event" in epf.refusal("explain", path, "--day", "2020-01-01")


@pytest.mark.parametrize("saved", ["a.csv", "a.xlsx", "de.csv"])
def test_any_saved_form_is_explained_alike(found, tmp_path, saved):
    epf, path = found
    style = ["--csv-style", "de"] * (saved == "de.csv")
    epf("detect-anomalies", "--from", "2025-07-15", "--to", "2025-07-15", "-o", tmp_path / saved, *style)
    pd.testing.assert_frame_equal(
        epf.table("explain", tmp_path / saved), epf.table("explain", path, "--day", "2025-07-15")
    )


def test_retyped_names_and_a_row_of_totals_change_nothing(found, tmp_path):
    epf, path = found
    rows = pd.read_parquet(path).query("event == 7")
    retyped = rows.assign(method="Combined", market=["sample", *["SAMPLE"] * (len(rows) - 1)])
    total = pd.DataFrame({"market": ["Total"], "price": rows["price"].sum()})
    pd.concat([retyped, total]).to_csv(tmp_path / "retyped.csv", index=False)
    pd.testing.assert_frame_equal(
        epf.table("explain", tmp_path / "retyped.csv"), epf.table("explain", path, "--event", 7)
    )


@pytest.mark.parametrize("columns", [slice(None), ["market", "method", "time"]])
def test_a_filtered_file_names_its_own_market(found, tmp_path, columns):
    epf, path = found
    table = pd.read_parquet(path)
    table = table[table["price"] > 420]
    table.loc[:, columns].assign(remark="ask Anna").iloc[::-1].to_csv(tmp_path / "dear.csv")
    line = ["explain", str(tmp_path / "dear.csv"), "--cache", str(epf.cache), "--json"]
    summary = json.loads(
        CliRunner().invoke(app, line, env={"EPF_MARKET": "FR"}, catch_exceptions=False).stdout
    )
    assert (summary["market"], summary["changed_hours"]) == ("SAMPLE", 0)
    assert {each["first_driver"] for each in summary["events"]} == {"unexplained", "demand"}
    assert sum(each["hours"] for each in summary["events"]) == len(table)
    assert "is for SAMPLE, not for DE" in Epf(epf.cache).refusal("explain", tmp_path / "dear.csv")


def test_joined_files_keep_their_events_apart(found, tmp_path):
    epf, _ = found
    days = [epf.table("detect-anomalies", "--from", day, "--to", day) for day in ("2025-07-15", "2025-09-17")]
    pd.concat(days).to_parquet(tmp_path / "joined.parquet")
    events = epf.summary("explain", tmp_path / "joined.parquet")["events"]
    assert [(each["event"], each["hours"]) for each in events] == [(1, len(days[0])), (2, len(days[1]))]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="method"), "no column method"),
        (lambda table: table.assign(method="magic"), "'magic' is not combined or paper"),
        (lambda table: table.assign(method="paper"), "needs its column fitted"),
        (lambda table: table.assign(market=["SAMPLE", "DE"]), "market has 2 different values"),
        (lambda table: table.assign(time=table["time"] + pd.Timedelta(days=900)), "no hourly price"),
        (lambda table: table.assign(time=at("2024-09-03 10:00")), "too few prices"),
    ],
)
def test_a_spoilt_file_is_refused(found, tmp_path, spoil, message):
    epf, path = found
    spoil(pd.read_parquet(path).head(2)).to_csv(tmp_path / "spoilt.csv", index=False)
    assert message in epf.refusal("explain", tmp_path / "spoilt.csv")


def test_the_page_has_a_waterfall_for_each_event_and_says_what_the_model_cannot_see(found, events, tmp_path):
    epf, path = found
    epf("explain", path, "--top", 2, "--report", tmp_path / "page.html")
    body = (tmp_path / "page.html").read_text("utf-8").partition("<body>")[2]
    assert body.count('"type":"waterfall"') == body.count("<h2>Event ") == 2
    assert "cannot see plant outages" in body
    # The last chart is the second event's, and shades its hours.
    chart = json.loads(re.findall(r'application/json">(.*?)</script>', body)[-1])
    start, hours = pd.Timestamp(events[1]["start"]).timestamp() / 3600, events[1]["hours"]
    assert [chart["layout"]["shapes"][-1][edge] for edge in ("x0", "x1")] == [start, start + hours]


def test_the_terminal_shows_the_top_of_a_long_list_and_says_how_to_get_the_rest(epf):
    epf.add(prices("2024-01-01", "2024-02-10"))
    rows = epf.table("detect-anomalies", "--from", "2024-02-08", "--all-hours").head(65)
    rows.assign(kind="spike", reason="extreme price", event=range(1, 66)).to_parquet("many.parquet")
    said = epf("explain", "many.parquet").stdout
    assert said.count("\nEvent ") == 5 and len(said.splitlines()) < 100
    assert "and 45 more rows. --report" in said and "and 60 more events. For any" in said
    assert len(epf.summary("explain", "many.parquet")["events"]) == 65


@pytest.mark.parametrize("name", ["calm.parquet", "calm.csv"])
def test_a_calm_span_is_nothing_to_explain_and_its_normal_hours_still_add_up(epf, name):
    epf.add(prices("2024-01-01", "2024-01-31"))
    epf("detect-anomalies", "-o", name)
    assert epf.table("explain", name).empty
    epf("detect-anomalies", "--all-hours", "-o", name)
    assert epf.summary("explain", name, "--top", 3)["events"] == []
    assert np.allclose(
        sums(epf.table("explain", name)), prices("2024-01-01", "2024-01-31")["price"][14 * 24 :]
    )


def test_an_archived_forecast_is_quoted_and_revised_data_is_mentioned(epf):
    table = prices("2024-01-01", "2024-02-10").set_index("time")
    table.loc[at("2024-02-10 18:00"), "price"] = 500
    epf.add(table.iloc[:-24].reset_index())
    with time_machine.travel(at("2024-02-09 11:30").timestamp()):
        said = (
            epf.table("forecast", "--model", "naive")
            .set_index("time")
            .loc[at("2024-02-10 18:00"), "forecast"]
        )
    epf.add(table.reset_index())
    epf("detect-anomalies", "-o", "found.csv")
    assert f"2024-02-09 11:30 CET (naive) had said {said:.0f}" in epf("explain", "found.csv").stdout
    epf.add(table.replace(500, 50).reset_index())
    assert "1 hour has changed" in epf("explain", "found.csv").stdout


def test_the_papers_drivers_are_its_forests_shap_values_without_the_columns_left_out(found, tmp_path):
    import shap

    epf, _ = found
    span = ["--from", "2025-05-10", "--to", "2025-05-20", "--without", "gen_gas"]
    table = epf.table("detect-anomalies", "--method", "paper", *span, "--all-hours").set_index("time")
    paper = PaperModels.of(
        load(Store(Cache(epf.cache), "SAMPLE")).without(["gen_gas"]), *table.index[[0, -1]]
    )
    # Enough hours to be shared out among processes.
    rows = table.tail(24)
    rows.to_csv(tmp_path / "paper.csv")
    drivers = epf.table("explain", tmp_path / "paper.csv")
    wide = drivers.pivot(index="time", columns="driver", values="contribution")
    values = shap.TreeExplainer(paper.forest).shap_values(paper.features.loc[rows.index])
    assert "gen_gas" not in wide
    assert np.allclose(wide[paper.features.columns], values)
    assert np.allclose(wide["unexplained"], rows["price"] - rows["expected"])
    assert np.allclose(sums(drivers), rows["price"])
    explanation = shap_explanation(rows.tail(2).reset_index(), Store(Cache(epf.cache), "SAMPLE"))
    assert explanation.feature_names == [*paper.features, "unexplained"]
    assert np.allclose(explanation.values[:, :-1], values[-2:])
    assert np.allclose(explanation.data[:, :-1], paper.features.tail(2))


def test_real_days_read_as_they_were(epf, reference):
    epf("import", reference / "data/de/market.parquet")
    for day, said, unsaid in (
        ("2024-12-12", ["936 EUR/MWh", "hardly any wind", "ordinary sun"], "hardly any sun"),
        ("2024-11-06", ["820 EUR/MWh", "hardly any wind", "less sun than usual"], "more sun"),
        ("2024-05-12", ["-135 EUR/MWh", "normal Sunday", "far more sun than usual"], "outages"),
    ):
        events = epf.summary("explain", "--day", day)["events"]
        assert all(words in events[0]["text"] for words in said)
        assert not any(unsaid in event["text"] for event in events)
        assert all(each["day"] > "2023-03" for each in events[0]["context"]["similar_days"])


@pytest.fixture(scope="module")
def forecasts(tmp_path_factory):
    """Two mornings' live forecasts, a.parquet and b.parquet; between them the wind outlook collapsed."""
    folder = tmp_path_factory.mktemp("forecasts")
    epf = Epf(folder / "cache")
    market = pd.read_parquet(SAMPLE / "market.parquet")[["time", "price", "load", "gen_wind_onshore"]]
    for name, day, wind in (("a", "2025-01-20", 35_000.0), ("b", "2025-01-21", 2_000.0)):
        now = at(f"{day} 11:30")
        known = market[market["time"].between(at("2024-12-01"), at(f"{day} 23:00"))].copy()
        known.loc[known["time"] > at(f"{day} 08:00"), ["load", "gen_wind_onshore"]] = np.nan
        epf.add(known)
        times = pd.date_range(at(f"{day} 06:00"), periods=200, freq="h")
        epf.add(pd.DataFrame({"issued": times[0], "time": times, "gen_wind_onshore": wind}))
        with time_machine.travel(now.timestamp()):
            epf("forecast", "-o", folder / f"{name}.parquet")
    return epf, folder


def forecast_in(path):
    return pd.read_parquet(path).set_index("time")["forecast"]


def test_a_live_forecast_keeps_its_drivers_whatever_arrives_later(forecasts, tmp_path):
    live, folder = forecasts
    epf = Epf(shutil.copytree(live.cache, tmp_path / "cache"))
    epf.add(prices("2025-01-10", "2025-01-21"), "--replace")
    drivers = epf.table("explain", folder / "b.parquet")
    assert np.allclose(sums(drivers.query("driver != 'unexplained'")), forecast_in(folder / "b.parquet"))
    days = epf.summary("explain", folder / "b.parquet", "--report", tmp_path / "page.html")["days"]
    assert len(days) == 7
    assert days[0]["forecast"] == pytest.approx(forecast_in(folder / "b.parquet").head(24).mean())
    assert days[0]["wind"] > 10


@pytest.mark.parametrize("what", ["anomalies", "day", "forecast", "drivers"])
def test_any_explanation_is_one_for_shap_that_adds_up(found, forecasts, what):
    epf, path = found
    store = Store(Cache(epf.cache), "SAMPLE")
    if what == "anomalies":
        rows = pd.read_parquet(path).query("event == 7")
        explanation, totals = shap_explanation(rows, store), rows.set_index("time")["price"]
    elif what == "day":
        explanation = shap_explanation("2025-02-12", store)
        totals = load(store).hourly["price"]["2025-02-11 23:00":"2025-02-12 22:00"]
    else:
        epf, path = forecasts[0], forecasts[1] / "b.parquet"
        if what == "forecast":
            explanation = shap_explanation(pd.read_parquet(path), Store(Cache(epf.cache)))
        else:
            explanation = shap_explanation(epf.table("explain", path))
        totals = forecast_in(path)
    assert np.allclose(explanation.base_values + explanation.values.sum(axis=1), totals)
    assert pd.to_datetime(explanation.instance_names).tolist() == totals.index.tolist()
    assert explanation[:, "wind"].data.min() > 100


def test_the_manuals_notebook_runs_and_shaps_own_plots_draw_its_explanation(found):
    import shap
    from matplotlib import pyplot, text

    pyplot.switch_backend("agg")
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/anomalies.md").read_text("utf-8"), re.DOTALL)
    code = code.replace('Cache(), "DE"', f'Cache({str(found[0].cache)!r}), "SAMPLE"')
    exec(
        code.replace("2024-12-12", "2025-02-12"),
        names := {},
    )
    pyplot.close("all")
    explanation = names["day"]
    for plot, part in [
        (shap.plots.waterfall, explanation[18]),
        (shap.plots.bar, explanation),
        (shap.plots.beeswarm, explanation),
        (shap.plots.heatmap, explanation),
        (shap.plots.scatter, explanation[:, "wind"]),
    ]:
        plot(part, show=False)
        words = " ".join(label.get_text() for label in pyplot.gcf().findobj(text.Text))
        pyplot.close("all")
        assert "wind" in words and "nan" not in words


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: "yesterday", "neither a table nor a day"),
        (lambda table: table[["time", "price"]], "no column market or method"),
        (lambda table: table.head(0), "no rows"),
        (lambda table: table.assign(market="DE"), "is for DE, and the store for SAMPLE"),
        (lambda table: table.assign(time=table["time"].dt.tz_localize(None)), "times with a zone"),
        (lambda table: table.assign(driver="wind", value=1, contribution=1), "baseline included"),
    ],
)
def test_what_cannot_become_a_shap_explanation_is_refused(found, spoil, message):
    epf, path = found
    with pytest.raises(BadInputError, match=message):
        shap_explanation(spoil(pd.read_parquet(path)), Store(Cache(epf.cache), "SAMPLE"))


def test_a_replayed_forecast_is_made_again_and_a_mismatch_is_named(forecasts, tmp_path):
    epf, _ = forecasts
    table = epf.table("forecast", "--issued", "2025-01-21T11:45").iloc[24:48]
    table.to_csv(tmp_path / "day.csv")
    drivers = epf.table("explain", tmp_path / "day.csv")
    assert np.allclose(sums(drivers.query("driver != 'unexplained'")), table["forecast"])
    table.assign(forecast=table["forecast"] + 9).to_csv(tmp_path / "day.csv")
    assert "differs by up to 9.0" in epf("explain", tmp_path / "day.csv", exit_code=3).stderr


def test_a_miss_is_split_between_the_outlook_and_the_model(forecasts, tmp_path):
    live, folder = forecasts
    epf = Epf(shutil.copytree(live.cache, tmp_path / "cache"))
    assert "miss" not in epf.table("explain", folder / "b.parquet")
    market = pd.read_parquet(SAMPLE / "market.parquet")[["time", "price", "load", "gen_wind_onshore"]]
    came = market[market["time"].between(at("2025-01-21"), at("2025-01-24 23:00"))]
    epf.add(came)
    came = came.set_index("time")[at("2025-01-22") :]
    drivers = epf.table("explain", folder / "b.parquet").dropna(subset="miss")
    assert np.allclose(sums(drivers, "miss"), (came["price"] - forecast_in(folder / "b.parquet")).dropna())
    # The outlook had promised a calm, which did not come.
    wind = drivers[drivers["driver"] == "wind"].set_index("time")
    assert wind["actual"].mean() == pytest.approx(came["gen_wind_onshore"].mean(), rel=0.05)
    assert ((wind["actual"] - wind["value"]) * wind["miss"] <= 0).all()
    outcome = pd.DataFrame(
        epf.summary("explain", folder / "b.parquet", "--report", tmp_path / "a.html")["outcome"]
    )
    assert len(outcome) == 3
    assert outcome["outlook"].mean() < -abs(outcome["model"].mean())


def test_the_changes_add_up_and_name_the_wind(forecasts, tmp_path):
    epf, folder = forecasts
    arguments = ["explain", folder / "b.parquet", "--against", folder / "a.parquet"]
    drivers, new = epf.table(*arguments), forecast_in(folder / "b.parquet")
    assert np.allclose(sums(drivers), new)
    assert np.allclose(
        sums(drivers, "change"), (new - forecast_in(folder / "a.parquet"))[new.index], equal_nan=True
    )
    changes = drivers.groupby("driver")["change"].mean()
    assert (changes.idxmax(), changes["baseline"]) == ("wind", 0)
    assert "GW instead of" in epf(*arguments, "--report", tmp_path / "page.html").stdout

    store = Store(Cache(epf.cache))
    table = change_since_previous(store, pd.read_parquet(folder / "b.parquet"))[0]
    assert isinstance(table, Table)
    assert table.rows["Change"].mean() == pytest.approx(changes.sum())
    assert table.rows["Why"].str.match(r"wind \+\d+ \(.* GW instead of").any()
    assert change_since_previous(store, pd.read_parquet(folder / "a.parquet")) == []


def test_forecasts_of_different_resolutions_can_be_compared(forecasts, tmp_path):
    epf, folder = forecasts
    hourly = forecast_in(folder / "a.parquet")
    epf("forecast", "--issued", "2025-01-21T11:45", "--resolution", 15, "-o", tmp_path / "fine.parquet")
    fine = forecast_in(tmp_path / "fine.parquet")
    drivers = epf.table("explain", tmp_path / "fine.parquet", "--against", folder / "a.parquet")
    assert np.allclose(
        sums(drivers, "change"), fine - hourly.reindex(fine.index.floor("h")).to_numpy(), equal_nan=True
    )
    drivers = epf.table("explain", folder / "a.parquet", "--against", tmp_path / "fine.parquet")
    assert np.allclose(
        sums(drivers, "change"), (hourly - fine.resample("h").mean())[hourly.index], equal_nan=True
    )


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda table: table.assign(model="naive"), [], "Only a forecast by auto"),
        (lambda table: table.assign(issued=table["time"]), [], "issued has 168 different values"),
        (lambda table: table, ["--top", 1], "choose among anomalies"),
        (lambda table: table.tail(24), ["--against", "a.parquet"], "no hour in common"),
    ],
)
def test_a_forecast_that_cannot_be_explained_is_refused(forecasts, monkeypatch, spoil, options, message):
    epf, folder = forecasts
    monkeypatch.chdir(folder)
    spoil(pd.read_parquet("b.parquet")).to_parquet("spoilt.parquet")
    assert message in epf.refusal("explain", "spoilt.parquet", *options)
