"""Dates as people and spreadsheets write them. One that can be read two ways is refused."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from functools import lru_cache

from edgeface.errors import EdgefaceError


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


_PLAIN = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%b %d %y")
_NUMERIC = {DateOrder.DMY: "%d %m", DateOrder.MDY: "%m %d"}
_TIME_OF_DAY = re.compile(r"(.+?)[t ](\d\d?):([0-5]\d)(?::[0-5]\d(?:\.0+)?)? ?([ap]m|z)?", re.ASCII)
_AS_WE_WRITE = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d")
_MIDNIGHT = re.compile(r"[t\s](0?0:00(:00(\.0+)?)?z?|12:00(:00)?\s?am)$", re.IGNORECASE)
_LAST_MINUTE = re.compile(r"[tT ]23:59(:59)?$")
_WEEKDAY_OR_ORDINAL = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b")
_AGO = re.compile(r"([0-9]{1,4}) ?([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def parse_date(text: str, order: DateOrder | None = None) -> date | None:
    """A day, or a local time on one. Empty text, `none` and `never` mean no date."""
    if text.strip().lower() in ("", "none", "never"):
        return None
    day_text, clock = _split(text)
    readings = _readings(day_text, order is not None)
    dates = {day for kind, day in readings if order is None or kind in (None, order)}
    if len(dates) == 1:
        return datetime.combine(dates.pop(), _time_of_day(text, clock)) if clock else dates.pop()
    fault = f"could be {' or '.join(sorted(map(str, dates)))}" if dates else "is not a clear date"
    raise EdgefaceError(f"{text[:80]!r} {fault}. Write it as year-month-day, like 2027-03-31.")


def parse_date_cell(text: str, order: DateOrder | None, is_end: bool) -> date | None:
    """Spreadsheets write a plain date with midnight after it, or a last day with 23:59:59."""
    if not _AS_WE_WRITE.fullmatch(text):
        text = _MIDNIGHT.sub("", _LAST_MINUTE.sub("", text) if is_end else text)
    return parse_date(text, order)


def format_date(day: date | None) -> str | None:
    if isinstance(day, datetime):
        return day.isoformat(" ", "minutes")
    return day.isoformat() if day else None


def format_time(stamp: str) -> str:
    """A stored timestamp in local time, for a table."""
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M:%S}"


def evident_order(texts: Iterable[str]) -> DateOrder | None:
    """The order that dates such as 31/03/2027 give away, if they all agree."""
    all_readings = (_readings(_split(text)[0], False) for text in texts)
    orders = {readings[0][0] for readings in all_readings if len(readings) == 1} - {None}
    return orders.pop() if len(orders) == 1 else None


def parse_moment(text: str, now: datetime, day_end: bool = False) -> datetime:
    """A time such as `2h` (ago), `yesterday` or `2027-03-31 08:00`. Local unless it says so."""
    text = text.strip()
    if ago := _AGO.fullmatch(text):
        return now - timedelta(seconds=int(ago[1]) * _SECONDS[ago[2]])
    today = now.astimezone().date()
    named = {"today": today, "yesterday": today - timedelta(1)}
    with suppress(ValueError, OverflowError):
        if ":" in text:
            moment = datetime.fromisoformat(text).astimezone()
        else:
            day = named.get(text.lower()) or date.fromisoformat(text)
            moment = datetime.combine(day + timedelta(day_end), time()).astimezone()
        if 1970 <= moment.year < 9999:
            return moment
    raise EdgefaceError(
        f"Cannot read the time {text[:80]!r}. "
        "Write it like 30m, 12h, 7d, today, 2027-03-31 or '2027-03-31 08:00'."
    )


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    """The date, and the time of day if there is one."""
    text = " ".join(text[:80].lower().split())
    clock = _TIME_OF_DAY.fullmatch(text)
    return clock[1] if clock else text, clock


def _time_of_day(text: str, clock: re.Match[str]) -> time:
    hour, half = int(clock[2]), clock[4]
    if half in ("am", "pm") and 1 <= hour <= 12:
        return time(hour % 12 + 12 * (half == "pm"), int(clock[3]))
    if half or hour > 23 or (len(clock[2]) == 1 and 1 <= hour < 8):
        raise EdgefaceError(
            f"{text[:80]!r} has no clear time of day. Write the local time on the 24-hour clock, "
            "like '2027-03-31 05:00' or '2027-03-31 17:00'."
        )
    return time(hour, int(clock[3]))


@lru_cache(maxsize=4096)
def _readings(text: str, short_years: bool) -> tuple[tuple[DateOrder | None, date], ...]:
    text = _WEEKDAY_OR_ORDINAL.sub("", text)
    words = " ".join(re.split(r"[\s,./\u2010-\u2015-]+", text)).strip().replace("sept ", "sep ")
    words = re.sub(r"^(20\d\d)(\d\d)(\d\d)$", r"\1 \2 \3", words)
    formats: list[tuple[DateOrder | None, str]] = [(None, plain) for plain in _PLAIN]
    if text.count(".") >= 2:  # wherever dates have dots, the day comes first
        formats += [(None, "%d %m %Y"), (None, "%d %m %y")]
    else:
        years = ("%Y", "%y") if short_years else ("%Y",)
        formats += [(order, f"{start} {y}") for order, start in _NUMERIC.items() for y in years]
    readings = []
    for order, layout in formats:
        with suppress(ValueError):
            day = datetime.strptime(words, layout).date()
            if order is None and day.year >= 1900:
                return ((None, day),)
            readings += [(order, day)] if day.year >= 1900 else []
    return tuple(readings)
