"""Assets' schedules and bids, with what they assume."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.costs import Cost, by_net_value
from epf_cli.dispatch.descriptions import ChpUnit, Storage, Unit
from epf_cli.dispatch.limits import limits_during
from epf_cli.dispatch.orders import MOST_BLOCK_MW
from epf_cli.dispatch.planning import Plan, risk
from epf_cli.market import clock
from epf_cli.market.auction import gate_closure
from epf_cli.reports.report import Block, Chart, Report, Table, Text, counted, percent, short_day

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

HEADINGS = {
    "start": "from",
    "end": "until",
    "energy_mwh": "MWh",
    "bought_mwh": "bought",
    "expected_price": "price",
    "break_even_price": "break-even",
    "expected_margin": "margin",
    "margin_q10": "10th pct",
    "loss_chance": "loss",
    "cost_at_mean": "at the mean price",
}
FORMATS = {
    **dict.fromkeys(("from", "until"), "%a %d %H:%M"),
    **dict.fromkeys(("MWh", "bought", "margin", "10th pct", "forgone", "cost", "at the mean price"), "z,.0f"),
    "day": "%a %d %b",
    "hours": ",g",
    "price": ".1f",
    "share": ".1%",
}
QUOTE_NAMES = {"gas_price": "gas", "fuel_price": "fuel", "co2_price": "carbon"}
PARADOX = "A real auction can reject a block that is in the money, which is called paradoxical rejection."
_MOST_SPELLS = 4


def plans_report(plans: Sequence[Plan], stale: Sequence[str] = (), live: bool = False) -> Report:
    """The first block is the verdict. `stale` is about the forecast, and `live` bids are to be placed."""
    prices, market = plans[0].prices, plans[0].asset.market
    model, issued = prices.table[["model", "issued"]].iloc[0]
    own, whole = [_summary(plan) for plan in plans], risk(plans)
    if len(plans) == 1:
        title, blocks = f"Schedule of {plans[0].asset.name} in {market.name}", _asset_blocks(plans[0])
    else:
        title = f"Schedules of {len(plans)} assets in {market.name}"
        rows = [{"asset": plan.asset.name} | risk([plan]) for plan in plans] + [{"asset": "together"} | whole]
        blocks = [
            Text(f"The {len(plans)} assets have an expected margin of {_margin(whole, market.currency)}"),
            _table("Margins", pd.DataFrame(rows)),
            *(block for plan in plans for block in _asset_blocks(plan)),
        ]
    closure, bidding = gate_closure(market, prices.day), [plan for plan in plans if plan.orders is not None]
    notes = [
        f"Optimised up to {clock.describe(plans[0].horizon.end, market.timezone)}, on the "
        f"{'mean ' * prices.has_mean}prices of {model}, issued {clock.describe(issued, market.timezone)}.",
        f"Margins are in {market.currency}, after start costs and wear, if the schedule is kept.",
        not prices.has_bands
        and "There are no risk figures, since the forecast lacks some or all of q05 to q95.",
        any(one.group for plan in bidding for one in plan.orders or ()) and PARADOX,
        bidding and live and clock.now() > closure and f"Bidding for {prices.day} has closed.",
    ]
    summary = {
        "market": market.name,
        "model": model,
        "issued": issued,
        "resolution": prices.minutes,
        "currency": market.currency,
        "optimised_on": "mean" if prices.has_mean else "forecast",
        **(own[0] if len(plans) == 1 else whole),
        "assets": own,
    }
    return Report(
        title,
        [*blocks, _notes(notes)],
        summary,
        _stale_lines(plans, stale),
        warnings=fuel_warnings(plan.asset for plan in plans),
    )


def maintenance_report(
    plans: Sequence[Plan], windows: pd.DataFrame, hours: int, stale: Sequence[str] = ()
) -> Report:
    market, banded = plans[0].asset.market, plans[0].prices.has_bands
    blocks: list[Block] = []
    for plan in plans:
        rows = windows[windows["asset"] == plan.asset.name].drop(columns="asset")
        start, cost = rows[["start", "cost"]].iloc[0]
        blocks += [
            Text(
                f"{hours} h off cost {plan.asset.name} least from {clock.describe(start, market.timezone)}: "
                f"{cost:,.0f} {market.currency}."
            ),
            _table("The cheapest window that starts on each day", rows),
            *_limits_table(plan),
            _notes(_assumptions(plan)),
        ]
    method = (
        "A window's cost is the margin that it loses, as a mean over price paths, each with its own schedule."
        if banded
        else "The forecast has no bands, so windows are valued on its prices, as if no spike could come."
    )
    summary = {"market": market.name, "currency": market.currency, "hours": hours, "windows": windows}
    title = f"When to do {hours} h of maintenance in {market.name}"
    return Report(
        title,
        [*blocks, Text(method)],
        summary,
        _stale_lines(plans, stale),
        warnings=fuel_warnings(plan.asset for plan in plans),
    )


def _stale_lines(plans: Sequence[Plan], others: Sequence[str] = ()) -> tuple[str, ...]:
    quotes = (
        f"The price of {QUOTE_NAMES[quote.name]} is stale: the last {quote.name} is that of {quote.close_of}."
        for plan in plans
        for quote in plan.cost.quotes
        if quote.stale
    )
    return tuple(dict.fromkeys([*others, *quotes, *(line for plan in plans for line in plan.start.stale)]))


def fuel_warnings(assets: Iterable[Asset]) -> tuple[str, ...]:
    """A price that the user gave may be a hub's quote, or converted already. Only they can say."""
    return tuple(
        f"The emission factor of {asset.name} is that of gas by the net calorific value, so the given price "
        """of fuel is taken as net too. If it is a hub's quote, use --gas with calorific_value = "net"."""
        for asset in assets
        if isinstance(unit := asset.description, Unit)
        and by_net_value(unit)
        and not unit.calorific_value
        and unit.fuel_price is not None
    )


def _summary(plan: Plan) -> dict[str, Any]:
    description, state = plan.asset.description, plan.start.state
    values = dict(state) | {"on": state.running}
    return {
        "unit": plan.asset.name,
        "kind": description.kind,
        "decision": _decision(plan),
        "marginal_cost": plan.cost.per_mwh,
        "fuel_prices": [asdict(quote) for quote in plan.cost.quotes],
        "state": {"time": plan.start.time, "source": plan.start.source}
        | {key: values[key] for key in description.state_keys},
        "limits": _limits(plan),
        **plan.total,
        "runs": plan.runs,
        "days": plan.days,
        "orders": None if plan.orders is None else len(plan.orders),
    }


def _asset_blocks(plan: Plan) -> list[Block]:
    name, schedule = plan.asset.name, plan.schedule
    blocks: list[Block] = [Text(_verdict(plan)), Text(_decision(plan))]
    if not plan.is_thermal:
        blocks.append(_table(f"Days of {name}", plan.days.drop(columns=["starts", "expected_price"])))
    elif len(plan.runs):
        blocks.append(_table(f"Runs of {name}", plan.runs.drop(columns="starts")))
    output, running = pd.Series(schedule.output_mw, schedule.times), plan.is_thermal and len(plan.runs)
    notes = [
        *_assumptions(plan),
        "stored_mwh" in schedule.details and "A day's margin bears the cost of what it stores for later.",
        *plan.alternative.notes,
        *schedule.notes,
        running and "A run's margin is against staying off, and break-even is the price at which it is zero.",
        running
        and schedule.on[0]
        and plan.start.state.running
        and "The first run is under way, and bears no start cost.",
        running and schedule.on[-1] and "The last run is cut off where the forecast ends.",
        plan.orders is not None
        and plan.asset.most_mw > MOST_BLOCK_MW
        and f"Its bids are limit orders, since no block may exceed {MOST_BLOCK_MW} MW.",
    ]
    chart = Chart(f"Output of {name}, and the price", partial(_chart, plan), output if output.any() else None)
    return [*blocks, *_limits_table(plan), *_bids_table(plan), chart, _notes(notes)]


def _table(title: str, rows: pd.DataFrame) -> Table:
    rows = rows.dropna(how="all", axis="columns")
    if "loss_chance" in rows:
        rows = rows.assign(loss_chance=rows["loss_chance"].map(percent))
    return Table(title, rows.rename(columns=HEADINGS), FORMATS)


def _notes(notes: Sequence[object]) -> Text:
    return Text(" ".join(str(note) for note in notes if note))


def _limits(plan: Plan) -> pd.DataFrame:
    return limits_during(plan.asset.limits, plan.horizon.times[0], plan.horizon.end)


def _limits_table(plan: Plan) -> list[Block]:
    if (limits := _limits(plan)).empty:
        return []
    limits.insert(2, "hours", (limits["until"] - limits["time"]) / clock.HOUR)
    formats = dict.fromkeys(("hours", "min_mw", "max_mw"), ",g")
    return [Table(f"Limits of {plan.asset.name}", limits.rename(columns={"time": "from"}), formats)]


def _bids_table(plan: Plan) -> list[Block]:
    if not plan.orders:
        return []
    bids, step = plan.bids, pd.Timedelta(minutes=plan.prices.minutes)
    orders = bids.assign(until=bids["time"] + step, MWh=bids["quantity_mw"] * plan.horizon.step)
    columns = {"type": "first", "time": "first", "until": "last", "MWh": "sum", "limit_price": "first"}
    rows = orders.groupby("order", sort=False).agg(columns).reset_index()
    rows["order"] = rows["order"].str.removeprefix(f"{plan.asset.name} {plan.prices.day} ")
    rows = rows.rename(columns={"time": "from", "limit_price": "limit"})
    ends = rows["until"].dt.tz_convert(plan.asset.market.timezone)
    rows["until"] = ends.dt.strftime("%H:%M").replace("00:00", "24:00")
    formats = {"from": "%H:%M", "MWh": ",.1f"}
    return [Table(f"Bids of {plan.asset.name} for {plan.prices.day}", rows, formats, page_only=True)]


def _verdict(plan: Plan) -> str:
    name, total = plan.asset.name, plan.total
    margin = _margin(total, plan.asset.market.currency)
    if isinstance(plan.asset.description, Storage):
        if plan.runs.empty:
            return f"{name} should rest: no spread that it can use is expected to cover its losses and wear."
        work = f"buy {total['bought_mwh']:,.0f} MWh and sell {total['energy_mwh']:,.0f} MWh"
    elif not plan.runs.empty:
        work = f"run for {total['hours']:g} h in {counted(len(plan.runs), 'run')}"
    elif plan.is_thermal:
        return f"{name} should stay off: no run that it can make is expected to cover its costs."
    else:
        work = "stay off and leave the heat to its boilers and store"
    return f"{name} should {work}, for an expected margin of {margin}"


def _margin(figures: dict[str, float], currency: str) -> str:
    margin = f"{figures['expected_margin']:z,.0f} {currency}."
    if pd.isna(figures["loss_chance"]):
        return margin
    return (
        f"{margin} One time in ten it is below {figures['margin_q10']:z,.0f}, "
        f"and the chance of a loss is {percent(figures['loss_chance'])}."
    )


def _decision(plan: Plan) -> str:
    """What to do about the next auction."""
    day = plan.schedule.head(plan.prices.day_rows)
    if isinstance(plan.asset.description, Storage):
        actions = {"buy": day.output_mw < 0, "sell": day.output_mw > 0}
    else:
        actions = {"run": day.on, "buy for heat": day.output_mw < 0}
    parts = [f"{verb} {_spells(plan, rows)}" for verb, rows in actions.items() if rows.any()]
    decision = f"{short_day(plan.prices.day)}: {'; '.join(parts) or 'stay off'}."
    if plan.orders is None:
        return decision
    groups = [one.group for one in plan.orders if one.group]
    kinds = [
        f"{counted(len(groups), 'block')} in {counted(len(set(groups)), 'exclusive group')}"
        if groups
        else "",
        "limit orders" if len(groups) < len(plan.orders) else "",
    ]
    if not plan.orders:
        return f"{decision} There is nothing to bid."
    follow = ", so the auction picks the hours" if groups else ""
    return f"{decision} The bids are {' and '.join(filter(None, kinds))}{follow}."


def _spells(plan: Plan, rows: np.ndarray) -> str:
    edges = np.flatnonzero(np.diff(rows, prepend=False, append=False)).reshape(-1, 2)
    times = plan.horizon.times[0] + pd.to_timedelta(np.arange(len(rows) + 1) * plan.prices.minutes, "min")
    clocks = [*times.tz_convert(plan.asset.market.timezone).strftime("%H:%M")[:-1], "24:00"]
    if len(edges) > _MOST_SPELLS:
        return f"in {len(edges)} spells from {clocks[edges[0, 0]]} to {clocks[edges[-1, 1]]}"
    return ", ".join(f"{clocks[first]} to {clocks[end]}" for first, end in edges)


def _assumptions(plan: Plan) -> list[object]:
    description, state, market = plan.asset.description, plan.start.state, plan.asset.market
    held, costs = [], f"The wear cost is {plan.cost.per_mwh:.2f} {market.price_unit}."
    if isinstance(description, Unit):
        since = (
            f"for {state.hours:g} h by then" if "hours" in state.model_fields_set else "and free to switch"
        )
        held.append(f"be {f'on at {state.output_mw:g} MW' if state.running else 'off'}, {since}")
        costs = _unit_costs(description, plan.cost, market.price_unit)
    if isinstance(description, Storage) or (isinstance(description, ChpUnit) and description.heat_store):
        held.append(f"hold {state.stored_mwh:,.1f} MWh")
    sources = {
        "undated": "That state has no date, so every schedule assumes it: give [state] a time.",
        "carried over": "That follows from the bids for the day before, if they were placed as written.",
    }
    return [
        f"At {clock.describe(plan.horizon.times[0], market.timezone)}, {plan.asset.name} is taken to "
        f"{', and to '.join(held)}.",
        sources.get(plan.start.source),
        _limits(plan).empty and "No limit applies.",
        costs,
    ]


def _unit_costs(unit: Unit, cost: Cost, price_unit: str) -> str:
    quotes = " and ".join(
        f"{QUOTE_NAMES[quote.name]} at {quote.price:g} "
        f"({f'close of {quote.close_of}' if quote.close_of else 'as given'}"
        f"{f', still to be multiplied by {quote.factor:.3f} to be net' if quote.factor != 1 else ''})"
        for quote in cost.quotes
    )
    boiler = isinstance(unit, ChpUnit) and unit.boiler
    return (
        f"The marginal cost is {cost.per_mwh:.2f} {price_unit}"
        f"{f', and that of boiler heat {cost.per_mwh_heat:.2f}' if boiler else ''}"
        f"{quotes and f', with {quotes}'}."
    )


def _chart(plan: Plan) -> "Figure":
    from epf_cli.reports import plots

    market, schedule = plan.asset.market, plan.schedule
    prices = pd.DataFrame({"expected price": plan.horizon.price}, schedule.times)
    if plan.is_thermal:
        prices["marginal cost"] = plan.cost.per_mwh
    output = pd.DataFrame({"output": schedule.output_mw}, schedule.times)
    return plots.timeline(prices, market.price_unit, market.timezone, right=(output, "MW"))
