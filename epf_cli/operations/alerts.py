"""The user's alerts, and the command that is told of them."""

import subprocess
import tempfile
from dataclasses import dataclass
from datetime import date

from epf_cli.cache.store import Store
from epf_cli.errors import EpfError
from epf_cli.forecasting.issue import Forecast
from epf_cli.forecasting.joint_paths import Chances

COMMAND_SECONDS = 60.0
_MOST_OUTPUT = 500


@dataclass(frozen=True)
class Alert:
    name: str
    day: date
    chance: float
    above: float | None
    below: float | None
    hours: float
    condition: str

    @property
    def key(self) -> str:
        return f"{self.day} {self.name} {self.condition}"


def raised_alerts(store: Store, forecast: Forecast, today: date) -> list[Alert]:
    """With prices overdue a forecast starts in the past, which is not watched."""
    settings, alerts = store.cache.settings, []
    if not settings.alerts:
        return []
    chances = Chances(forecast)
    for rule in settings.alerts:
        if rule.markets and store.market not in map(settings.find_market, rule.markets):
            continue
        if rule.above is not None:
            side, by_day = f"above {rule.above:g}", chances.above(rule.above, rule.hours)
        else:
            assert rule.below is not None
            side, by_day = f"below {rule.below:g}", chances.below(rule.below, rule.hours)
        condition = f"{side} {store.market.price_unit}"
        if rule.hours:
            condition += f" for {rule.hours:g} h or more"
        alerts += [
            Alert(rule.name, day, chance, rule.above, rule.below, rule.hours, condition)
            for day, chance in by_day[by_day.index > today].iloc[: rule.days].items()
            if chance >= rule.chance
        ]
    return alerts


def call(command: str, message: str) -> None:
    """Runs the user's command line in the shell. Nothing is put into it; the message is its input."""
    # Files, not pipes: a child that the command leaves behind would hold a pipe open, and the run with it.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
        given.write(f"{message}\n".encode())
        given.seek(0)
        try:
            code = subprocess.call(
                command, shell=True, stdin=given, stdout=said, stderr=said, timeout=COMMAND_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise EpfError(f"The command did not end within {COMMAND_SECONDS:g} seconds.") from None
        if code:
            said.seek(0)
            output = said.read().decode(errors="replace").strip()[-_MOST_OUTPUT:]
            raise EpfError(f"The command ended with exit code {code}. {output}".strip())
