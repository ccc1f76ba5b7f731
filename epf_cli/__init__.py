"""Day-ahead electricity price forecasts for the next seven days.

`forecast`, `paths`, `backtest` and `score` work on pandas tables, and need no cache.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from epf_cli.errors import BadInputError, DataWarning, EpfError
    from epf_cli.explanation.notebook import shap_explanation
    from epf_cli.library import backtest, forecast, paths, score
    from epf_cli.market.zones import Market

__version__ = "0.2.0"
__all__ = [
    "BadInputError",
    "DataWarning",
    "EpfError",
    "Market",
    "backtest",
    "forecast",
    "paths",
    "score",
    "shap_explanation",
]

_HOMES = {
    **dict.fromkeys(("BadInputError", "DataWarning", "EpfError"), "errors"),
    **dict.fromkeys(("backtest", "forecast", "paths", "score"), "library"),
    "Market": "market.zones",
    "shap_explanation": "explanation.notebook",
}


def __getattr__(name: str) -> object:
    """Numeric libraries load on first use, so that `epf --help` stays quick."""
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
