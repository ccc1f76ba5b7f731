"""Several markets' data, with the same inputs left out and at the same moment."""

from collections.abc import Sequence

from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.data.dataset import MarketData
from epf_cli.data.view import Known
from epf_cli.errors import BadInputError
from epf_cli.forecasting.from_cache import Issued, known_at
from epf_cli.forecasting.issue import traded_minutes


def load_without(stores: Sequence[Store], left_out: Sequence[str]) -> list[MarketData]:
    """Each market's data from the cache, less the inputs that are left out."""
    return all_without([load(store) for store in stores], left_out)


def all_without(datasets: Sequence[MarketData], left_out: Sequence[str]) -> list[MarketData]:
    """Leaves inputs out of each market that has them. A name that none of them has is refused."""
    datasets = list(datasets)
    for name in left_out:
        refusals = []
        for place, data in enumerate(datasets):
            try:
                datasets[place] = data.without([name])
            except BadInputError as refusal:
                refusals.append(refusal)
        if len(refusals) == len(datasets):
            raise refusals[0]
    return datasets


def shared_minutes(views: Sequence[Known]) -> int:
    """Quarter hours only if all the markets traded them, so that each weighs the same in a pooled score."""
    return max(map(traded_minutes, views))


def shared_moment(datasets: Sequence[MarketData], issued: Issued) -> Issued:
    """With several markets, `latest` is the latest moment of the market whose prices end first."""
    if issued == "latest" and len(datasets) > 1:
        return min(known_at(data, issued).issued for data in datasets)
    return issued
