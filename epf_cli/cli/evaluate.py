from datetime import datetime, time, timedelta
from typing import Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.shared import Common, comma_list, completing, progress, with_common_options
from epf_cli.errors import BadInputError
from epf_cli.market.choices import Inputs
from epf_cli.models.table import MODELS, ModelChoice

_USUAL_SPAN = timedelta(days=27)


@with_common_options
def command(
    common: Common,
    model: Annotated[
        str, typer.Option(help=f"Any of {', '.join(MODELS)}, with commas.", autocompletion=completing(MODELS))
    ] = "auto,naive",
    first: options.FirstDay = None,
    last: options.LastDay = None,
    every: Annotated[int, typer.Option(min=1, help="Days between forecasts, counted from --from.")] = 1,
    issue_time: Annotated[
        str, typer.Option(metavar="HH:MM", help="When each is issued, in market time.")
    ] = "11:30",
    scenario: Annotated[
        str | None, typer.Option(metavar="1,2,3", help="The scenario paper's weeks instead.")
    ] = None,
    days: options.Days = 7,
    minutes: options.Minutes = None,
    inputs: options.InputsOption = Inputs.AS_ISSUED,
) -> None:
    """Backtest models on past days, and score them.

    --from and --to bound each forecast's first day. The default is the last four weeks that can be scored.
    """
    choices = [ModelChoice(name) for name in comma_list(model) or [model]]
    if scenario is not None and (first or last):
        raise BadInputError("Give either --scenario, or --from and --to.")

    from epf_cli.cache.prepared import load
    from epf_cli.evaluation.backtest import backtest, price_days, rolling_origins, scenario_origins
    from epf_cli.evaluation.scenarios import scenario_number
    from epf_cli.forecasting.saved_state import SavedMemo
    from epf_cli.market.clock import parse_day
    from epf_cli.reports.evaluation import evaluation_report

    data = load(common.store)
    if scenario is not None:
        origins = scenario_origins(
            data, [scenario_number(name) for name in comma_list(scenario) or [""]], inputs
        )
    else:
        last_day = parse_day(last, "--to") if last else price_days(data)[1] - timedelta(days=days - 1)
        first_day = parse_day(first, "--from") if first else last_day - _USUAL_SPAN
        last_day = last_day if last else max(last_day, first_day)
        origins = rolling_origins(data, first_day, last_day, every, _clock_time(issue_time), inputs)
    result = backtest(data, origins, choices, days, minutes, SavedMemo(common.store), progress)
    common.deliver("backtest", result.table, evaluation_report(result, data))


def _clock_time(text: str) -> time:
    try:
        return datetime.strptime(text, "%H:%M").time()
    except ValueError:
        raise BadInputError(
            f"--issue-time {text!r} is not a time of day. Type it like --issue-time 08:00."
        ) from None


EXAMPLE = "epf evaluate --model auto,naive --from 2024-01-01 --to 2024-12-25 -o backtest.parquet"
