"""The options that choose models and their inputs."""

from typing import TYPE_CHECKING, Annotated

import typer

from epf_cli.cli.shared import Common, completing
from epf_cli.models.table import MODELS, ModelChoice

if TYPE_CHECKING:
    from epf_cli.cache.store import Store

OWN_MODEL = "Or a vendor, your own package.module:Class, or a combination like auto+acme."

Model = Annotated[
    str, typer.Option(help=f"One of {', '.join(MODELS)}. {OWN_MODEL}", autocompletion=completing(MODELS))
]
Without = Annotated[
    str,
    typer.Option(
        metavar="NAME,...",
        help="Leave out neighbours, outlook, exaa, fuels, a neighbour or any column.",
        show_default=False,
        autocompletion=completing(["neighbours", "outlook", "exaa", "fuels"]),
    ),
]


def typed_list(text: str) -> list[str]:
    """Letter case is kept, since it counts in the name of a class."""
    return list(dict.fromkeys(part.strip() for part in text.split(",") if part.strip()))


def chosen_model(store: "Store", typed: str) -> ModelChoice:
    """The model with its saved settings. A user's class is imported."""
    from epf_cli.cache.tuned import saved_choice

    return saved_choice(store, ModelChoice.typed(typed))


def market_stores(common: Common) -> list["Store"]:
    """A store for each market of `--market DE,FR`. The first is `common.store` from here on."""
    from epf_cli.cache.store import Store

    common.market, *others = typed_list(common.market or "") or [common.market or ""]
    stores = [common.store, *(Store(common.store.cache, name) for name in others)]
    return list({store.market.name: store for store in stores}.values())
