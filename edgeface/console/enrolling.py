"""Enrolment: gather faces, show them, and store only those that were shown.

An upload is read in memory, and only the face cut from it is kept.
"""

import io
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import Lock

from edgeface.camera.socket import read_frame
from edgeface.console.guard import BrowserSession
from edgeface.console.page import Body, Page, Refusal, in_worker
from edgeface.errors import EdgefaceError
from edgeface.gallery.people import Person, clean_name
from edgeface.heap import trim_heap
from edgeface.recognizer.enrolment import Draft, Enrolment
from edgeface.recognizer.guidance import PATIENCE_S, Check, look_alike_warning, pose_to_ask_for
from edgeface.recognizer.offers import Offer, offers_from_camera, offers_from_photos
from edgeface.site.status import confirmation
from edgeface.vision.face import Image

MOST_PHOTOS = 20
MOST_UPLOAD_MB = 40
MOST_WAITING = 100
WAITS_FOR_S = 15 * 60
BETWEEN_FRAMES_S = 0.1
OVERRULINGS = {
    Check.MULTIPLE_FACES: "This is the right face",
    Check.QUALITY: "Use this poor face anyway",
    Check.MISMATCH: "It is the same person",
    Check.DUPLICATE: "It is a different person",
}


@dataclass(frozen=True)
class Waiting:
    """A draft that its owner has yet to confirm."""

    draft: Draft
    session: BrowserSession
    start: str  # the page to try again from
    visit_id: str | None = None
    began: float = field(default_factory=time.monotonic)  # the same in each version of it


class Desk:
    """The enrolments under way. Each version of a draft has an address of its own, so that a
    button always means the face beside it, even on a page that Back has brought up."""

    def __init__(self) -> None:
        self.progress: tuple[float, str] | None = None  # at the camera: share done, and advice
        self._waiting: dict[str, Waiting] = {}
        self._changing = Lock()
        self._gathering = Lock()

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """One at a time, since each takes memory and a core from the door."""
        if not self._gathering.acquire(timeout=2):  # time for one that was cancelled to end
            raise EdgefaceError("Another enrolment is under way. Try again in a moment.")
        try:
            yield
        finally:
            self.progress = None
            self._gathering.release()
            trim_heap()

    def guide(self, done: float, advice: str | None) -> None:
        text = advice or pose_to_ask_for(done)
        self.progress = done, f"{text[0].upper()}{text[1:]}."

    def keep(self, waiting: Waiting) -> str:
        token = secrets.token_hex(8)
        with self._changing:
            current = [pair for pair in self._waiting.items() if _is_current(pair[1])]
            self._waiting = dict([*current, (token, waiting)][-MOST_WAITING:])
        return f"/enrol/review/{token}"

    def find(self, token: str, session: BrowserSession) -> Waiting:
        waiting = self._waiting.get(token)
        if not waiting or waiting.session is not session or not _is_current(waiting):
            text = "It was finished or cancelled, or it waited too long. People shows who is in."
            raise Refusal(404, "That enrolment is over", text)
        return waiting

    def end(self, waiting: Waiting) -> None:
        with self._changing:
            self._waiting = {k: v for k, v in self._waiting.items() if v.began != waiting.began}


def _is_current(waiting: Waiting) -> bool:
    return time.monotonic() - waiting.began < WAITS_FOR_S


class Enrolling(Page):
    """A page that leads to faces being stored."""

    section = "people"

    def initialize(self, desk: Desk) -> None:
        self.desk = desk

    def whom(self) -> Person | str:
        """The person that the form means, or the name of a new one. An id never falls back."""
        self.backend.gallery.require_editable()
        if "person" in self.request.body_arguments:
            return self.person(self.form("person"))
        name = clean_name(self.form("name"))
        return self.backend.roster().by_name(name) or name

    def waiting(self, offers: Sequence[Offer], whom: Person | str) -> Waiting:
        if isinstance(whom, Person):
            return Waiting(Draft(offers, person_id=whom.id), self.session, self.came_from)
        return Waiting(Draft(offers, name=whom), self.session, self.came_from)

    def store_unless_refused(self, waiting: Waiting) -> Body:
        """For faces that the owner has already seen."""
        if self.backend.engine.enroller.review(waiting.draft).complete:
            return self.store(waiting)
        return self.go_to(self.desk.keep(waiting))

    def store(self, waiting: Waiting) -> Body:
        done = self.backend.engine.enroller.store(waiting.draft)
        self.desk.end(waiting)
        if not done.person:
            raise EdgefaceError("No face passed the checks, so nobody was enrolled.")
        if waiting.visit_id:
            self.backend.visits.assign(waiting.visit_id, done.person.id)
        added = len(_added(done))
        self.tell(f"{added or 'No'} new face{' is' if added <= 1 else 's are'} enrolled.")
        for outcome in done.outcomes:
            if outcome.status == "added" and outcome.detail:
                self.tell(f"{outcome.source}: {outcome.detail}.", "warn")
        for other in done.look_alikes:
            self.tell(look_alike_warning(done.name, other), "warn")
        if done.replaced:
            self.tell("What did not match the new faces is dropped.")
            self.tell(confirmation(self.backend.gallery), "")
        return self.go_to(f"/people/{done.person.id}")


def _added(enrolment: Enrolment) -> list[int]:
    return [index for index, each in enumerate(enrolment.outcomes) if each.status == "added"]


class _Gathering(Enrolling):
    at_door = False

    @in_worker
    def get(self) -> Body:
        self.backend.gallery.require_editable()
        return self._form(self.query("person"))

    @in_worker
    def post(self) -> Body:
        try:
            whom = self.whom()
            with self.desk.gathering():
                self.gather(whom)
        except EdgefaceError as error:
            self.set_status(422)
            return self._form(self.form("person"), str(error))
        return None

    def gather(self, whom: Person | str) -> None:
        raise NotImplementedError

    def _form(self, person_id: str, failure: str | None = None) -> str:
        person = self.person(person_id) if person_id else None
        limits = {"most_photos": MOST_PHOTOS, "most_mb": MOST_UPLOAD_MB}
        return self.show("enrol.html", person=person, failure=failure, **limits)


class FromPhotos(_Gathering):
    def gather(self, whom: Person | str) -> None:
        self.request.body = b""  # Tornado keeps two more copies of the photos
        self.request.chunks.clear()  # type: ignore[attr-defined]
        photos = []
        for upload in self.request.files.pop("photos", []):
            photos.append(photo := io.BytesIO(upload.body))
            photo.name = upload.filename[:200]
        if not 0 < len(photos) <= MOST_PHOTOS:
            raise EdgefaceError(f"Choose 1 to {MOST_PHOTOS} photos. Three to five are enough.")
        offers = offers_from_photos(self.backend.engine.extractor, photos, workers=1)
        self.store_unless_refused(self.waiting(offers, whom))


class FromCamera(_Gathering):
    """Filming lasts as long as its request, so leaving the page or cancelling ends it."""

    at_door = True
    _left = False

    def on_connection_close(self) -> None:
        self._left = True

    def gather(self, whom: Person | str) -> None:
        offers = offers_from_camera(self.backend.engine.extractor, self._frames(), self.desk.guide)
        self.go_to(self.desk.keep(self.waiting(offers, whom)))

    def _frames(self) -> Iterator[tuple[float, Image]]:
        path, started = self.backend.socket, time.monotonic()
        frame = read_frame(path)  # from before Start, so it is not used
        have = frame.captured if frame else None
        while (elapsed := time.monotonic() - started) < PATIENCE_S:
            time.sleep(BETWEEN_FRAMES_S)
            if self._left or not self.sessions.find(self.session.id):
                raise EdgefaceError("The enrolment was cancelled, and nothing was stored.")
            if frame := read_frame(path, have):
                have = frame.captured
                yield elapsed, frame.image
            elif (health := self.backend.health()) and health["camera"] not in ("ok", "starting"):
                raise EdgefaceError(health["problems"].get("camera", "The camera is down."))


class ReviewPage(Enrolling):
    @in_worker
    def get(self, token: str) -> Body:
        draft = self.desk.find(token, self.session).draft
        review = self.backend.engine.enroller.review(draft)
        return self.show(
            "review.html",
            draft=draft,
            review=review,
            added=_added(review),
            warnings=[look_alike_warning(review.name, other) for other in review.look_alikes],
            overrulings=OVERRULINGS,
        )

    @in_worker
    def post(self, token: str) -> Body:
        waiting, action = self.desk.find(token, self.session), self.form("action")
        draft = waiting.draft
        if action == "again":
            self.desk.end(waiting)
            return self.go_to(waiting.start)
        if action == "cancel":
            self.desk.end(waiting)
            self.tell("Nothing was stored.", "")
            return self.go_to("/visits" if waiting.visit_id else "/people")
        review = self.backend.engine.enroller.review(draft)
        offered = {f"store {_added(review)}": draft}  # by what each button on the page sends
        offered[f"replace {[face.id for face in review.odd_faces]}"] = draft.replacing(
            [face.id for face in review.odd_faces]
        )
        for index, outcome in enumerate(review.outcomes):
            offered[f"leave {index}"] = draft.without(index)
            if outcome.check:
                offered[f"overrule {index} {outcome.check}"] = draft.overruling(
                    index, outcome.check
                )
        if action not in offered:
            self.tell(
                "The gallery has changed meanwhile, and so have the checks. Look again.", "warn"
            )
            return self.go_to(self.request.path)
        if action.startswith("store"):
            return self.store(waiting)
        return self.go_to(self.desk.keep(replace(waiting, draft=offered[action])))
