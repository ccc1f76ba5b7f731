"""The scores of a forecast table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from epf_cli.data.credibility.wording import doubt_sentences
from epf_cli.data.dataset import MarketData
from epf_cli.data.inputs import Input, names_unused, names_used
from epf_cli.evaluation.assessment import EXTREME_SHARE, POOLED, Assessment, pooled
from epf_cli.evaluation.backtest import Backtest
from epf_cli.evaluation.exaa import EXAA
from epf_cli.evaluation.live import NAIVE
from epf_cli.evaluation.vendors import Comparison, Vendors
from epf_cli.market import clock
from epf_cli.market.choices import Inputs
from epf_cli.market.zones import Market
from epf_cli.reports.model_inputs import input_line, left_out_lines
from epf_cli.reports.report import Block, Chart, Report, Section, Sections, Table, Text, counted

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

HINDSIGHT = {
    Inputs.TSO_FORECASTS: "Hindsight: the models saw day-ahead forecasts that come after the auction.",
    Inputs.OBSERVED_WEATHER: "Hindsight: the models saw the weather that was later observed.",
}
_HEADINGS = {
    "lead_day": "lead day",
    "mae": "MAE",
    "rmse": "RMSE",
    "rmae": "rMAE",
    "coverage_50": "in 50%",
    "coverage_80": "in 80%",
    "coverage_90": "in 90%",
    "mae_gap": "MAE gap",
    "dm_p_value": "DM p",
    "gw_p_value": "GW p",
    "winner": "better",
    "mean_rmse": "RMSE of mean",
    "mean_bias": "bias of mean",
}
_FORMATS = {
    "rMAE": ".3f",
    **dict.fromkeys(("bias", "bias of mean", "MAE gap"), "+z.2f"),
    **dict.fromkeys(("in 50%", "in 80%", "in 90%"), ".1%"),
}
_DETAILS = {
    "by_block": "The day's base and peak price",
    "by_situation": f"On holidays, and on the highest and the lowest {EXTREME_SHARE:.0%} of prices",
    "by_lead_day": "By lead day",
    "by_hour": "By hour of the day",
}
_TESTS_TITLE = "More than luck? (Diebold-Mariano and Giacomini-White)"
_OF_MEAN = ["mean_rmse", "mean_bias"]
_SAME_MORNING_HOURS = 6


@dataclass(frozen=True)
class ScoredMarket:
    market: Market
    table: pd.DataFrame
    assessment: Assessment
    report: Report


def score_table(title: str, table: pd.DataFrame, page_only: bool = False) -> Table:
    # The terminal is too narrow for the scores of the mean, and base and peak are means anyway.
    shows_mean = page_only and "block" not in table
    rows = table.drop(columns=["count"] if shows_mean else ["count", *_OF_MEAN])
    rows = rows.dropna(how="all", axis="columns")
    return Table(title, rows.rename(columns=_HEADINGS), _FORMATS, page_only)


def evaluation_report(
    result: Assessment,
    market: Market,
    inputs: Inputs = Inputs.AS_ISSUED,
    skipped: pd.DataFrame | None = None,
    warnings: Sequence[str] = (),
) -> Report:
    """`skipped` is a backtest's. `warnings` go on the page and into the summary; the caller prints them."""
    skipped = pd.DataFrame(columns=["model"]) if skipped is None else skipped
    days, tables = result.loss["first_day"], result.scores
    tests = _test_tables(result)
    blocks: list[Block] = [
        *_verdict(result, market.price_unit),
        *_notes(result, inputs),
        *([Table("", pd.DataFrame({"Warnings": warnings}), page_only=True)] if warnings else []),
        score_table("Mean of the scenarios" if "by_scenario" in tables else "Overall", tables["overall"]),
        _scores_of_mean(tables["overall"]),
        *([score_table("By scenario", tables["by_scenario"])] if "by_scenario" in tables else []),
        *([_mae_by_lead(tables["by_lead_day"])] if result.loss["lead_day"].nunique() > 1 else []),
        *tests[:1],
        Chart("The nearest lead day against the real price", partial(_nearest_day_chart, result, market)),
        *_details(result, market.price_unit),
        *tests[1:],
    ]
    summary = {
        "market": market.name,
        "inputs": inputs,
        "hindsight": inputs in HINDSIGHT,
        "resolution": result.minutes,
        "forecasts": days.nunique(),
        "skipped": skipped,
        "unscored_rows": result.unscored_rows,
        "unshared_rows": result.unshared_rows,
        **tables,
        "tests": result.tests,
        "tests_by_lead_day": result.tests_by_lead_day,
        "warnings": list(warnings),
    }
    return Report(f"Scores for {market.name}, {market.price_unit}", blocks, summary, skipped_lines(skipped))


def markets_report(scored: Sequence[ScoredMarket]) -> Report:
    """Several markets' scores and tests in one table each, and pooled if they share a currency."""
    if len(scored) == 1:
        return scored[0].report
    results = {one.market.name: one.assessment for one in scored}
    names, units = ", ".join(results), " and ".join(dict.fromkeys(one.market.price_unit for one in scored))
    summaries = [one.report.summary for one in scored]
    inputs, together = summaries[0]["inputs"], pooled(list(results.values()))
    details: list[Block] = []
    if len({one.market.currency for one in scored}) == 1:
        results[POOLED] = together
        opening = _verdict(together, units, f"Over all {len(scored)} markets, ")
        details.append(
            Sections([Section("All markets pooled", _details(together, units))], "", page_only=True)
        )
    else:
        opening = [Text("These markets differ in their currency, so their scores are not pooled.")]
    overall = _by_market({name: one.scores["overall"] for name, one in results.items()})
    tests = _by_market({name: one.tests for name, one in results.items()})
    if tuned := [summary["market"] for summary in summaries if summary.get("tuned")]:
        opening.append(Text(f"epf.toml has tuned settings for {', '.join(tuned)}."))
    each = [Section(one.report.title, one.report.blocks) for one in scored]
    blocks: list[Block] = [
        *opening,
        *_notes(together, inputs),
        *left_out_lines(summaries[0].get("without", ())),
        score_table("By market", _pooled_first(overall)),
        *([_test_table(_TESTS_TITLE, _pooled_first(tests))] if len(tests) else []),
        *details,
        Sections(each, "market", page_only=True),
    ]
    summary = {
        "overall": overall,
        "by_lead_day": _by_market({name: one.scores["by_lead_day"] for name, one in results.items()}),
        "tests": tests,
        "tests_by_lead_day": _by_market({name: one.tests_by_lead_day for name, one in results.items()}),
        "hindsight": inputs in HINDSIGHT,
        "markets": summaries,
    }
    stale = tuple(f"{one.market.name}: {line}" for one in scored for line in one.report.stale)
    return Report(f"Scores for {names}, {units}", blocks, summary, stale)


def _notes(result: Assessment, inputs: Inputs) -> list[Text]:
    """What was scored, and what was not."""
    days = result.loss["first_day"]
    first, last = days.min().date(), days.max().date()
    notes = [f"{counted(days.nunique(), 'forecast')}, with first days from {first} to {last}."]
    if inputs in HINDSIGHT:
        notes.append(HINDSIGHT[inputs])
    if result.unscored_rows:
        notes.append(f"{result.unscored_rows:,} rows have no price to be scored against.")
    if result.unshared_rows:
        notes.append(f"{result.unshared_rows:,} rows are left out, so that all models have the same.")
    return list(map(Text, notes))


def _verdict(result: Assessment, unit: str, opening: str = "") -> list[Text]:
    """Which model won, if there are several, and whether that is more than luck."""
    if result.tests.empty:
        return []
    test, mae = result.tests.iloc[0], result.scores["overall"].set_index("model")["mae"]
    best, second = test["model"], test["rival"]
    if f"{mae[best]:.2f}" == f"{mae[second]:.2f}":
        return [Text(f"{opening}{best} and {second} tie, with an MAE of {mae[best]:.2f} {unit}.")]
    if test["winner"] == best:
        luck = "The lead is more than luck."
    elif test["forecasts"] < test["forecasts_needed"]:
        luck = "There are too few days to tell whether that is luck."
    else:
        luck = "The lead may be luck."
    return [
        Text(
            f"{opening}{best} won: its MAE is {mae[best]:.2f} {unit}, which is "
            f"{1 - mae[best] / mae[second]:.1%} below the {mae[second]:.2f} of {second}. {luck}"
        )
    ]


def _by_market(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["market"]).reset_index("market").reset_index(drop=True)


def _pooled_first(table: pd.DataFrame) -> pd.DataFrame:
    """The terminal shows only the top of a long table."""
    return table.sort_values("market", key=lambda names: names != POOLED, kind="stable")


def skipped_lines(skipped: pd.DataFrame) -> tuple[str, ...]:
    return tuple(
        f"Skipped {counted(len(rows), 'forecast')} of {model}, the first for {rows['first_day'].iloc[0]}. "
        f"{rows['reason'].iloc[0]}"
        for model, rows in skipped.groupby("model")
    )


def with_inputs(report: Report, result: Backtest, held: Sequence[Input], left_out: Sequence[str]) -> Report:
    """Adds what each model used. `naive` is a yardstick, and nobody expects it to use more than prices."""
    used = result.inputs_used
    lines = [input_line(model, used[model], held) for model in used if held and model != NAIVE]
    lines += left_out_lines(left_out)
    summary = {
        "inputs_used": {model: names_used(names) for model, names in used.items()},
        "inputs_unused": {model: names_unused(held, names) for model, names in used.items()},
        "without": left_out,
    }
    blocks = [*report.blocks, Text(""), *lines] if lines else report.blocks
    return replace(report, blocks=blocks, summary=report.summary | summary)


def with_exaa(report: Report, first_days: Assessment | None) -> Report:
    """Adds how the models did on lead day 1 beside EXAA's price, where that was out in time."""
    if first_days is None:
        return report
    overall, tests = first_days.scores["overall"], first_days.tests
    tests = tests[(tests["model"] == EXAA) | (tests["rival"] == EXAA)]
    p_values = tests["dm_p_value"].set_axis(tests["model"].where(tests["model"] != EXAA, tests["rival"]))
    rows = overall[["model", "mae", "rmse", "bias"]].assign(
        dm_p_value=overall["model"].map(p_values).map(_p_value)
    )
    table = Table("Lead day 1, beside EXAA's own price", rows.rename(columns=_HEADINGS), _FORMATS)
    summary = {"beside_exaa": {"overall": overall, "tests": tests}}
    return replace(report, blocks=[*report.blocks, table], summary=report.summary | summary)


def comparison_warnings(result: Assessment, comparison: Comparison, timezone: str) -> list[str]:
    """What keeps a comparison with vendors from being fair or telling."""
    warnings = [
        f"{model} issued {counted(hours, 'hour')} after their prices were out. They are not scored."
        for model, hours in comparison.after_auction.items()
    ]
    scored = comparison.runs.merge(result.loss[["model", "issued"]].drop_duplicates())
    for model, rows in scored.groupby("model"):
        if len(late := rows[rows["hours_later"] > 0]):
            latest = late.loc[late["hours_later"].idxmax()]
            warnings.append(
                f"{model} issued {len(late)} of {counted(len(rows), 'forecast')} later than we did, "
                f"by up to {latest['hours_later']:.3g} h, and may have known more. To match it, add "
                f"--issue-time {clock.local(latest['issued'], timezone):%H:%M}."
            )
        elif (ahead := -rows["hours_later"].median()) > _SAME_MORNING_HOURS:
            usual = rows["issued"].dt.tz_convert(timezone).dt.strftime("%H:%M").mode()[0]
            warnings.append(
                f"{model} usually issued {ahead:.3g} h before we did, so we may have known more. "
                f"To match it, add --issue-time {usual}."
            )
    count, needed = result.tests[["forecasts", "forecasts_needed"]].iloc[0]
    if count < needed:
        warnings.append(
            f"There are too few days to tell which is better in general: {count} shared, of {needed} needed."
        )
    return warnings


def doubt_warnings(data: MarketData, times: pd.Series) -> list[str]:
    """Names the prices among these times that were not credible, and so were not scored."""
    first, last = clock.hour_number(times.min()), clock.hour_number(times.max())
    doubts = (doubt for doubt in data.doubts("price") if doubt.start <= last and doubt.end > first)
    return doubt_sentences(doubts, data.market)


def hindsight_warnings(vendors: Vendors | None) -> list[str]:
    return [
        f"In the given forecasts: {HINDSIGHT[inputs]}" for inputs in (vendors.hindsight if vendors else [])
    ]


def _scores_of_mean(overall: pd.DataFrame) -> Text:
    each = (f"{one.model} {one.mean_rmse:.2f}, {one.mean_bias:+z.2f}" for one in overall.itertuples())
    return Text(f"RMSE and bias of mean, the expected price: {'; '.join(each)}.")


def _mae_by_lead(by_lead: pd.DataFrame) -> Table:
    rows = by_lead.pivot_table(index="model", columns="lead_day", values="mae", sort=False)
    return Table("MAE by lead day", rows.rename(columns=str).reset_index())


def _test_tables(result: Assessment) -> list[Table]:
    """The terminal has the best model against each other one. The page has every pair and lead day."""
    if result.tests.empty:
        return []
    with_best = result.tests["model"] == result.tests["model"].iloc[0]
    tables = [
        _test_table(_TESTS_TITLE, result.tests[with_best]),
        _test_table("The other pairs", result.tests[~with_best], page_only=True),
        _test_table("The tests by lead day", result.tests_by_lead_day, page_only=True),
    ]
    return [table for table in tables if len(table.rows)]


def _test_table(title: str, tests: pd.DataFrame, page_only: bool = False) -> Table:
    undecided = np.where(tests["forecasts"] < tests["forecasts_needed"], "too few days", "cannot tell")
    rows = tests.assign(winner=tests["winner"].where(tests["winner"].notna(), undecided))
    rows = rows.assign(**{name: rows[name].map(_p_value) for name in ("dm_p_value", "gw_p_value")})
    shown = rows.filter(
        ["market", "model", "rival", "lead_day", "mae_gap", "dm_p_value", "gw_p_value", "winner"]
    )
    return Table(title, shown.rename(columns=_HEADINGS), _FORMATS, page_only)


def _p_value(p: float) -> str:
    return "" if pd.isna(p) else "<0.001" if p < 0.001 else f"{p:6.3f}"


def _details(result: Assessment, unit: str) -> list[Block]:
    tables = result.scores
    by_lead = Chart("MAE by lead day", partial(_mae_chart, tables["by_lead_day"], "lead_day", unit))
    return [
        *([by_lead] if result.loss["lead_day"].nunique() > 1 else []),
        Chart("MAE by hour of the day", partial(_mae_chart, tables["by_hour"], "hour", unit)),
        *(
            score_table(
                title, tables[name].sort_values(name.removeprefix("by_"), kind="stable"), page_only=True
            )
            for name, title in _DETAILS.items()
            if len(tables.get(name, ()))
        ),
    ]


def _mae_chart(table: pd.DataFrame, by: str, unit: str) -> "Figure":
    from epf_cli.reports import plots

    return plots.lines(
        table.pivot_table(index=by, columns="model", values="mae", sort=False),
        unit,
        _HEADINGS.get(by, by),
    )


def _nearest_day_chart(result: Assessment, market: Market) -> "Figure":
    from epf_cli.reports import plots

    nearest = result.loss[result.loss["lead_day"] == result.loss["lead_day"].min()]
    table = nearest.pivot_table(index="time", columns="model", values="forecast", sort=False)
    table["price"] = nearest.groupby("time")["actual"].first()
    table = table.sort_index().asfreq(f"{result.minutes}min")
    plot = plots.timeline(table, market.price_unit, market.timezone)
    plot.update_traces(selector={"name": "price"}, line={"color": plots.INK, "width": 2}, zorder=1)
    return plot
