"""What assets would have earned."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from epf_cli.dispatch.replay import PERFECT, Replayed
from epf_cli.market import clock
from epf_cli.reports.dispatch import FORMATS, HEADINGS, PARADOX, QUOTE_NAMES, fuel_warnings
from epf_cli.reports.report import Block, Chart, Report, Table, Text, counted

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def replay_report(result: Replayed, warnings: Sequence[str] = ()) -> Report:
    names = [asset.name for asset in result.assets]
    market, days, earnings = result.assets[0].market, list(result.costs[names[0]]), result.earnings()
    own = {name: result.earnings(name) for name in names}
    months = clock.market_days(result.table["time"], market.timezone).to_period("M").astype(str)
    by_month = result.table.assign(month=months).pivot_table("margin", "month", "model", "sum", sort=False)
    notes = [
        *warnings,
        f"{counted(len(days), 'day')} from {days[0]} to {days[-1]}. Each was scheduled the morning before, "
        "and paid its real prices. Perfect foresight knew all prices and had the same constraints.",
        *(_costs(result, asset.name) for asset in result.assets if asset.description.kind != "battery"),
        *result.notes,
        result.bids is not None
        and f"Bids were cleared against the real prices, which they did not move. {PARADOX} "
        "The replay does not simulate that.",
        *(
            f"{model} had only an older forecast on {counted(count, 'day')}."
            for model, count in result.older_forecasts.items()
            if count
        ),
        earnings["share"].isna().all() and "There are no shares, since even perfect foresight earns nothing.",
    ]
    tables = {"": earnings} if len(names) == 1 else {"Together": earnings} | own
    blocks: list[Block] = [
        *(Text(note) for note in notes if note),
        *(Table(title, rows.rename(columns=HEADINGS), FORMATS) for title, rows in tables.items()),
        Chart("Margin forgone against perfect foresight", partial(_forgone_chart, result)),
        Table(
            "Margin by month",
            by_month.rename_axis(" ").reset_index(),
            dict.fromkeys(by_month, FORMATS["margin"]),
            page_only=True,
        ),
    ]
    left_out = pd.DataFrame(result.left_out.items(), columns=["day", "reason"])
    stale = [
        f"Left out {counted(len(rows), 'day')} for all models, the first {rows['day'].iloc[0]}: {reason}."
        for reason, rows in left_out.groupby("reason")
    ]
    if old := [
        day for day in days if any(quote.stale for name in names for quote in result.costs[name][day].quotes)
    ]:
        stale.append(f"Fuel prices were over a week old on {counted(len(old), 'day')}, the first {old[0]}.")
    summary = {
        "market": market.name,
        "unit": ", ".join(names),
        "from": days[0],
        "to": days[-1],
        "days": len(days),
        "resolution": result.minutes,
        "currency": market.currency,
        "models": earnings,
        "assets": [{"unit": name, "models": rows} for name, rows in own.items()],
        "warnings": list(warnings),
        "notes": [*result.notes, *([PARADOX] if result.bids is not None else [])],
        "older_forecasts": result.older_forecasts,
        "left_out": left_out,
    }
    who = names[0] if len(names) == 1 else f"{len(names)} assets"
    return Report(
        f"What {who} would have earned in {market.name}, {market.currency}",
        blocks,
        summary,
        tuple(stale),
        warnings=fuel_warnings(result.assets),
    )


def _costs(result: Replayed, name: str) -> str:
    costs = list(result.costs[name].values())
    low, high = (extreme(cost.per_mwh for cost in costs) for extreme in (min, max))
    fuels = " and ".join(
        QUOTE_NAMES[quote.name]
        + (" as known each morning" if quote.close_of else f" fixed at {quote.price:g}")
        + (", converted to the net calorific value" if quote.factor != 1 else "")
        for quote in costs[0].quotes
    )
    level = f"{low:.2f}" + (f" to {high:.2f}" if high > low else "")
    unit = result.assets[0].market.price_unit
    return f"The marginal cost of {name} was {level} {unit}{fuels and f', with {fuels}'}."


def _forgone_chart(result: Replayed) -> "Figure":
    from epf_cli.reports import plots

    market = result.assets[0].market
    table = result.table.assign(day=clock.market_days(result.table["time"], market.timezone))
    earned = table.pivot_table("margin", "day", "model", "sum", sort=False).cumsum()
    return plots.lines(earned.drop(columns=PERFECT).rsub(earned[PERFECT], axis="index"), market.currency)
