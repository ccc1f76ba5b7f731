"""Open-Meteo: modelled weather for any zone. Its free tier is non-commercial, so it is never assumed."""

import json
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time
from functools import partial

import numpy as np
import pandas as pd

from epf_cli.cache.batch import Batch, Resolution
from epf_cli.market import clock
from epf_cli.market.clock import DAY, HOUR
from epf_cli.sources.services.base import Days, Download, Feed, FetchContext, Service
from epf_cli.sources.services.link import Access, Pace, RefusedKeyError
from epf_cli.sources.services.places import PLACES

NAME = "open-meteo"
_LIVE, _PAST, _PREVIOUS_RUNS = _HOSTS = tuple(
    f"{name}.open-meteo.com" for name in ("api", "historical-forecast-api", "previous-runs-api")
)
# Asked for no model, the service blends several by place and lead, and the wind steps where they meet.
# It has ECMWF's open data with wind at 100 m from March 2024, and for the years before, the same model's
# finer grid, but no previous runs of that.
_MODEL, _EARLIER_MODEL = "ecmwf_ifs025", "ecmwf_ifs"
_FIRST_PAST_DAY, _FIRST_MODEL_DAY = date(2022, 1, 1), date(2024, 3, 15)
# The live host has the last weeks too, and is the only one in the cheaper paid plan.
_LIVE_PAST = 30 * DAY
_OUTLOOK_DAYS, _PREVIOUS_DAYS = 10, 7
_VARIABLES = {
    "temperature_2m": "temperature",
    "wind_speed_100m": "wind_speed_100m",
    "shortwave_radiation": "radiation",
    "dew_point_2m": "dew_point",
    "pressure_msl": "pressure",
    "wind_speed_10m": "wind_speed",
}
# Each costs seven times over in the archive, so only what a forecast rests on is asked of it.
_ARCHIVED = list(_VARIABLES)[:3]
_FACTORS = {"°C": 1, "hPa": 1, "W/m²": 1, "m/s": 1, "km/h": 1 / 3.6}
_ARCHIVE_ISSUE_TIME = time(7, tzinfo=UTC)
# A run is published about this long after it starts.
_RUN_DELAY = 8 * HOUR
# It writes these for a place that it has no grid cell for, although JSON has no such word.
_BARE_NAN = re.compile(r"(?<=[:,\[])\s*-?nan(?=\s*[,\]}])")


def parse(reply: dict, names: Sequence[str]) -> pd.DataFrame:
    """One place's series under Open-Meteo's names and stamps, in our units."""
    hourly, units = reply["hourly"], reply["hourly_units"]
    if units["time"] == "unixtime":
        times = pd.to_datetime(hourly["time"], unit="s", utc=True)
    else:
        # One offset holds for the whole reply, even across a clock change.
        times = pd.to_datetime(hourly["time"], utc=True) - pd.Timedelta(seconds=reply["utc_offset_seconds"])
    series = {name: np.array(hourly[name], float) for name in names if name in hourly}
    return pd.DataFrame(
        {
            name: values * _FACTORS[units[name]]
            for name, values in series.items()
            if np.isfinite(values).any()
        },
        times.as_unit("us").rename("time"),
    )


def columns_of(place: str, series: pd.DataFrame) -> pd.DataFrame:
    """Our names and stamps, for rows that are hours or pairs of a run and an hour."""
    columns = {}
    for name, values in series.items():
        if name == "shortwave_radiation":
            # It is the mean of the hour before its stamp.
            keys = values.index.to_frame()
            earlier = keys.assign(time=keys["time"] - HOUR).set_index(list(keys)).index
            values = values.set_axis(earlier)
        columns[f"{place}__{_VARIABLES[name]}"] = values
    return pd.DataFrame(columns).round(2)


def _ask(
    context: FetchContext, host: str, names: Sequence[str], first: date, last: date, model: str = _MODEL
) -> dict[str, pd.DataFrame]:
    """Each place's series over whole UTC days. A place that the service has nothing for is left out."""
    places, key = PLACES[context.market.name], context.link.access.key
    asked = {
        "latitude": ",".join(str(place.latitude) for place in places),
        "longitude": ",".join(str(place.longitude) for place in places),
        "hourly": ",".join(names),
        "start_date": first,
        "end_date": last,
        "timezone": "GMT",
        "timeformat": "unixtime",
        "wind_speed_unit": "ms",
        "models": model,
    }
    calls = len(places) * max(1, len(names) / 10 * max(1, ((last - first).days + 1) / 14))
    headers = {"X-Api-Key": key} if key else {}
    text = context.link.get("/v1/forecast", asked, headers=headers, host=host, calls=calls).text
    reply = json.loads(_BARE_NAN.sub("null", text))
    replies = reply if isinstance(reply, list) else [reply]
    answered = zip(places, replies, strict=True)
    return {place.name: parse(one, names) for place, one in answered if "hourly" in one}


def _table(series: dict[str, pd.DataFrame]) -> pd.DataFrame:
    tables = [columns_of(place, one) for place, one in series.items() if one.size]
    return pd.concat(tables, axis=1, sort=True) if tables else pd.DataFrame()


def _download(values: pd.DataFrame) -> Download:
    return Download([Batch(NAME, Resolution.HOUR, values)] if values.size else [])


def _past(context: FetchContext, host: str, model: str, days: Days) -> Download:
    return _download(_table(_ask(context, host, list(_VARIABLES), days[0] - DAY, days[-1] + DAY, model)))


def _outlook(context: FetchContext, newest_held: pd.DataFrame | None, days: Days) -> Download:
    """The reply names no run, so it counts as issued when it is first seen."""
    today = context.now.date()
    values = _table(_ask(context, _LIVE, list(_VARIABLES), today, today + _OUTLOOK_DAYS * DAY))
    if values.empty:
        return Download()
    values = values[values.index > context.now - HOUR].dropna(how="all")
    if newest_held is not None and newest_held.reindex_like(values).equals(values):
        return Download(up_to_date=True)
    return _download(pd.concat({context.now: values}, names=["issued"]))


def rebuilt_runs(previous: pd.DataFrame, days: Days) -> pd.DataFrame:
    """For each day's morning, what the runs that were out by then said of the hours to come.

    `_previous_day3` is what was said 72 hours before each hour, so a morning's outlook is pieced together
    from all seven. Where one has a gap an older run stands in, never a newer one.
    """
    mornings = pd.DatetimeIndex([datetime.combine(day, _ARCHIVE_ISSUE_TIME) for day in days]).as_unit("us")
    leads = pd.timedelta_range(HOUR, _PREVIOUS_DAYS * DAY - _RUN_DELAY, freq="h", unit="us")
    issued, lead = mornings.repeat(len(leads)), pd.TimedeltaIndex(np.tile(leads, len(mornings)))
    days_before = np.ceil((lead + _RUN_DELAY) / DAY).astype(int)
    columns = {}
    for name in _ARCHIVED:
        by_age = previous.reindex(columns=_previous_names(name)).bfill(axis="columns").reindex(issued + lead)
        columns[name] = by_age.to_numpy()[np.arange(len(lead)), days_before - 1]
    return pd.DataFrame(columns, pd.MultiIndex.from_arrays([issued, issued + lead], names=["issued", "time"]))


def _previous_names(name: str) -> list[str]:
    return [f"{name}_previous_day{age}" for age in range(1, _PREVIOUS_DAYS + 1)]


def _archive(context: FetchContext, days: Days) -> Download:
    names = [previous for name in _ARCHIVED for previous in _previous_names(name)]
    series = _ask(context, _PREVIOUS_RUNS, names, days[0], days[-1] + (_PREVIOUS_DAYS - 1) * DAY)
    return _download(_table({place: rebuilt_runs(one, days) for place, one in series.items()}))


def _if_in_plan(read: Callable[[Days], Download], days: Days) -> Download:
    """A key that is simply wrong has by now been refused by the live host, which is asked first."""
    try:
        return read(days)
    except RefusedKeyError:
        return Download(notes=["The archives refused the key. They need the Professional plan."])


def _feeds(context: FetchContext) -> list[Feed]:
    today, timezone = context.today, context.market.timezone
    issued, newest = context.store.outlook_issues(NAME), None
    days_with_runs = set(clock.market_days(issued, timezone).date)
    for batch in context.store.outlooks(NAME, 1):
        newest = batch.values.loc[batch.values.index.unique("issued").max()]
    columns = [
        f"{place.name}__{name}" for place in PLACES[context.market.name] for name in _VARIABLES.values()
    ]
    recent, archive = partial(_past, context, _LIVE, _MODEL), partial(_if_in_plan, partial(_archive, context))
    eras = (
        (_MODEL, _FIRST_MODEL_DAY, today - _LIVE_PAST - DAY),
        (_EARLIER_MODEL, _FIRST_PAST_DAY, _FIRST_MODEL_DAY - DAY),
    )
    live = [
        Feed("outlook", partial(_outlook, context, newest), today, today),
        Feed("recent weather", recent, today - DAY, today - _LIVE_PAST, columns=columns),
    ]
    # The archives of a few neighbours would use up a day's allowance of calls.
    if context.is_neighbour:
        return live
    return [
        *live,
        *(
            Feed(
                "past weather",
                partial(_if_in_plan, partial(_past, context, _PAST, model)),
                last,
                first,
                columns,
                most_days=366,
            )
            for model, first, last in eras
        ),
        Feed("past outlooks", archive, today - DAY, _FIRST_MODEL_DAY, most_days=92, done=days_with_runs),
    ]


SERVICE = Service(
    NAME,
    Access(
        _HOSTS,
        "EPF_OPEN_METEO_URL",
        "OPEN_METEO_API_KEY",
        key_host_prefix="customer-",
        # The free tier allows 600 a minute, weighted by places, series and days.
        pace=Pace(per_minute=300, burst=150),
    ),
    "CC BY 4.0, Open-Meteo.com; without a paid key, for non-commercial use only.",
    serves=lambda market: market.name in PLACES,
    feeds=_feeds,
    probe=lambda context: _ask(context, _LIVE, ["temperature_2m"], context.today, context.today),
)
