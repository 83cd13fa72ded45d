"""Weekly hours as text, such as `mon-fri 08:00-18:00; sat 22:00-02:00`."""

import re
from functools import lru_cache
from itertools import groupby

from edgeface.decision.access import MINUTES_A_DAY, Window
from edgeface.errors import EdgefaceError

_MAX_CHARS = 2000
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NOON = 12 * 60
_WEEK = frozenset(range(7))
_GROUPS = {"daily": _WEEK, "weekdays": frozenset(range(5)), "weekends": frozenset({5, 6})}
_TIME = r"(\d\d?)(?:[:.]([0-5]\d))? ?([ap]m)?"
_WINDOW = re.compile(rf"([a-z][a-z ,-]*)?:? ?{_TIME}-{_TIME}(?: ?[;,] ?| |$)", re.ASCII)


@lru_cache(maxsize=256)
def parse_hours(text: str, stored: bool = False) -> tuple[Window, ...]:
    """No windows, from empty text or `always`, means any time.

    Stored hours are on the 24-hour clock. Typed ones that could be on either clock are refused.
    """
    try:
        return _windows(text, stored)
    except ValueError as error:
        raise EdgefaceError(
            f"Cannot read the hours {text[:80]!r}: {error}. "
            "Write them like 'mon-fri 08:00-18:00; sat 22:00-02:00'."
        ) from None


def format_hours(hours: tuple[Window, ...], stored: bool = False) -> str:
    return "; ".join(f"{_format_days(each.days)} {_format_times(each, stored)}" for each in hours)


def _windows(text: str, stored: bool) -> tuple[Window, ...]:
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
        windows.append(_window(days, found, stored))
        rest = rest[found.end() :]
    if len(windows) > 40:
        raise ValueError("there are more than 40 periods")
    return tuple(windows)


def _window(days: frozenset[int], found: re.Match[str], stored: bool) -> Window:
    opens, closes = _minutes(*found.group(2, 3, 4)), _minutes(*found.group(5, 6, 7))
    closes = closes or MINUTES_A_DAY
    if opens in (closes, MINUTES_A_DAY):
        raise ValueError("a whole day is written 00:00-24:00")
    if bool(found[4]) != bool(found[7]):
        raise ValueError("give am or pm for both times or for neither")
    padded = len(found[2]) == 2, len(found[5]) == 2
    if not (stored or found[4]) and (other := _in_the_afternoon(opens, closes, *padded)):
        raise ValueError(
            f"{found[0][found.start(2) : max(found.end(5), found.end(6))]} can mean two things. "
            f"Write {_on_12_hours(*other)} for the one, or {_on_12_hours(opens, closes)} "
            "for the other"
        )
    return Window(days, opens, closes)


def _in_the_afternoon(
    opens: int, closes: int, opens_padded: bool, closes_padded: bool
) -> tuple[int, int] | None:
    """What these times mean to someone who thinks on the 12-hour clock, if that is plausible."""
    if closes < opens:
        is_night_shift = opens >= 17 * 60 and closes_padded and closes < _NOON
        if 60 <= closes <= _NOON and opens < closes + _NOON and not is_night_shift:
            return opens, closes + _NOON
    elif 60 <= opens < (6 if opens_padded else 8) * 60 and closes < _NOON:
        return opens + _NOON, closes + _NOON
    elif 60 <= opens < 5 * 60 and not opens_padded and opens + _NOON < closes:
        return opens + _NOON, closes
    return None


def _minutes(hour: str, minute: str | None, half: str | None) -> int:
    hours = int(hour) % 12 + (12 if half == "pm" else 0) if half else int(hour)
    minutes = hours * 60 + int(minute or 0)
    if minutes > MINUTES_A_DAY or (half and not 1 <= int(hour) <= 12):
        raise ValueError(f"{hour}:{minute or '00'}{half or ''} is not a time of day")
    return minutes


@lru_cache(maxsize=256)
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


@lru_cache(maxsize=128)
def _format_days(days: frozenset[int]) -> str:
    if days == _WEEK:
        return "daily"
    runs = [list(run) for inside, run in groupby(range(7), days.__contains__) if inside]
    return ",".join("-".join(_DAYS[day][:3] for day in sorted({run[0], run[-1]})) for run in runs)


def _format_times(window: Window, stored: bool) -> str:
    times = window.opens, window.closes
    if not stored and _in_the_afternoon(*times, True, True):
        return _on_12_hours(*times)
    return "-".join(f"{minutes // 60:02}:{minutes % 60:02}" for minutes in times)


def _on_12_hours(*times: int) -> str:
    return "-".join(
        f"{(minutes // 60 - 1) % 12 + 1}:{minutes % 60:02}{'pm' if minutes // _NOON == 1 else 'am'}"
        for minutes in times
    )
