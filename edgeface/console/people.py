"""The People pages."""

from datetime import UTC, datetime
from typing import Any, cast

from edgeface.console.decisions import explained
from edgeface.console.page import Body, Page, Refusal, in_worker
from edgeface.decision.access import local_time
from edgeface.errors import EdgefaceError
from edgeface.gallery.changes import Changes, as_text, takes_access_away, why_not_allowed
from edgeface.gallery.clock import clock_is_set
from edgeface.gallery.faces import DamagedFaceError
from edgeface.gallery.log import LogFilter
from edgeface.gallery.people import Person
from edgeface.recognizer.crops import thumbnail
from edgeface.site.status import confirmation, read_status

PAGE_SIZE = 50
MOST_REFUSALS = 5
MOST_CHANGES = 20
FIELDS = ("name", "member_id", "badges", "start", "end", "hours", "doors")
STANDINGS = {
    "disabled": "Disabled",
    "expired": "Expired",
    "early": "Not started",
    "faceless": "No face",
}


def standing(person: Person, now: datetime) -> str | None:
    """What keeps them out at every hour, if anything does. `now` is local and naive."""
    access = person.access
    if not access.enabled:
        return "disabled"
    if now >= access.expiry:
        return "expired"
    if now < access.first_moment:
        return "early"
    return None if person.faces else "faceless"


class _AboutPeople(Page):
    section = "people"

    def show(self, template: str, **values: Any) -> str:
        return super().show(template, standings=STANDINGS, **values)

    def site(self) -> dict[str, Any]:
        """Where edits must be made if not here, and the doors that lack the latest ones."""
        gallery = self.backend.gallery
        status = read_status(gallery)
        doors = status["doors"] if status and status["role"] == "source" else []
        behind = [door["device"] for door in doors if door["state"] in ("behind", "invited")]
        return {"following": gallery.following(), "behind": behind}

    def took_access_away(self) -> None:
        self.tell(confirmation(self.backend.gallery), "")

    def their_face(self, person_id: str, face_id: str) -> str:
        if all(face.id != face_id for face in self.backend.gallery.face_records(person_id)):
            raise Refusal(404, "Not found", "That face is no longer in the gallery.")
        return face_id


class PeoplePage(_AboutPeople):
    @in_worker
    def get(self) -> Body:
        roster, query, only = self.backend.roster(), self.query("q"), self.query("only")
        now = local_time(datetime.now(UTC)).replace(tzinfo=None)
        found = roster.search(query) if query else list(roster)
        if only:
            found = [each for each in found if (standing(each, now) or "active") == only]
        pages = max(-(-len(found) // PAGE_SIZE), 1)
        asked = self.query("page")[:9]
        number = min(max(int(asked) if asked.isdecimal() else 1, 1), pages)
        listed = [
            (as_text(each), standing(each, now), self.backend.gallery.face_ids(each.id)[:1])
            for each in found[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]
        ]
        return self.show(
            "people.html",
            listed=listed,
            found=len(found),
            enrolled=len(roster),
            query=query,
            only=only,
            number=number,
            pages=pages,
            **self.site(),
        )


class PersonPage(_AboutPeople):
    @in_worker
    def get(self, person_id: str) -> Body:
        return self._draw(person_id, {}, {})

    @in_worker
    def post(self, person_id: str) -> Body:
        """Only what was edited changes. Disabling holds even if the edits with it are refused."""
        gallery, action = self.backend.gallery, self.form("action")
        seen = {name: self.get_body_argument(f"seen_{name}", "", False) for name in FIELDS}
        typed = self._typed().items()
        edits = {name: text for name, text in typed if text.replace("\n", "; ") != seen[name]}
        first = last = self.person(person_id)
        if action == "disable":
            _, last = gallery.update_by_id(person_id, {"enabled": False})
            self.tell("Disabled.")
        failure = None
        try:
            if edits:
                _, last = gallery.update_by_id(person_id, cast(Changes, edits), seen=seen)
            if edits or action not in ("enable", "disable"):
                self.tell("Saved." if edits else "Nothing was changed.")
            if action == "enable":
                _, last = gallery.update_by_id(person_id, {"enabled": True})
                self.tell("Enabled.")
        except EdgefaceError as error:
            failure = str(error)
        if takes_access_away(first, last):
            self.took_access_away()
        if not failure:
            return self.go_to(f"/people/{person_id}")
        self.set_status(422)
        return self._draw(person_id, edits, seen, failure)

    def _is_damaged(self, face_id: str) -> bool:
        try:
            self.backend.gallery.face(face_id)
        except DamagedFaceError:
            return True
        return False

    def _typed(self) -> dict[str, str]:
        """A field that was not sent was not edited."""
        typed = {name: self.form(name) for name in FIELDS if name in self.request.body_arguments}
        for name in typed.keys() & {"start", "end"}:
            typed[name] = f"{typed[name]} {self.form(f'{name}_time')}".rstrip()
        if "badges" in typed:
            lines = (line.strip() for line in typed["badges"].splitlines())
            typed["badges"] = "\n".join(filter(None, lines))
        return typed

    def _draw(
        self, person_id: str, edits: dict[str, str], seen: dict[str, str], failure: str = ""
    ) -> str:
        backend, now = self.backend, datetime.now(UTC)
        person = self.person(person_id)
        stored = as_text(person)
        # An edit of what has changed meanwhile is not put back, or a second Save would undo that.
        overtaken = {name: text for name, text in edits.items() if stored[name] != seen[name]}
        kept = {name: text for name, text in edits.items() if name not in overtaken}
        refusals, log_failure = [], None
        try:
            refused = LogFilter(person_id=person_id, decision="reject")
            found = backend.log.page(refused, backend.roster(), size=MOST_REFUSALS)
            refusals = explained(backend, found.entries)
        except EdgefaceError as error:  # a damaged log must not stand in the way of a revocation
            log_failure = str(error)
        return self.show(
            "person.html",
            person=person,
            standing=standing(person, local_time(now).replace(tzinfo=None)),
            kept_out=why_not_allowed(person, now, clock_is_set(), backend.device),
            stored={name: stored[name] for name in FIELDS},
            fields=stored | {"badges": "\n".join(person.badges)} | kept,
            overtaken=overtaken,
            failure=failure,
            zone=local_time(now).tzname(),
            faces=backend.gallery.face_records(person_id),
            is_damaged=self._is_damaged,
            history=backend.gallery.history(person_id, limit=MOST_CHANGES)[::-1],
            refusals=refusals,
            log_failure=log_failure,
            **self.site(),
        )


class Erase(_AboutPeople):
    @in_worker
    def post(self, person_id: str) -> Body:
        self.backend.gallery.remove_by_id(person_id)
        self.tell("The person and their faces are erased.")
        self.took_access_away()
        return self.go_to("/people")


class FacePicture(_AboutPeople):
    @in_worker
    def get(self, person_id: str, face_id: str) -> Body:
        return self.jpeg(thumbnail(self.backend.gallery.face(self.their_face(person_id, face_id))))


class DropFace(_AboutPeople):
    @in_worker
    def post(self, person_id: str, face_id: str) -> Body:
        self.backend.gallery.remove_face(self.their_face(person_id, face_id))
        self.tell("The face is dropped.")
        self.took_access_away()
        return self.go_to(f"/people/{person_id}")


class ForgetLearned(_AboutPeople):
    @in_worker
    def post(self, person_id: str) -> Body:
        self.backend.gallery.forget_learned(person_id)
        self.tell("What this door had learned about them is forgotten.")
        return self.go_to(f"/people/{person_id}")
