from typing import Annotated

import typer

from epf_cli.cli.fetch import Sources
from epf_cli.cli.shared import Common, comma_list, warn, with_common_options


@with_common_options
def command(
    common: Common,
    online: Annotated[bool, typer.Option("--online", help="Also send each source one request.")] = False,
    sources: Sources = None,
) -> None:
    """Show what the cache holds, how fresh it is, the last run and the live record."""
    from epf_cli.operations.status import status
    from epf_cli.reports.status import status_report

    store = common.store
    found = status(store, online, comma_list(sources or ",".join(store.cache.settings.run.sources)))
    for warning in found.warnings:
        warn(warning)
    if found.inputs.empty:
        # A mistyped --cache should not come into being by being looked at.
        common.present(found.inputs, status_report(found))
    else:
        common.deliver("status", found.inputs, status_report(found))


EXAMPLE = "epf status --market DE --online"
