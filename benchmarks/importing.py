"""How long `epf import` takes, as a whole process, for six years of German data in each format."""

import pandas as pd

from benchmarks.support import print_table, reference, scratch_store, timed_command
from epf_cli.reports.export import write_table

_ZONE = "Europe/Berlin"


def main() -> None:
    hourly = pd.read_parquet(reference("de/market.parquet"))
    quarters = hourly.set_index("time").resample("15min").ffill().reset_index()
    rows = []
    for name, table in (
        ("hours.parquet", hourly),
        ("hours.csv", hourly),
        ("hours-german.csv", hourly),
        ("hours.xlsx", hourly),
        ("quarters.csv", quarters),
    ):
        with scratch_store("DE") as store:
            path = store.cache.path / name
            if "german" in name:
                wall = table["time"].dt.tz_convert(_ZONE).dt.strftime("%d.%m.%Y %H:%M")
                table.assign(time=wall).to_csv(path, sep=";", decimal=",", index=False)
            else:
                write_table(table, path, _ZONE)
            seconds, megabytes = timed_command(store, "import", path, "--timezone", _ZONE)
        rows.append({"file": name, "rows": len(table), "seconds": seconds, "peak MB": round(megabytes)})
    print_table(f"Importing {hourly.shape[1] - 1} columns into an empty cache", rows)


if __name__ == "__main__":
    main()
