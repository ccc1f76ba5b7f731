"""Writing a GRIB 2 message with simple packing, after WMO's Manual on Codes, volume I.2."""

import struct
from datetime import datetime
from functools import cache

import numpy as np

# The parameter's category and number, the kind of level, and its height in metres or its pressure in pascals.
PARAMETERS = {
    "2t": (0, 0, 103, 2),
    "10u": (2, 2, 103, 10),
    "100u": (2, 2, 103, 100),
    "100v": (2, 3, 103, 100),
    "ssrd": (4, 7, 1, 0),
    "u at 100 hPa": (2, 2, 100, 10_000),
    "v at 100 hPa": (2, 3, 100, 10_000),
}
OLD_TABLES, NEW_TABLES = 32, 34
"""Versions of the code tables. From 34 on, ecCodes calls the wind at 100 m u and v, at a height level."""
_ECMWF, _BITS = 98, 16


def _signed(number, size):
    """GRIB keeps the sign in the first bit."""
    return (abs(round(number)) | int(number < 0) << (8 * size - 1)).to_bytes(size)


def _section(number, content):
    return struct.pack(">IB", len(content) + 5, number) + content


def _moment(time):
    return struct.pack(">HBBBBB", time.year, time.month, time.day, time.hour, 0, 0)


def _grid(latitudes, longitudes):
    def corner(end):
        return _signed(latitudes[end] * 1e6, 4) + _signed(longitudes[end] % 360 * 1e6, 4)

    spacing = round((latitudes[0] - latitudes[1]) * 1e6)
    return (
        struct.pack(">BIBBHB", 0, len(latitudes) * len(longitudes), 0, 0, 0, 6)
        + b"\xff" * 15
        + struct.pack(">IIII", len(longitudes), len(latitudes), 0, 2**32 - 1)
        + corner(0)
        + b"\x30"
        + corner(-1)
        + struct.pack(">IIB", spacing, spacing, 0)
    )


def _product(name, run, valid):
    category, number, level, height = PARAMETERS[name]
    step, is_sum = int((valid - run).total_seconds() // 3600), name == "ssrd"
    start = struct.pack(
        ">HHBBBBBHBBI", 0, 8 * is_sum, category, number, 2, 255, 158, 0, 0, 1, step * (not is_sum)
    )
    levels = struct.pack(">BBI", level, 0, height) + b"\xff" * 6
    summed = _moment(valid) + struct.pack(">BIBBBIBI", 1, 0, 1, 2, 1, step, 255, 0)
    return start + levels + summed * is_sum


def message(name, run, valid, latitudes, longitudes, values, tables=OLD_TABLES):
    """`values` are [latitude, longitude], from north to south and from west to east."""
    lowest = float(np.nextafter(np.float32(values.min()), np.float32(-np.inf)))
    exponent = int(np.ceil(np.log2(max(values.max() - lowest, 1) / (2**_BITS - 1))))
    packing = (
        struct.pack(">IHf", values.size, 0, lowest) + _signed(exponent, 2) + struct.pack(">HBB", 0, _BITS, 0)
    )
    sections = [
        _section(1, struct.pack(">HHBBB", _ECMWF, 0, tables, 0, 1) + _moment(run) + bytes([0, 1])),
        # ECMWF's own section: an operational forecast.
        _section(2, struct.pack(">HHHH", 1, 1, 9, 1025) + b"0001"),
        _section(3, _grid(latitudes, longitudes)),
        _section(4, _product(name, run, valid)),
        _section(5, packing),
        _section(6, b"\xff"),
        _section(7, np.rint((values - lowest) / 2.0**exponent).astype(">u2").tobytes()),
    ]
    body = b"".join(sections) + b"7777"
    return b"GRIB" + struct.pack(">HBBQ", 0, 0, 2, 16 + len(body)) + body


@cache
def index_keys(name, tables):
    """What an index says of a field. ecCodes reads that from a message, so it is not our own guess."""
    import eccodes

    moment, axis = datetime(2026, 1, 1), np.array([1.0, 0.0])
    handle = eccodes.codes_new_from_message(
        message(name, moment, moment, axis, axis[::-1], np.ones((2, 2)), tables)
    )
    keys = {
        key: eccodes.codes_get_string(handle, f"mars.{key}")
        for key in ("class", "type", "stream", "levtype", "levelist")
        if eccodes.codes_is_defined(handle, f"mars.{key}")
    }
    return keys | {"param": eccodes.codes_get(handle, "shortName")}
