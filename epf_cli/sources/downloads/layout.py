"""What every publisher's module hands back, and the names that they share."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from epf_cli.errors import BadInputError
from epf_cli.sources.areas import wrong_market
from epf_cli.sources.keys import label_of
from epf_cli.sources.options import Contents, ReadOptions
from epf_cli.sources.shapes import Timed
from epf_cli.sources.sheet import Sheet


@dataclass(frozen=True)
class Extract:
    """Rows of a file in which no time comes twice, and the columns to take from them."""

    sheet: Sheet
    columns: dict[str, str]
    """epf's names, by header."""
    options: ReadOptions


@dataclass(frozen=True)
class Publisher:
    name: str
    source: str
    recognises: Callable[[Sheet], bool]
    layout: Callable[[Sheet, Timed], list[Extract] | None]
    """None leaves a file of theirs that holds nothing known to be read as a plain table."""
    habits: Callable[[Sheet], Mapping[str, Any]] = lambda _: {}
    """The fields of `ReadOptions` that the format settles. They hold even with `--column`."""


WEATHER_DRIVEN = {
    Contents.SOLAR: "solar",
    Contents.ONSHORE: "wind_onshore",
    Contents.OFFSHORE: "wind_offshore",
}
GENERATION_NAMES = {
    Contents.ACTUAL: "gen_{}",
    Contents.FORECAST: "{}_forecast",
    Contents.INTRADAY: "{}_forecast_intraday",
}

_IN_FILE_NAME = {
    Contents.ACTUAL: "actual|realisiert",
    Contents.FORECAST: "^(?!.*intraday).*(forecast|prognos)",
    Contents.INTRADAY: "intraday",
    Contents.SOLAR: "(?<!wind.)(?<!wind.and.)solar",
    Contents.ONSHORE: "onshore",
    Contents.OFFSHORE: "offshore",
}
_IN_COLUMN_NAME = {Contents.ACTUAL: "^load$|^gen_", Contents.FORECAST: "forecast$"}
# As ENTSO-E, SMARD and Energy-Charts call them, in English and German.
PLANTS = {
    "biomass": "Biomass, Biomasse",
    "coal_gas": "Fossil coal-derived gas, Kohlegas",
    "gas": "Fossil gas, Erdgas",
    "geothermal": "Geothermal, Geothermie",
    "hard_coal": "Fossil hard coal, Hard coal, Steinkohle",
    "hydro": "Hydropower, Wasserkraft",
    "hydro_reservoir": "Hydro water reservoir, Speicherwasser",
    "hydro_run_of_river": (
        "Hydro run-of-river, Hydro run-of-river and poundage, Hydro run-of-river and pondage, Laufwasser"
    ),
    "lignite": "Fossil brown coal/lignite, Lignite, Braunkohle",
    "marine": "Marine",
    "nuclear": "Nuclear, Kernenergie",
    "oil": "Fossil oil, Öl",
    "oil_shale": "Fossil oil shale",
    "other": "Other, Others, Andere, Sonstige",
    "other_conventional": "Other conventional, Sonstige Konventionelle",
    "other_renewable": "Other renewable, Other renewables, Sonstige Erneuerbare",
    "peat": "Fossil peat",
    "pumped_storage": "Hydro pumped storage, Pumpspeicher",
    "solar": "Solar, Photovoltaics, Photovoltaik",
    "storage": "Energy storage",
    "waste": "Waste, Müll",
    "wind_offshore": "Wind offshore",
    "wind_onshore": "Wind onshore",
}


def words(label: str) -> str:
    """A header's words before its unit, in lower case and parted by single spaces."""
    return " ".join(re.findall(r"[^\W_]+", label.partition("[")[0].lower()))


_PLANT_NAMES = {words(name): plant for plant, names in PLANTS.items() for name in names.split(", ")}


def plant_of(label: str) -> str | None:
    """The `<type>` in `gen_<type>` for a kind of power plant."""
    return _PLANT_NAMES.get(words(label))


def labels(sheet: Sheet) -> set[str]:
    return set(map(label_of, sheet.cells))


def of_areas(sheet: Sheet, table: Timed, known: Mapping[str, tuple[str, str]]) -> list[Extract] | None:
    """The market's columns among those `known`, each with its name and area. Of two for a name, the first."""
    market = table.market
    headers: dict[str, str] = {}
    for header, (name, area) in known.items():
        if area == market.name:
            headers.setdefault(name, header)
    if known and not headers:
        raise wrong_market(sheet, [area for _, area in known.values()], market)
    columns = {header: name for name, header in headers.items()}
    return [Extract(sheet, columns, table.options)] if columns else None


def named_contents(sheet: Sheet, choices: Collection[Contents]) -> set[Contents]:
    return {choice for choice in choices if re.search(_IN_FILE_NAME[choice], sheet.path.stem.lower())}


def settle(sheet: Sheet, holds: Contents | None, choices: list[Contents], question: str) -> Contents:
    """Which of the `choices` a file holds, where its header is silent: by `--holds`, or by its name."""
    if holds in choices:
        return holds
    named = named_contents(sheet, choices)
    if len(named) == 1:
        return named.pop()
    options = " or ".join(f"--holds {choice}" for choice in choices)
    raise sheet.error(f"neither the header nor the file's name says {question}. Say which, with {options}.")


def check_holds(holds: Contents, columns: Collection[str]) -> None:
    """`--holds` settles what a header leaves open. It is refused where the header says otherwise."""
    if not any(re.search(_IN_COLUMN_NAME.get(holds, holds), name) for name in columns):
        raise BadInputError(
            f"--holds {holds} does not fit the header, which gives {', '.join(dict.fromkeys(columns))}. "
            'To overrule it, name each column with --column "HEADER=NAME".'
        )
