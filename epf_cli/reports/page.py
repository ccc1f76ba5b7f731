"""A report as one HTML file that opens offline."""

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from plotly.offline import get_plotlyjs, get_plotlyjs_version

from epf_cli import __version__
from epf_cli.cache.files import write_text
from epf_cli.reports.report import Chart, Report, Sections, Table


def write_page(report: Report, path: Path, timezone: str) -> None:
    write_template("page.html", {"report": report, "title": report.title}, path, timezone)


def write_template(
    name: str, context: Mapping[str, Any], path: Path, timezone: str, shares_script: bool = False
) -> None:
    """With `shares_script`, Plotly's megabytes are kept once for all such pages of a folder."""
    if shares_script:
        script = path.with_name(f"plotly-{get_plotlyjs_version()}.js")
        if not script.exists():
            write_text(get_plotlyjs(), script)
        plotly = Markup('<script src="{}"></script>').format(script.name)
    else:
        plotly = Markup(f"<script>{get_plotlyjs()}</script>")
    write_text(_templates(timezone).get_template(name).render(context, plotly=plotly), path)


@cache
def _templates(timezone: str) -> Environment:
    """Compiling the templates takes longer than filling them, and a run may write dozens of pages."""
    templates = Environment(
        loader=PackageLoader("epf_cli.reports"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.tests |= {
        "table": lambda block: isinstance(block, Table),
        "chart": lambda block: isinstance(block, Chart),
        "sections": lambda block: isinstance(block, Sections),
        "numeric_in": lambda column, table: table.is_numeric(column),
    }
    templates.filters |= {"plotted": _plotted, "dates_whole": _dates_whole}
    templates.globals |= {"timezone": timezone, "version": __version__}
    return templates


def _dates_whole(text: str) -> Markup:
    """Keeps a narrow column from breaking a date at its hyphens."""
    return Markup(re.sub(r"\d{4}-\d\d-\d\d", r'<span class="word">\g<0></span>', str(escape(text))))


def _plotted(chart: Chart) -> Markup:
    """A box of the plot's height, and the plot as JSON for page.js to draw there."""
    plot = chart.draw()
    box = Markup('<div class="plot{}" style="height: {}px"></div>').format(
        " timeline" if plot.layout.meta else "", plot.layout.height
    )
    # Plotly spends six characters on each bracket of a tooltip's markup, which doubles a long chart's size.
    figure = json.dumps(json.loads(plot.to_json(validate=False)), separators=(",", ":"))
    # No user's text may end the script element, or open a comment in it.
    figure = figure.replace("</", "<\\/").replace("<!", "\\u003c!")
    return box + Markup(f'<script type="application/json">{figure}</script>')
