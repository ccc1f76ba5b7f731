from pathlib import Path
from typing import Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.shared import Common, comma_list, completing, warn, with_common_options
from epf_cli.cli.workers import Jobs, Scheduler, logged_progress, workers
from epf_cli.errors import BadInputError
from epf_cli.market.choices import Inputs
from epf_cli.models.table import DEFAULT_MODEL, MODELS, ModelChoice


@with_common_options
def command(
    common: Common,
    model: Annotated[
        str,
        typer.Option(
            help=f"Any of {', '.join(MODELS)}, with commas. all is the scenario paper's nine.",
            autocompletion=completing([*MODELS, "all"]),
        ),
    ] = DEFAULT_MODEL,
    scenario: Annotated[
        str | None, typer.Option(metavar="1,2,3", help="The scenario paper's weeks, not the latest data.")
    ] = None,
    folds: Annotated[int, typer.Option(min=1, max=104, help="How many weeks choose the winner.")] = 3,
    grid: Annotated[
        Path | None,
        typer.Option(metavar="FILE.toml", help="The values to try, in place of the default grid."),
    ] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Try only so many of each grid, at random.")
    ] = None,
    inputs: options.InputsOption = Inputs.AS_ISSUED,
    save: Annotated[bool, typer.Option("--save", help="Write each winner into epf.toml.")] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Search for a model's best settings. Forecasts change only with --save."""
    from epf_cli.papers.scenario.weeks import PAPER_SCORES, scenario_number

    typed = (
        each for name in comma_list(model) or [model] for each in (PAPER_SCORES if name == "all" else [name])
    )
    models = [ModelChoice(name).name for name in dict.fromkeys(typed)]
    scenarios = [] if scenario is None else [scenario_number(name) for name in comma_list(scenario) or [""]]
    if save and inputs is not Inputs.AS_ISSUED:
        raise BadInputError(
            f"Settings chosen with --inputs {inputs} rest on hindsight, which no forecast has. "
            "Leave out --save or --inputs."
        )
    pool = workers(jobs, scheduler)

    from epf_cli.cache.prepared import load
    from epf_cli.cache.tuned import save_tuned
    from epf_cli.evaluation.grids import configurations, read_grids
    from epf_cli.evaluation.tuning import search, weeks_to_try
    from epf_cli.forecasting.memo import SavedMemo
    from epf_cli.reports.evaluation import HINDSIGHT
    from epf_cli.reports.tuning import tuning_report

    store, grids = common.store, read_grids(grid, models) if grid else {}
    candidates = {name: configurations(name, grids.get(name), trials) for name in models}
    data = load(store)
    weeks = weeks_to_try(data, scenarios, folds, inputs)
    study = search(data, weeks, candidates, SavedMemo(store), pool, logged_progress)
    saved = save_tuned(store, study.tuned.values()) if save else {}
    if common.table_to_stdout and inputs in HINDSIGHT:
        warn(HINDSIGHT[inputs])
    common.deliver("trials", study.trials, tuning_report(study, store.market, saved))


EXAMPLE = "epf tune --model lstm --scenario 2 -o trials.parquet"
