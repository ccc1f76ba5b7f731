"""Assets' schedules and bids, with what they assume."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from epf_cli.dispatch.asset import Asset
from epf_cli.dispatch.costs import Cost, Quote, by_net_value
from epf_cli.dispatch.descriptions import ChpUnit, Renewable, State, Storage, Unit
from epf_cli.dispatch.limits import limits_during
from epf_cli.dispatch.orders import group_count, order_names
from epf_cli.dispatch.planning import AssetPlan, first_day_risk, risk
from epf_cli.market import clock
from epf_cli.reports.day_times import clock_times, spells
from epf_cli.reports.report import Block, Chart, Report, Table, Text, counted, percent, short_day
from epf_cli.reports.settlement import STATE_SOURCES

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

HEADINGS = {
    "start": "from",
    "end": "until",
    "energy_mwh": "MWh",
    "bought_mwh": "bought",
    "curtailed_mwh": "curtailed",
    "capture_price": "capture",
    "base_price": "base",
    "expected_price": "price",
    "break_even_price": "break-even",
    "expected_margin": "margin",
    "margin_q10": "10th pct",
    "loss_chance": "loss",
    "cost_at_mean": "at the mean price",
}
FORMATS = {
    **dict.fromkeys(("from", "until"), "%a %d %H:%M"),
    **dict.fromkeys(
        ("MWh", "bought", "curtailed", "margin", "10th pct", "forgone", "cost", "at the mean price"), "z,.0f"
    ),
    "day": "%a %d %b",
    "hours": ",g",
    **dict.fromkeys(("price", "capture", "base"), "z.1f"),
    "share": ".1%",
}
QUOTE_NAMES = {"gas_price": "gas", "fuel_price": "fuel", "co2_price": "carbon"}
PARADOX = "A real auction can reject a block that is in the money, which is called paradoxical rejection."


def plans_report(plans: Sequence[AssetPlan], stale: Sequence[str] = ()) -> Report:
    """The first block is the verdict on the first day. `stale` is about the forecast."""
    prices, market = plans[0].prices, plans[0].asset.market
    model, issued = prices.table[["model", "issued"]].iloc[0]
    own, whole, first_day = [_summary(plan) for plan in plans], risk(plans), first_day_risk(plans)
    bidding = [plan for plan in plans if plan.orders is not None]
    longest = max(plans, key=lambda plan: len(plan.horizon))
    blocks: list[Block] = [Text(_first_day_verdict(plans))]
    if len(plans) == 1:
        title = f"Schedule of {plans[0].asset.name} in {market.name}"
    else:
        title, names = (
            f"Schedules of {len(plans)} assets in {market.name}",
            [plan.asset.name for plan in plans],
        )
        portfolios = [*([plan] for plan in plans), plans]
        first, all_days = (
            pd.DataFrame(map(figures, portfolios), pd.Index([*names, "together"], name="asset")).reset_index()
            for figures in (first_day_risk, risk)
        )
        blocks += [
            _table(f"Margins on {short_day(prices.day)}", first),
            Text(
                f"By their schedules {_span(longest)}, the {len(plans)} assets have an expected margin of "
                f"{_margin(whole, market.currency)}"
            ),
            _table(f"Margins of the schedules {_span(longest)}", all_days),
        ]
    blocks += [block for plan in plans for block in asset_blocks(plan)]
    notes = [
        f"Optimised up to {clock.describe(longest.horizon.end, market.timezone)}, on the "
        f"{'mean ' * prices.has_mean}prices of {model}, issued {clock.describe(issued, market.timezone)}.",
        f"Margins are in {market.currency}, after start costs and wear.",
        not prices.has_bands
        and "There are no risk figures, since the forecast lacks some or all of q05 to q95.",
        any(one.group for plan in bidding for one in plan.orders or ()) and PARADOX,
    ]
    summary = {
        "market": market.name,
        "model": model,
        "issued": issued,
        "resolution": prices.minutes,
        "currency": market.currency,
        "optimised_on": "mean" if prices.has_mean else "forecast",
        **(own[0] if len(plans) == 1 else whole),
        "tomorrow": own[0]["tomorrow"] if len(plans) == 1 else {"day": prices.day} | first_day,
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
    plans: Sequence[AssetPlan], windows: pd.DataFrame, hours: int, stale: Sequence[str] = ()
) -> Report:
    market, banded = plans[0].asset.market, plans[0].prices.has_bands
    blocks: list[Block] = []
    for plan in plans:
        rows = windows[windows["asset"] == plan.asset.name].drop(columns="asset")
        start, cost = rows[["start", "cost"]].iloc[0]
        blocks += [
            Text(
                f"{hours} h off cost {plan.asset.name} least from {clock.describe(start, market.timezone)}: "
                f"{cost:,.0f} {market.currency} of its margin {_span(plan)}."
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


def _stale_lines(plans: Sequence[AssetPlan], others: Sequence[str] = ()) -> tuple[str, ...]:
    quotes = (
        f"The price of {QUOTE_NAMES[quote.name]} is stale: the last {quote.name} is that of {quote.close_of}."
        for plan in plans
        for quote in plan.cost.quotes
        if quote.stale
    )
    states = (plan.start.problem for plan in plans if not plan.start.is_known)
    return tuple(dict.fromkeys([*states, *others, *quotes]))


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


def _summary(plan: AssetPlan) -> dict[str, Any]:
    description, state = plan.asset.description, plan.start.state
    basis = {"day": plan.prices.day, "basis": "schedule" if plan.orders is None else "bids"}
    return {
        "unit": plan.asset.name,
        "kind": description.kind,
        "decision": _decision(plan),
        "tomorrow": basis | first_day_risk([plan]) | _volumes(plan) | _park_day(plan),
        "marginal_cost": plan.cost.per_mwh,
        "fuel_prices": [asdict(quote) for quote in plan.cost.quotes],
        "state": {"time": plan.start.time, "source": plan.start.source}
        | state.as_dict(description.state_keys if plan.asset.has_state else ()),
        "limits": _limits(plan),
        **plan.total,
        "runs": plan.runs,
        "days": plan.days,
        "orders": None if plan.orders is None else len(plan.orders),
    }


def asset_blocks(plan: AssetPlan) -> list[Block]:
    name, schedule = plan.asset.name, plan.schedule
    blocks: list[Block] = [Text(f"{name}, {_decision(plan)}"), Text(_verdict(plan))]
    if not plan.is_thermal:
        blocks.append(_table(f"Days of {name}", plan.days.drop(columns=["starts", "expected_price"])))
    elif len(plan.runs):
        blocks.append(_table(f"Runs of {name}, each with its own margin", plan.runs.drop(columns="starts")))
    output, running = pd.Series(schedule.output_mw, schedule.times), plan.is_thermal and len(plan.runs)
    notes = [
        *_assumptions(plan),
        "stored_mwh" in schedule.details and "A day's margin bears the cost of what it stores for later.",
        len(plan.horizon) < len(plan.prices.table)
        and "Its schedule ends where its production table does, at "
        f"{clock.describe(plan.horizon.end, plan.asset.market.timezone)}.",
        *plan.alternative.notes,
        *schedule.notes,
        running and "A run's margin is against staying off, and break-even is the price at which it is zero.",
        running
        and schedule.on[0]
        and plan.start.state.running
        and "The first run is under way, and bears no start cost.",
        running and schedule.on[-1] and "The last run's figures end where the forecast does.",
        plan.orders
        and plan.asset.most_mw > (largest := plan.prices.exchange.block_mw)
        and f"Its bids are limit orders, since no block may exceed {largest:g} MW.",
    ]
    chart = Chart(f"Output of {name}, and the price", partial(_chart, plan), output if output.any() else None)
    return [*blocks, *_limits_table(plan), *bids_table(plan), chart, _notes(notes)]


def _table(title: str, rows: pd.DataFrame) -> Table:
    rows = rows.dropna(how="all", axis="columns")
    if "loss_chance" in rows:
        rows = rows.assign(loss_chance=rows["loss_chance"].map(percent))
    return Table(title, rows.rename(columns=HEADINGS), FORMATS)


def _notes(notes: Sequence[object]) -> Text:
    return Text(" ".join(str(note) for note in notes if note))


def _limits(plan: AssetPlan) -> pd.DataFrame:
    return limits_during(plan.asset.limits, plan.horizon.times[0], plan.horizon.end)


def _limits_table(plan: AssetPlan) -> list[Block]:
    if (limits := _limits(plan)).empty:
        return []
    limits.insert(2, "hours", (limits["until"] - limits["time"]) / clock.HOUR)
    formats = dict.fromkeys(("hours", "min_mw", "max_mw"), ",g")
    return [Table(f"Limits of {plan.asset.name}", limits.rename(columns={"time": "from"}), formats)]


def bids_table(plan: AssetPlan) -> list[Block]:
    if not plan.orders:
        return []
    auction, clocks, rows = plan.prices.auction, _clocks(plan), []
    for (name, group), one in zip(
        order_names(plan.asset.name, plan.prices.day, plan.orders), plan.orders, strict=True
    ):
        sizes = np.abs(one.quantity_mw[one.quantity_mw != 0])
        at_any_price = one.takes_any_price(auction.floor, auction.cap)
        rows.append(
            {
                "order": name.removeprefix(f"{plan.asset.name} {plan.prices.day} "),
                "type": "block" if group else "limit",
                "side": "sell" if one.sells else "buy",
                "when": spells(one.quantity_mw != 0, clocks),
                "MW": " to ".join(dict.fromkeys(f"{size:,g}" for size in (sizes.min(), sizes.max()))),
                "MWh": sizes.sum() * plan.horizon.step,
                "price": "at any price"
                if at_any_price
                else f"{one.limit_price:.2f} or {'more' if one.sells else 'less'}",
            }
        )
    title = f"Bids of {plan.asset.name} for {plan.prices.day}"
    return [Table(title, pd.DataFrame(rows), {"MWh": ",.1f"}, page_only=True)]


def _clocks(plan: AssetPlan) -> list[str]:
    return clock_times(plan.horizon.times[: plan.prices.day_rows], plan.asset.market.timezone)


def _span(plan: AssetPlan) -> str:
    first, last = plan.prices.day, clock.market_day(plan.horizon.times[-1], plan.asset.market.timezone)
    return f"on {short_day(first)}" if first == last else f"from {short_day(first)} to {short_day(last)}"


def _first_day_verdict(plans: Sequence[AssetPlan]) -> str:
    bids = [plan.orders is not None for plan in plans]
    basis = (
        "bids" if all(bids) else "bids and schedules" if any(bids) else "schedules" if len(plans) > 1 else ""
    )
    whose = plans[0].asset.name if len(plans) == 1 else f"the {len(plans)} assets"
    subject = f"the {basis} of {whose} have" if basis else f"the schedule of {whose} has"
    margin = _margin(first_day_risk(plans), plans[0].asset.market.currency)
    return f"On {short_day(plans[0].prices.day)}, {subject} an expected margin of {margin}"


def _verdict(plan: AssetPlan) -> str:
    """Of the whole schedule."""
    should, total = f"At the expected prices {_span(plan)}, {plan.asset.name} should", plan.total
    margin = _margin(total, plan.asset.market.currency)
    if isinstance(plan.asset.description, Renewable):
        bought = f", buy {total['bought_mwh']:,.0f}" if total["bought_mwh"] else ""
        work = f"sell {total['energy_mwh']:,.0f} MWh{bought} and curtail {total['curtailed_mwh']:,.0f}"
        if total["energy_mwh"]:
            margin += (
                f" Its capture price is {total['capture_price']:z.2f} {plan.asset.market.price_unit}, "
                f"and the base is {total['base_price']:z.2f}."
            )
    elif isinstance(plan.asset.description, Storage):
        if plan.runs.empty:
            return f"{should} rest: no spread that it can use covers its losses and wear."
        work = f"buy {total['bought_mwh']:,.0f} MWh and sell {total['energy_mwh']:,.0f} MWh"
    elif not plan.runs.empty:
        work = f"run for {total['hours']:g} h in {counted(len(plan.runs), 'run')}"
    elif plan.is_thermal:
        return f"{should} stay off: no run that it can make covers its costs."
    else:
        work = "stay off and leave the heat to its boilers and store"
    return f"{should} {work}, for an expected margin of {margin}"


def _margin(figures: dict[str, float], currency: str) -> str:
    margin = f"{figures['expected_margin']:z,.0f} {currency}."
    if pd.isna(figures["loss_chance"]):
        return margin
    return (
        f"{margin} One time in ten it is below {figures['margin_q10']:z,.0f}, "
        f"and the chance of a loss is {percent(figures['loss_chance'])}."
    )


def _volumes(plan: AssetPlan) -> dict[str, float]:
    """The first day's trades, as means over the price paths."""
    possible, step = plan.first_day.possible_mw, plan.horizon.step
    return {
        "sold_mwh": np.maximum(possible, 0).sum(axis=1).mean() * step,
        "bought_mwh": np.maximum(-possible, 0).sum(axis=1).mean() * step,
        "chance_of_selling": (possible > 0).any(axis=1).mean() if plan.prices.has_bands else np.nan,
    }


def _park_day(plan: AssetPlan) -> dict[str, float]:
    """A park's own figures for the first day. Those of its bids are means over the price paths."""
    if not isinstance(plan.asset.description, Renewable):
        return {}
    outlook, day = plan.first_day, plan.horizon[: plan.prices.day_rows]
    if plan.orders is None:
        return {key: plan.days[key].iloc[0] for key in ("capture_price", "base_price", "curtailed_mwh")}
    sold, paths = np.maximum(outlook.possible_mw, 0), plan.prices.paths
    prices = day.price if paths is None else paths[:, : len(day)]
    usual = plan.asset.deliver(outlook.usual_mw, day, plan.start.state)
    curtailed = usual.details["curtailed_mw"] + outlook.usual_mw - outlook.possible_mw.mean(axis=0)
    return {
        "capture_price": (sold * prices).sum() / (sold.sum() or np.nan),
        "base_price": day.price.mean(),
        "curtailed_mwh": max(curtailed.sum() * day.step, 0),
    }


def _decision(plan: AssetPlan) -> str:
    """What the next auction will have the asset do: by its bids if it has any, and else by its schedule."""
    day, usual, clocks = short_day(plan.prices.day), plan.first_day.usual_mw, _clocks(plan)
    actions = {"buy": usual < 0, "sell": usual > 0}
    trades = "; ".join(f"{verb} {spells(rows, clocks)}" for verb, rows in actions.items() if rows.any())
    if plan.orders is None:
        unknown = "" if plan.start.is_known else " It has no bids, since its state is unknown."
        return f"{day}: {trades or 'stay off'}.{unknown}"
    if not plan.orders:
        return f"{day}: stay off. There is nothing to bid."
    blocks, volumes = sum(one.group is not None for one in plan.orders), _volumes(plan)
    kinds = (
        [f"{counted(blocks, 'block')} in {counted(group_count(plan.orders), 'exclusive group')}"]
        if blocks
        else []
    )
    kinds += ["limit orders"] if blocks < len(plan.orders) else []
    outlook = f"At the expected prices they {trades or 'trade nothing'}."
    if plan.prices.has_bands:
        bought = f" and buy {volumes['bought_mwh']:,.0f}" if volumes["bought_mwh"] else ""
        outlook = (
            f"They sell with a chance of {percent(volumes['chance_of_selling'])}, and on average sell "
            f"{volumes['sold_mwh']:,.0f} MWh{bought}. {outlook}"
        )
    return f"{day}: the bids are {' and '.join(kinds)}. {outlook} {stored_for_later(plan)}".rstrip()


def stored_for_later(plan: AssetPlan) -> str:
    """Why the first day loses money, if it fills a store. Without this, a good bid looks like a bad one."""
    usual, before = plan.first_day.usual_mw, plan.start.state
    if plan.first_day.expected_margin >= 0 or "stored_mwh" not in plan.schedule.details:
        return ""
    added = plan.asset.deliver(usual, plan.horizon[: len(usual)], before).last_stored_mwh - before.stored_mwh
    return f"It stores {added:,.0f} MWh for later days." if added >= 1 else ""


def _assumptions(plan: AssetPlan) -> list[object]:
    description, state, market = plan.asset.description, plan.start.state, plan.asset.market
    held, costs = [], f"The wear cost is {plan.cost.per_mwh:.2f} {market.price_unit}."
    if isinstance(description, Unit):
        since = f"for {state.hours:g} h by then" if state.hours < State().hours else "and free to switch"
        held.append(f"be {f'on at {state.output_mw:g} MW' if state.running else 'off'}, {since}")
        costs = _unit_costs(description, plan.cost, market.price_unit)
    if isinstance(description, Renewable):
        costs = (
            f"Its production is taken as certain, and costs {plan.cost.per_mwh:.2f} {market.price_unit}. "
            "An error in its forecast is not in the risk figures."
        )
    if "stored_mwh" in plan.schedule.details:
        held.append(f"hold {state.stored_mwh:,.1f} MWh")
    return [
        held
        and f"At {clock.describe(plan.horizon.times[0], market.timezone)}, {plan.asset.name} is taken to "
        f"{', and to '.join(held)}. {STATE_SOURCES[plan.start.source]}",
        _limits(plan).empty and "No limit applies.",
        costs,
    ]


def _unit_costs(unit: Unit, cost: Cost, price_unit: str) -> str:
    quotes = " and ".join(map(_quote, cost.quotes))
    boiler = isinstance(unit, ChpUnit) and unit.boiler
    return (
        f"The marginal cost is {cost.per_mwh:.2f} {price_unit}"
        f"{f', and that of boiler heat {cost.per_mwh_heat:.2f}' if boiler else ''}"
        f"{quotes and f', with {quotes}'}."
    )


def _quote(quote: Quote) -> str:
    source = f"close of {quote.close_of}" if quote.close_of else "as given"
    if quote.factor != 1:
        source += f", which is {quote.price * quote.factor:.2f} by the net calorific value"
    return f"{QUOTE_NAMES[quote.name]} at {quote.price:g} ({source})"


def _chart(plan: AssetPlan) -> "Figure":
    from epf_cli.reports import plots

    market, schedule = plan.asset.market, plan.schedule
    prices = {"expected price": pd.Series(plan.horizon.price, schedule.times)}
    if plan.is_thermal:
        prices["marginal cost"] = pd.Series(plan.cost.per_mwh, schedule.times)
    output = pd.Series(schedule.output_mw, schedule.times)
    return plots.output_under_price(prices, [output], market.price_unit, market.timezone)
