"""Saying that a forecast or a backtest rests on saved settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from epf_cli.data.view import View
from epf_cli.market import clock
from epf_cli.models.table import ModelChoice
from epf_cli.reports.report import Report, Text


def with_saved_settings(report: Report, choices: Sequence[ModelChoice], views: Sequence[View]) -> Report:
    """Opens the report with a line for each model that has saved settings. `views` are the forecasts'."""
    lines, summary = [], {}
    for choice in choices:
        if choice.chosen_on_prices_before is None:
            continue
        used = sum(choice.as_of(known) is choice for known in views)
        saved = f"the tuned settings saved in epf.toml ({describe_tuning(choice, views[0].market.timezone)})"
        if used == len(views):
            lines.append(f"{choice.name} uses {saved}.")
        elif used:
            share = f"{used} of the {len(views)} forecasts"
            lines.append(f"{choice.name} uses {saved} for {share}, and its defaults for the earlier ones.")
        else:
            lines.append(f"{choice.name} uses its defaults: {saved} were not yet known.")
        summary[choice.name] = {"settings": dict(choice.settings), "forecasts": used}
    return replace(
        report, blocks=[*map(Text, lines), *report.blocks], summary=report.summary | {"tuned": summary}
    )


def describe_tuning(choice: ModelChoice, timezone: str) -> str:
    assert choice.chosen_on_prices_before
    until = clock.describe(choice.chosen_on_prices_before, timezone)
    return f"{spelled(choice.settings)}, chosen on prices before {until}"


def spelled(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items()) or "defaults"
