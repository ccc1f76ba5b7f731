"""A report as one HTML file that opens offline."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from epf_cli import __version__
from epf_cli.cache.files import replacing
from epf_cli.reports.report import Chart, Report, Table


def write_page(report: Report, path: Path, timezone: str) -> None:
    templates = Environment(
        loader=PackageLoader("epf_cli.reports"), autoescape=True, undefined=StrictUndefined
    )
    templates.tests |= {"table": lambda b: isinstance(b, Table), "chart": lambda b: isinstance(b, Chart)}
    templates.filters["plotted"] = _plotted
    page = templates.get_template("page.html").render(
        report=report, timezone=timezone, plotly=Markup(get_plotlyjs()), version=__version__
    )
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8")


def _plotted(chart: Chart) -> Markup:
    config = {"displayModeBar": False, "responsive": True}
    return Markup(chart.draw().to_html(full_html=False, include_plotlyjs=False, config=config))
