"""Weather observed at DWD's stations. wetterdienst reads the files; `Link` fetches them.

wetterdienst's own downloader would bring a second set of rules for retries, proxies and certificates, and
megabytes of station lists every day.
"""

from datetime import date, datetime
from functools import partial, reduce
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
import polars as pl
from wetterdienst.metadata.period import Period
from wetterdienst.model.metadata import ParameterModel
from wetterdienst.provider.dwd.observation.metadata import DwdObservationMetadata
from wetterdienst.provider.dwd.observation.parser import TRUE_LOCAL_TIME, parse_climate_observations_data
from wetterdienst.util.network import File

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.market.clock import DAY, HOUR
from epf_cli.sources.services.base import Days, Download, Feed, FetchContext
from epf_cli.sources.services.dwd_server import STATIONS, Station, dwd_service, listed, unpacked
from epf_cli.sources.services.link import Link, ServiceError

NAME = "dwd"
# Earlier stamps are partly in local time.
_FIRST_DAY = date(2000, 1, 1)
# The `recent` files hold about 500 days.
_RECENT = 490 * DAY
_WATTS_PER_M2 = 10_000 / 3600
"""From J/cm² in an hour."""
_HOURLY = DwdObservationMetadata.hourly
HOURLY_RADIATION = _HOURLY.solar.radiation_global


VARIABLES = {
    "wind_speed": _HOURLY.wind.wind_speed_mean,
    "temperature": _HOURLY.temperature_air.temperature_air_2m,
    "dew_point": _HOURLY.dew_point.temperature_dew_point_2m,
    "pressure": _HOURLY.pressure.pressure_air_sea_level,
    # Hourly radiation comes a month late, and serves only for history. These values come the next morning.
    "radiation": DwdObservationMetadata.minute_10.solar.radiation_global,
}


def parse(archive: bytes, parameter: ParameterModel, since: datetime) -> pd.Series:
    """One station's hourly values, by the start of the hour, from about `since` on."""
    with ZipFile(BytesIO(archive)) as files:
        (name,) = (name for name in files.namelist() if name.startswith("produkt"))
        product = File(name, unpacked(files, name), 200)
    columns = [parameter.name_original] + [TRUE_LOCAL_TIME] * (parameter is HOURLY_RADIATION)
    rows = (
        parse_climate_observations_data([product], parameter.dataset, Period.RECENT)
        .filter(pl.col("timestamp") >= since - HOUR)
        .select("timestamp", pl.col(columns).cast(pl.Float64))
        .collect()
    )
    times = pd.DatetimeIndex(rows["timestamp"].to_numpy(), tz="UTC", name="time").as_unit("us")
    values = pd.Series(rows[parameter.name_original].to_numpy(), times)
    if parameter is HOURLY_RADIATION:
        return _from_solar_hours(values, rows[TRUE_LOCAL_TIME].to_numpy()) * _WATTS_PER_M2
    values = values[~times.duplicated()]
    if parameter is VARIABLES["radiation"]:
        starts = values.index - pd.Timedelta(minutes=10)
        return values.groupby(starts.floor("h")).sum(min_count=6) * _WATTS_PER_M2
    return values


def _from_solar_hours(energy: pd.Series, solar_lead_minutes: np.ndarray) -> pd.Series:
    """Spreads each true solar hour over the two UTC hours that it touches.

    wetterdienst rounds an interval's end to the hour. How far solar time was ahead gives the minute back.
    """
    minute = -solar_lead_minutes % 60
    last_hour = energy.index - pd.to_timedelta((minute >= 30).astype(int), "h")
    shares = np.concatenate([minute / 60, 1 - minute / 60])
    parts = pd.DataFrame(
        {"energy": np.tile(energy, 2) * shares, "share": shares}, last_hour.append(last_hour - HOUR)
    )
    hours = parts.dropna().groupby(level=0).sum().rename_axis("time")
    # Solar time drifts, so an hour's parts may add up to a minute more or less.
    return (hours["energy"] / hours["share"]).where(hours["share"] > 0.95)


def _folder(parameter: ParameterModel, period: str) -> str:
    dataset = parameter.dataset
    folder = f"{dataset.resolution.value.value}/{dataset.name_original}/"
    period_folder = "" if parameter is HOURLY_RADIATION else f"{period}/"
    return f"/climate_environment/CDC/observations_germany/climate/{folder}{period_folder}"


def _archives(link: Link, folder: str) -> list[str]:
    if names := listed(link, folder, ".zip"):
        return names
    raise ServiceError("The folder lists no files.")


def _read(context: FetchContext, station: Station, variable: str, days: Days) -> Download:
    first_recent = context.today - _RECENT
    periods = ["recent"] if days[-1] >= first_recent else []
    if days[0] < first_recent:
        periods.append("historical")
    found = []
    for period in periods:
        is_old_radiation = variable == "radiation" and period == "historical"
        parameter = HOURLY_RADIATION if is_old_radiation else VARIABLES[variable]
        folder = _folder(parameter, period)
        found += [
            parse(context.link.get(folder + name).content, parameter, context.span(days)[0])
            for name in _archives(context.link, folder)
            if f"_{station.observation_id}_" in name
        ]
    if not found:
        return Download()
    values = reduce(pd.Series.combine_first, found).round(2).to_frame(f"{station.place}__{variable}")
    return Download([Batch(NAME, Resolution.HOUR, values)])


def _feeds(context: FetchContext) -> list[Feed]:
    # The historical files hold decades, some 200 MB in all, and a forecast needs none of them.
    is_backfill = context.scope.first or context.scope.last
    return [
        Feed(
            column := f"{station.place}__{variable}",
            partial(_read, context, station, variable),
            context.today - DAY,
            _FIRST_DAY if is_backfill else context.today - _RECENT,
            columns=[column],
            final_before=context.today - _RECENT,
        )
        for station in STATIONS
        for variable in VARIABLES
    ]


SERVICE = dwd_service(
    NAME, _feeds, lambda context: _archives(context.link, _folder(VARIABLES["wind_speed"], "recent"))
)
