"""The figures on anomalies: python -m benchmarks.anomalies [combined] [spikes] [paper] [speed]"""

import subprocess
import sys
import time
from datetime import date, datetime

import pandas as pd
from sklearn.metrics import r2_score

from benchmarks.support import print_table, reference, run_parts, scratch_store, timed_command
from epf_cli.anomalies.detection import detect, load_region
from epf_cli.anomalies.names import Method
from epf_cli.cache.prepared import load
from epf_cli.cache.store import Store
from epf_cli.explanation.anomalies import explain_anomalies
from epf_cli.reports.anomalies import detection_report
from epf_cli.sources.importing import import_files

PAPER_HOURS = ("2023-02-09T08:00Z", "2024-03-31T23:00Z")
NOT_IN_PAPER = ["gen_biomass", "gen_coal"]
SPANS = {
    "DE": [(f"{year}-01-01", f"{year}-12-31") for year in range(2019, 2025)],
    "RO": [(f"{year}-01-01", f"{year}-12-31") for year in range(2022, 2025)],
}
WORST = 20

STOCK_STEPS = """
import sys
import pandas as pd
import shap
from sklearn.ensemble import IsolationForest, RandomForestRegressor
from sklearn.model_selection import train_test_split

table = pd.read_parquet(sys.argv[1])
table = table.fillna({name: 0 for name in table if name == "load" or name.startswith("gen_")}).ffill().bfill()
x, y = table.drop(columns="price"), table["price"]
flagged = IsolationForest(contamination=0.02, random_state=42).fit_predict(x) == -1
x_train, _, y_train, _ = train_test_split(x, y, test_size=0.2, random_state=42)
forest = RandomForestRegressor(random_state=42).fit(x_train, y_train)
shap.TreeExplainer(forest).shap_values(x[flagged])
"""


def paper_table() -> pd.DataFrame:
    """The paper's hours, and those of its columns that the data has."""
    with scratch_store("RO", "ro/market.parquet") as store:
        return load(store).hourly[slice(*map(pd.Timestamp, PAPER_HOURS))].drop(columns=NOT_IN_PAPER)


def extremes_found(hours: pd.DataFrame) -> dict[str, object]:
    flagged = hours["kind"] != "normal"
    return {
        "flagged": f"{flagged.mean():.1%}",
        "of 50 dearest": flagged[hours["price"].nlargest(50).index].sum(),
        "of 50 cheapest": flagged[hours["price"].nsmallest(50).index].sum(),
    }


def combined() -> None:
    rows = []
    for market, spans in SPANS.items():
        with scratch_store(market, f"{market.lower()}/market.parquet") as store:
            data = load(store)
        for span in spans:
            hours = detect(data, Method.COMBINED, *map(date.fromisoformat, span)).hours
            r2 = r2_score(hours["price"], hours["expected"])
            rows.append({"market": market, "span": " to ".join(span), **extremes_found(hours), "R²": r2})
    print_table("The default method", rows)


def spikes() -> None:
    rows = []
    with scratch_store("DE") as home:
        for path in reference("europe").glob("*.parquet"):
            if "outlook" not in path.name:
                import_files(Store(home.cache, path.stem), [path])
        for market in ("DE", "NL", "RO"):
            store = Store(home.cache, market)
            region = load_region(store)
            found = detect(region, Method.COMBINED, date(2024, 1, 1), date(2024, 12, 31))
            worst = found.events.query("kind == 'spike'").head(WORST)["event"]
            table = found.anomalies[found.anomalies["event"].isin(worst)]
            row: dict[str, object] = {"market": market}
            for name, data in (("alone", region.without(["neighbours"])), ("with the zones around", region)):
                stories = explain_anomalies(store, data, table).stories
                row[name] = f"{sum(story.unexplained_share for story in stories) / len(stories):.0%}"
            rows.append(row)
    print_table(f"The mean unexplained share of the {WORST} worst spikes of 2024", rows)


def paper() -> None:
    with scratch_store("RO", "ro/market.parquet") as store:
        data = load(store).without(NOT_IN_PAPER)
        detection = detect(data, Method.PAPER, *map(datetime.fromisoformat, PAPER_HOURS), fill_gaps=True)
        summary = detection_report(detection, data, store).summary
    counts = {"anomalies": summary["anomalies"], **summary["kinds"], **extremes_found(detection.hours)}
    print_table("The paper's method on the paper's hours", [counts])
    for name in ("r2", "importances", "shap", "means_by_kind", "by_hour", "by_weekday"):
        print_table(name, summary[name], digits=3)


def speed() -> None:
    with scratch_store("RO", "ro/market.parquet") as store:
        paper_table().to_parquet(path := store.cache.path / "paper.parquet")
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", STOCK_STEPS, path], check=True)
        stock = time.perf_counter() - started
        rows: list[dict[str, object]] = [{"steps": "the paper's, on stock libraries", "seconds": stock}]
        for method in Method:
            span = ["--from", PAPER_HOURS[0], "--to", PAPER_HOURS[1], "--without", ",".join(NOT_IN_PAPER)]
            span += ["--fill-gaps"] if method is Method.PAPER else []
            seconds, _ = timed_command(
                store, "detect-anomalies", "--method", method, *span, "-o", "a.parquet"
            )
            seconds += timed_command(store, "explain", "a.parquet", "-o", "drivers.parquet")[0]
            rows.append({"steps": f"epf, {method}", "seconds": seconds, "times faster": stock / seconds})
    print_table("Detecting and explaining 10,000 hours, as whole processes", rows, digits=1)


def main() -> None:
    run_parts(combined, spikes, paper, speed)


if __name__ == "__main__":
    main()
