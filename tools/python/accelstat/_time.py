"""Durations and dates, from the forms that callers give to the socket's integers."""

import math
import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from fractions import Fraction
from zoneinfo import ZoneInfo

from .errors import InvalidArgument

Duration = float | str | timedelta  # Seconds, or text such as "250ms" or "1h30m".
Moment = int | str | date  # Unix seconds, ISO 8601 text, a date or a datetime.
Zone = str | tzinfo  # A name such as "Europe/Berlin", or an offset such as "+05:45".

_SECOND = 10**9
_YEAR_10000 = 253_402_300_800
_UNITS = {
    "ns": 1,
    "us": 10**3,
    "ms": 10**6,
    "s": _SECOND,
    "min": 60 * _SECOND,
    "m": 60 * _SECOND,
    "h": 3600 * _SECOND,
    "d": 86400 * _SECOND,
}
_PART = rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)}) ?"


def nanoseconds(duration: Duration) -> int:
    if isinstance(duration, timedelta):
        total = duration // timedelta(microseconds=1) * 1000
    elif isinstance(duration, str):
        if not re.fullmatch(f"({_PART})+", duration):
            raise InvalidArgument(f"{duration!r} is not a time such as '250ms', '1.5s' or '2h'")
        total = round(sum(Fraction(n) * _UNITS[unit] for n, unit in re.findall(_PART, duration)))
    else:
        total = round(duration * _SECOND) if math.isfinite(duration) else -1
    if not 0 <= total < 2**64:
        raise InvalidArgument(f"{duration!r} is not a time from 0 to 584 years")
    return total


def unix_seconds(moment: Moment, zone: tzinfo = UTC) -> int:
    """A moment with no time zone of its own is in `zone`, as it is for the programs."""
    if isinstance(moment, str):
        try:
            moment = datetime.fromisoformat(moment)
        except ValueError:
            raise InvalidArgument(
                f"{moment!r} is not a date such as '2025-03-01' or '2025-03-01T14:30+01:00'"
            ) from None
    if not isinstance(moment, date):
        if isinstance(moment, int | float) and 0 <= moment < _YEAR_10000:
            return int(moment)
        raise InvalidArgument(f"{moment!r} is not a date, nor Unix seconds before the year 10000")
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())


def time_zone(zone: Zone) -> tzinfo:
    if isinstance(zone, tzinfo):
        return zone
    try:
        if zone.startswith(("+", "-")):
            return datetime.strptime(zone, "%z").tzinfo or UTC
        return UTC if zone.upper() == "UTC" else ZoneInfo(zone)
    except (KeyError, OSError, ValueError):
        raise InvalidArgument(
            f"{zone!r} is not a time zone such as 'Europe/Berlin' or '+05:45'"
        ) from None


def zone_name(zone: tzinfo) -> str:
    """What the daemon knows the zone by: its name in the tz database, or its fixed offset."""
    # zoneinfo calls the name `key`, and pytz calls it `zone`.
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    if zone.utcoffset(None) is None:
        raise InvalidArgument(f"{zone!r} has no name; give one such as 'Europe/Berlin'")
    return datetime.now(zone).strftime("%z")
