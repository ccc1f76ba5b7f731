from epf_cli.cli.shared import Common, with_common_options


@with_common_options
def command(common: Common) -> None:
    """List the imports and fetches of all markets, or of --market, and what each changed."""
    from epf_cli.cache.history import CacheHistory
    from epf_cli.reports.history import history_report, history_table

    store = common.store
    with store.cache.reading():
        table = history_table(CacheHistory(store.cache), common.market and store.market.name)
    common.present(table, history_report(table))


EXAMPLE = "epf history --market DE"
