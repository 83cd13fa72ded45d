"""The Decisions page, and giving a person the unknown badge of a refused claim."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time
from typing import cast

from edgeface.camera.frame import CameraError
from edgeface.camera.socket import read_badge
from edgeface.console.backend import Backend
from edgeface.console.page import Body, Page, Refusal, in_worker
from edgeface.console.plot import plot
from edgeface.decision.reasons import IN_WORDS
from edgeface.decision.records import Reason
from edgeface.gallery.changes import as_text, why_not_allowed
from edgeface.gallery.log import Entry, LogFilter
from edgeface.gallery.people import Person

PAGE_SIZE = 50
MOST_BADGES = 10  # looked up for one page
MOST_CHOICES = 12


def why(
    backend: Backend, reason: str, person: Person | None, then: datetime, door: str | None
) -> str:
    """A reason in words. Today's limits explain a refusal only if they have not changed since."""
    limit = None
    if reason == Reason.NOT_ALLOWED and person:
        changes = backend.gallery.history(person.id, limit=1)
        if all(datetime.fromisoformat(change.time) <= then for change in changes):
            limit = why_not_allowed(person, then, True, door)
    return limit or IN_WORDS.get(cast(Reason, reason), reason)


def explained(backend: Backend, entries: Sequence[Entry]) -> list[Entry]:
    """Each with `why` in words, and with its unknown `badge` while the daemon remembers that."""
    unknown = [each["id"] for each in entries if each["reason"] == Reason.NOT_ENROLLED]
    roster, badges = backend.roster(), {}
    with suppress(CameraError):
        badges = {each: read_badge(backend.socket, each) for each in unknown[:MOST_BADGES]}

    def explain(entry: Entry) -> Entry:
        person, then = roster.by_id(entry["about_id"]), datetime.fromisoformat(entry["time"])
        badge = badges.get(entry["id"])
        return entry | {
            "why": why(backend, entry["reason"], person, then, entry["device"]),
            "badge": badge if badge and not roster.by_badge(badge) else None,
        }

    return [*map(explain, entries)]


def choices(page: Page, first: str | None = None) -> dict[str, object]:
    """For the part of a page that asks whose something is. `first` is the likeliest id."""
    roster, query = page.backend.roster(), page.query("q")
    found = roster.search(query) if query else list(roster)
    found = sorted(found, key=lambda person: person.id != first)
    return {"people": found[:MOST_CHOICES], "more": len(found) > MOST_CHOICES, "query": query}


class DecisionsPage(Page):
    section = "decisions"

    @in_worker
    def get(self) -> Body:
        backend, roster = self.backend, self.backend.roster()
        asked = {name: self.query(name) for name in ("person", "outcome", "reason", "door", "day")}
        filters = LogFilter(
            person_id=asked["person"] or None,
            decision=asked["outcome"] or None,
            reason=asked["reason"] or None,
            device=asked["door"] or None,
            until=_end_of(asked["day"]),
            before=self.query("before") or None,
        )
        found = backend.log.page(filters, roster, size=PAGE_SIZE)
        entries = explained(backend, found.entries)
        return self.show_current(
            "decisions.html",
            "decisions_now.html",
            entries=entries,
            older=found.older,
            plot=plot(entries),
            asked=asked,
            person=roster.by_id(asked["person"]),
            doors=(doors := backend.log.devices()),
            doors_to_choose=[("", "All doors"), *zip(doors, doors, strict=True)],
            reasons=[
                ("", "Any"),
                *((each, each.replace("_", " ").capitalize()) for each in Reason),
            ],
        )


def _end_of(day: str) -> datetime | None:
    try:
        return datetime.combine(date.fromisoformat(day), time.max).astimezone() if day else None
    except (ValueError, OverflowError):
        raise Refusal(400, "No such day", "Write the day like 2027-03-31.") from None


class BadgePage(Page):
    """The number comes over the daemon's socket, and is in no address, log or journal."""

    section = "decisions"

    @in_worker
    def get(self, decision_id: str) -> Body:
        self.backend.gallery.require_editable()
        return self.show("badge.html", badge=self._badge(decision_id), **choices(self))

    @in_worker
    def post(self, decision_id: str) -> Body:
        person = self.person(self.form("person"))
        badges = tuple(dict.fromkeys((*person.badges, self._badge(decision_id))))
        self.backend.gallery.update_by_id(person.id, {"badges": badges}, seen=as_text(person))
        self.tell("The badge is now theirs.")
        return self.go_to(f"/people/{person.id}")

    def _badge(self, decision_id: str) -> str:
        if badge := read_badge(self.backend.socket, decision_id):
            return badge
        text = "The door remembers only the last few unknown badges. Show it to the reader again."
        raise Refusal(404, "That badge is forgotten", text)
