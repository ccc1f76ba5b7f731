from epf_cli.cli import options
from epf_cli.cli.shared import Common, with_common_options


@with_common_options
def command(common: Common, minutes: options.Minutes = 60) -> None:
    """Merge all sources into one aligned table, and report on its quality."""
    from epf_cli.cache.prepared import prepared_table
    from epf_cli.cache.quality import quality
    from epf_cli.reports.data import prepare_report

    assert minutes is not None
    market = common.store.market
    table = prepared_table(common.store, minutes)
    common.deliver(
        "prepared", table.reset_index(), prepare_report(table, quality(table, market), market, minutes)
    )


EXAMPLE = "epf prepare --resolution 15 -o prepared.parquet"
