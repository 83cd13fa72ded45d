"""The Decisions page, and the parts of pages that follow the log."""

from dataclasses import replace
from datetime import datetime

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from edgeface.console.plot import plot
from edgeface.console.wiring import door
from edgeface.decision.reasons import IN_WORDS
from edgeface.gallery.log import Entry, LogFilter

MOST_SHOWN = 50

pages = Blueprint("decisions", __name__, url_prefix="/decisions")


@pages.get("")
def page() -> str:
    person = door().recognizer.roster.by_id(request.args.get("person", ""))
    entries = newest(MOST_SHOWN, _filters())
    return render_template("decisions.html", entries=entries, plot=plot(entries), person=person)


@pages.get("/recent")
def recent() -> ResponseReturnValue:
    if request.args.get("have") == stamp(newest(1, _filters())):
        return "", 204
    entries = newest(MOST_SHOWN, _filters())
    return render_template("recent.html", entries=entries, plot=plot(entries))


@pages.get("/last")
def last() -> ResponseReturnValue:
    entries = newest(1)
    if request.args.get("have") == stamp(entries):
        return "", 204
    return render_template("last.html", entries=entries)


def newest(count: int, filters: LogFilter | None = None) -> list[Entry]:
    """This door's decisions, the newest first."""
    filters = replace(filters or LogFilter(), device=door().device, limit=count)
    return [*door().log.read(filters, door().recognizer.roster)][::-1][:count]


@pages.app_template_global()
def stamp(entries: list[Entry]) -> str:
    """Changes with a new decision, and with the gallery, since the names come from there."""
    return f"{entries[0]['id'] if entries else ''}.{door().recognizer.snapshot.revision}"


@pages.app_template_filter()
def in_words(reason: str) -> str:
    return IN_WORDS.get(reason, reason)  # type: ignore[call-overload]


@pages.app_template_filter()
def local_time(moment: str) -> str:
    local = datetime.fromisoformat(moment).astimezone()
    return f"{local.day} {local:%b %H:%M:%S}"


def _filters() -> LogFilter:
    asked = request.args
    return LogFilter(person_id=asked.get("person") or None, decision=asked.get("outcome") or None)
