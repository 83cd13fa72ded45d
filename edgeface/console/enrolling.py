"""The Enrol page. An upload is read in memory, and only the face cut from it is kept."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from flask import Blueprint, abort, current_app, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import FileStorage

from edgeface.console.limits import MOST_PHOTOS
from edgeface.console.memory import give_back
from edgeface.console.wiring import door
from edgeface.errors import EdgefaceError
from edgeface.recognizer.checks import Check
from edgeface.recognizer.enrolment import Enrolment
from edgeface.recognizer.guidance import PATIENCE_S, look_alike_warning, pose_to_ask_for

OVERRULINGS = {
    Check.MULTIPLE_FACES: "Take the most prominent face",
    Check.QUALITY: "Enrol the poor face anyway",
    Check.MISMATCH: "It is the same person: enrol anyway",
    Check.DUPLICATE: "It is a different person: enrol anyway",
}

pages = Blueprint("enrolling", __name__, url_prefix="/enrol")
pages.after_request(give_back)


class Booth:
    """One enrolment at a time, since each takes memory and a core from the door."""

    def __init__(self) -> None:
        self.progress: tuple[float, str] | None = None  # at the camera: share done, and advice
        self._lock = Lock()

    @contextmanager
    def taken(self) -> Iterator[None]:
        if not self._lock.acquire(blocking=False):
            raise EdgefaceError("Another enrolment is under way. Try again in a moment.")
        try:
            yield
        finally:
            self.progress = None
            self._lock.release()

    def guide(self, done: float, advice: str | None) -> None:
        text = advice or pose_to_ask_for(done)
        self.progress = done, f"{text[0].upper()}{text[1:]}."


@pages.get("/<any(photos, camera):source>")
def page(source: str) -> str:
    person = door().recognizer.roster.by_id(request.args.get("person", ""))
    return render_template("enrol.html", source=source, name=person.name if person else "")


@pages.post("/<any(photos, camera):source>")
def enrol(source: str) -> ResponseReturnValue:
    name = request.form["name"]
    try:
        allow = [Check(word) for word in request.form.get("allow", "").split()]
    except ValueError:
        abort(400, "There is no such check.")
    try:
        enrolment = _enrol(source, name, allow)
    except EdgefaceError as error:
        return render_template("enrol.html", source=source, name=name, failure=str(error)), 422
    failed = {outcome.check for outcome in enrolment.outcomes}
    return render_template(
        "enrol.html",
        source=source,
        name=name,
        enrolment=enrolment,
        warnings=[look_alike_warning(enrolment.name, other) for other in enrolment.look_alikes],
        overrulings={" ".join([*allow, c]): text for c, text in OVERRULINGS.items() if c in failed},
    )


def _enrol(source: str, name: str, allow: list[Check]) -> Enrolment:
    recognizer, booth = door().recognizer, current_app.extensions["enrolling"]
    with booth.taken():
        if source == "camera":
            frames = door().frames(PATIENCE_S)
            return recognizer.enroll_frames(name, frames, booth.guide, allow=allow)
        uploads = [upload for upload in request.files.getlist("photos") if upload.filename]
        if len(uploads) > MOST_PHOTOS:
            raise EdgefaceError(f"Choose at most {MOST_PHOTOS} photos. Three to five are enough.")
        return recognizer.enroll(name, [*map(_named, uploads)], allow=allow, workers=1)


def _named(upload: FileStorage) -> io.BytesIO:
    photo: io.BytesIO = upload.stream  # type: ignore[assignment]
    photo.name = str(upload.filename)[:200]
    return photo
