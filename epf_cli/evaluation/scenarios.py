"""The three test weeks of the scenario paper."""

from datetime import UTC, datetime

from epf_cli.errors import unknown_name

# The paper's naive scores come out exactly with the weeks cut at midnight UTC, not at the market's midnight.
SCENARIOS = {
    1: datetime(2022, 9, 9, tzinfo=UTC),
    2: datetime(2022, 9, 28, tzinfo=UTC),
    3: datetime(2022, 10, 24, tzinfo=UTC),
}


def scenario_number(name: str) -> int:
    if name not in map(str, SCENARIOS):
        raise unknown_name("scenario", name, map(str, SCENARIOS))
    return int(name)
