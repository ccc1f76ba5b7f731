"""Which inputs a model used, and which were held and not used."""

from collections.abc import Iterable, Sequence

from epf_cli.data.catalogue import variable_of
from epf_cli.data.inputs import PRICE, Input
from epf_cli.reports.report import Text


def input_line(model: str, used: Sequence[Input], held: Iterable[Input]) -> Text:
    """A neighbour is named as a whole, as used if any of its columns is."""
    zones = {one.zone for one in used if one.zone}
    unused = [one for one in held if one not in used and one.zone not in zones]
    line = f"Inputs of {model}: {_spelled([PRICE, *used])}."
    return Text(f"{line} Held and not used: {_spelled(unused)}." if unused else line)


def left_out_lines(names: Sequence[str]) -> list[Text]:
    return [Text(f"Left out by --without: {', '.join(names)}.")] if names else []


def _spelled(inputs: Sequence[Input]) -> str:
    own = [one for one in inputs if not one.zone]
    parts = {
        "": _by_variable(one.column for one in own if not one.is_outlook),
        "the outlook of ": _by_variable(one.column for one in own if one.is_outlook),
        "data of ": list(dict.fromkeys(one.zone for one in inputs if one.zone)),
    }
    return "; ".join(opening + ", ".join(items) for opening, items in parts.items() if items)


def _by_variable(columns: Iterable[str]) -> list[str]:
    """Weather at many places would fill the screen."""
    groups: dict[tuple[str, bool], list[str]] = {}
    for column in columns:
        groups.setdefault((variable_of(column) or column, "__" in column), []).append(column)
    return [
        same[0] if len(same) == 1 else f"{name} at {len(same)} places" for (name, _), same in groups.items()
    ]
