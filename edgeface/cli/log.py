"""`edgeface log`: past decisions."""

import json
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from edgeface.cli.flags import Config, Csv, StateDir
from edgeface.decision.records import Reason
from edgeface.errors import EdgefaceError
from edgeface.gallery.dates import format_time, parse_moment
from edgeface.tables import print_table

_TABLE_ROWS = 100
_HEADINGS = ("time", "device", "mode", "decision", "reason", "person", "score", "threshold", "note")


class Decided(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"


def log(
    person: Annotated[str | None, Option(metavar="NAME", help="A name, or a person's id.")] = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help="Such as 12h, 7d, today or '2027-03-31 08:00'.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="TIME", help="Like --since. A date includes that day.")
    ] = None,
    outcome: Annotated[
        Decided | None, Option("--outcome", "--decision", help="Only these.")
    ] = None,
    reason: Annotated[
        Reason | None, Option("--reason", metavar="REASON", help="Such as no_match or not_live.")
    ] = None,
    device: Annotated[str | None, Option(metavar="ID", help="Only this door.")] = None,
    limit: Annotated[
        int | None,
        Option(min=1, max=10**9, metavar="N", help=f"The newest N. A table shows {_TABLE_ROWS}."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a line of JSON per decision.")] = False,
    as_csv: Csv = False,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Show past decisions, oldest first."""
    from edgeface.gallery.log import FIELDS, DecisionLog, LogFilter
    from edgeface.gallery.sheet import write_sheet
    from edgeface.gallery.store import Gallery
    from edgeface.settings import load_settings

    if as_json and as_csv:
        raise EdgefaceError("Choose --json or --csv, not both.")
    settings, now = load_settings(config, state_dir=state_dir), datetime.now(UTC)
    history = DecisionLog(settings.state_dir, settings)
    entries = history.read(
        LogFilter(
            person_id=None if person is None else Gallery(settings.state_dir).person_id(person),
            since=None if since is None else parse_moment(since, now),
            until=None if until is None else parse_moment(until, now, day_end=True),
            decision=outcome.value if outcome else None,
            reason=reason,
            device=device and device.encode(errors="replace").decode(),
            limit=limit or (None if as_json or as_csv else _TABLE_ROWS + 1),
        )
    )
    if as_json:
        sys.stdout.writelines(f"{json.dumps(entry)}\n" for entry in entries)
    elif as_csv:
        write_sheet(sys.stdout, FIELDS, entries)
    else:
        _print_entries(entries, limit or _TABLE_ROWS, f"in {history.database.path}")


def _print_entries(entries: Iterable[dict[str, Any]], limit: int, where: str) -> None:
    rows = [_cells(entry) for entry in entries]
    if not rows:
        print(f"No decisions found {where}.", file=sys.stderr)
    elif len(rows) > limit:
        print(f"These are the newest {limit}. For more, use --limit or --csv.", file=sys.stderr)
    print_table(_HEADINGS, rows[-limit:])


def _cells(entry: dict[str, Any]) -> list[str]:
    return [
        format_time(entry["time"]),
        *(entry[name] or "" for name in ("device", "mode", "decision", "reason")),
        entry["about"] or (f"(erased {entry['about_id']})" if entry["about_id"] else ""),
        *("" if entry[name] is None else f"{entry[name]:.2f}" for name in ("score", "threshold")),
        "; ".join(_notes(entry)),
    ]


def _notes(entry: dict[str, Any]) -> Iterator[str]:
    if entry["matched_id"]:
        yield f"the face matched {entry['matched'] or 'someone since erased'}"
    if entry["published"] is False:
        yield "not published"
