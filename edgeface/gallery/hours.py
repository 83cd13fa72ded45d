"""Weekly hours as text, such as `mon-fri 08:00-18:00; sat 22:00-02:00`."""

import re
from functools import lru_cache
from itertools import groupby

from edgeface.decision.access import MINUTES_A_DAY, Window
from edgeface.errors import EdgefaceError

_MAX_CHARS = 2000
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEK = frozenset(range(7))
_GROUPS = {"daily": _WEEK, "weekdays": frozenset(range(5)), "weekends": frozenset({5, 6})}
_TIME = r"(\d\d?)(?:[:.]([0-5]\d))? ?([ap]m)?"
_WINDOW = re.compile(rf"([a-z][a-z ,-]*)?:? ?{_TIME}-{_TIME}(?: ?[;,] ?| |$)", re.ASCII)


@lru_cache(maxsize=256)
def parse_hours(text: str) -> tuple[Window, ...]:
    """No windows, from empty text or `always`, means any time."""
    try:
        return _windows(text)
    except ValueError as error:
        raise EdgefaceError(
            f"Cannot read the hours {text[:80]!r}: {error}. "
            "Write them like 'mon-fri 08:00-18:00; sat 22:00-02:00'."
        ) from None


def format_hours(hours: tuple[Window, ...]) -> str:
    return "; ".join(f"{_format_days(window.days)} {_format_times(window)}" for window in hours)


def _windows(text: str) -> tuple[Window, ...]:
    if len(text) > _MAX_CHARS:
        raise ValueError(f"they are longer than {_MAX_CHARS} characters")
    rest = re.sub(" ?[-\u2010-\u2015\u2212] ?| to ", "-", " ".join(text.lower().split()))
    if rest in ("always", "24/7"):
        return ()
    windows, days = [], _WEEK
    while rest:
        if not (found := _WINDOW.match(rest)):
            raise ValueError(f"expected days and two times at {rest[:20]!r}")
        days = _days(found[1]) if found[1] else days
        windows.append(_window(days, found))
        rest = rest[found.end() :]
    if len(windows) > 40:
        raise ValueError("there are more than 40 periods")
    return tuple(windows)


def _window(days: frozenset[int], found: re.Match[str]) -> Window:
    opens, closes = _minutes(*found.group(2, 3, 4)), _minutes(*found.group(5, 6, 7))
    closes = closes or MINUTES_A_DAY
    if opens in (closes, MINUTES_A_DAY):
        raise ValueError("a whole day is written 00:00-24:00")
    if bool(found[4]) != bool(found[7]):
        raise ValueError("give am or pm for both times or for neither")
    # "9-5" most likely ends in the afternoon; read as written it would open the door all night.
    if closes < opens < 13 * 60 and not found[7] and not found[5].startswith("0"):
        raise ValueError("use the 24-hour clock with leading zeros, or am and pm")
    return Window(days, opens, closes)


def _minutes(hour: str, minute: str | None, half: str | None) -> int:
    hours = int(hour) % 12 + (12 if half == "pm" else 0) if half else int(hour)
    minutes = hours * 60 + int(minute or 0)
    if minutes > MINUTES_A_DAY or (half and not 1 <= int(hour) <= 12):
        raise ValueError(f"{hour}:{minute or '00'}{half or ''} is not a time of day")
    return minutes


def _days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for part in text.replace(",", " ").split():
        if part in _GROUPS:
            days |= _GROUPS[part]
        else:
            first, dash, last = part.partition("-")
            start, end = _day(first), _day(last if dash else first)
            days |= {(start + step) % 7 for step in range((end - start) % 7 + 1)}
    return frozenset(days)


def _day(text: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(text) >= 2 and name.startswith(text):
            return number
    raise ValueError(f"{text!r} is not a day")


def _format_days(days: frozenset[int]) -> str:
    if days == _WEEK:
        return "daily"
    runs = [list(run) for inside, run in groupby(range(7), days.__contains__) if inside]
    return ",".join("-".join(_DAYS[day][:3] for day in sorted({run[0], run[-1]})) for run in runs)


def _format_times(window: Window) -> str:
    times = [divmod(minutes, 60) for minutes in (window.opens, window.closes)]
    # "11:00-10:00" has no leading zero to show that it does not end in the evening.
    if 10 * 60 <= window.closes < window.opens < 13 * 60:
        return "-".join(
            f"{hour}:{minute:02}{'pm' if hour == 12 else 'am'}" for hour, minute in times
        )
    return "-".join(f"{hour:02}:{minute:02}" for hour, minute in times)
