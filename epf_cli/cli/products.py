from pathlib import Path
from typing import Annotated

import typer

from epf_cli.cli import options
from epf_cli.cli.file_options import with_file_options
from epf_cli.cli.model_options import Model, Without, chosen_model, market_stores, typed_list
from epf_cli.cli.shared import Common, warn, with_common_options
from epf_cli.models.table import DEFAULT_MODEL
from epf_cli.sources.options import ReadOptions


@with_common_options
@with_file_options
def command(
    common: Common,
    model: Model = DEFAULT_MODEL,
    issued: options.IssuedOption = None,
    quote: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PRODUCT=PRICE",
            help="Give the chance of settling above it: week-base=85, DE/FR:week-peak=12. May be repeated.",
        ),
    ] = None,
    position: Annotated[
        list[str] | None,
        typer.Option(metavar="PRODUCT=MW", help="Value a purchase, or with a minus a sale. May be repeated."),
    ] = None,
    profile: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Value a table of time and load in MW. A negative load is a sale."),
    ] = None,
    without: Without = "",
    *,
    reading: ReadOptions,
) -> None:
    """Price the days, the weekend and next week, base and peak, each with its band.

    --market DE,FR adds the spreads between the markets.
    """
    from epf_cli.forecasting import positions
    from epf_cli.forecasting.freshness import require_recent_prices
    from epf_cli.forecasting.from_cache import known_at, load_without, shared_moment
    from epf_cli.forecasting.memo import SavedMemo
    from epf_cli.forecasting.products import Curves, forecast_for_products, market_names, products_of
    from epf_cli.reports.products import products_report
    from epf_cli.reports.tuned import with_saved_settings

    stores, left_out = market_stores(common), typed_list(without)
    names = market_names([store.market for store in stores])
    choices = [chosen_model(store, model) for store in stores]
    datasets = load_without(stores, left_out)
    moment = shared_moment(datasets, options.issued(issued, common.store.market.timezone))
    views = [known_at(data, moment) for data in datasets]
    for view in views:
        require_recent_prices(view)

    def terms(texts: list[str] | None, option: str) -> list[positions.Term]:
        find = common.store.cache.settings.find_market
        return [
            positions.parse_term(text, option, names, products, lambda name: find(name).name)
            for text in texts or ()
        ]

    products = products_of(views)
    quotes, held = terms(quote, "--quote"), terms(position, "--position")
    for one in held:
        positions.check_position(one, names, products)
    profiles = {}
    for path in profile or ():
        profiles[str(path)], warnings = positions.read_profile(path, views[0], reading)
        for warning in warnings:
            warn(warning)

    memos = map(SavedMemo, stores)
    curves = Curves([forecast_for_products(*each) for each in zip(views, choices, memos, strict=True)])
    table = positions.products_table(curves, quotes)
    report = products_report(curves, table, positions.costs_table(curves, held, profiles), left_out)
    common.deliver("products", table, with_saved_settings(report, choices[:1], views[:1]))


EXAMPLE = "epf products --market DE,FR --quote week-base=85 -o products.parquet"
