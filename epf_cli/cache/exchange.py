"""`[exchange]` in `epf.toml`: what the user's exchange takes as orders.

The default lot and tick are from article 8000099614 at support.nordpoolgroup.com, and exclusive groups from
8000089253. A block's 900 MW are from a third party's summary of Nord Pool's specifications of February 2026:
flex-wiki.pages.dev/wiki/source-nord-pool-rulebook-2026.
"""

from typing import Any

from pydantic import Field, FiniteFloat

from epf_cli.cache.section import Section


class Exchange(Section):
    price_tick: float = Field(default=0.01, ge=0.001, le=100)
    lot_mw: float = Field(default=0.1, ge=0.001, le=100)
    block_mw: float = Field(default=900, ge=0)
    blocks_per_group: int = Field(default=24, ge=1, le=1000)
    groups: int | None = Field(default=None, ge=0)
    """How many exclusive groups the whole portfolio may have. None sets no limit."""
    unbroken_blocks: bool = False
    """Whether a block needs a quantity in every period from its first to its last."""
    price_floor: FiniteFloat | None = None
    price_ceiling: FiniteFloat | None = None


ALL_MARKETS = ""


def by_market(table: Any) -> Any:
    """`[exchange]` holds keys for all markets, and tables such as `[exchange.RS]` that add to them."""
    if not isinstance(table, dict):
        return table
    own = {name: keys for name, keys in table.items() if isinstance(keys, dict)}
    shared = {key: value for key, value in table.items() if key not in own}
    return {ALL_MARKETS: shared} | {name: shared | keys for name, keys in own.items()}
