"""The People pages."""

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edgeface.console.pictures import jpeg
from edgeface.console.wiring import door
from edgeface.errors import EdgefaceError
from edgeface.gallery.changes import Changes, as_text, changed
from edgeface.gallery.dates import parse_date
from edgeface.gallery.hours import parse_hours
from edgeface.gallery.people import Person, Roster, name_key
from edgeface.recognizer.crops import stored_crop

MOST_LISTED = 50
_DONE = {
    "saved": "Saved.",
    "enabled": "Enabled.",
    "disabled": "Disabled.",
    "dropped": "The face is dropped.",
    "erased": "The person and their faces are erased.",
}

pages = Blueprint("people", __name__, url_prefix="/people")


@pages.context_processor
def _notice() -> dict[str, str | None]:
    return {"notice": _DONE.get(request.args.get("done", ""))}


@pages.get("")
def page() -> str:
    recognizer, query = door().recognizer, request.args.get("q", "")
    roster = recognizer.refresh().roster
    wanted, holder = name_key(query), roster.by_badge(query)
    found = [each for each in roster if each is holder or wanted in name_key(each.name)]
    listed = [(as_text(each), recognizer.gallery.face_ids(each.id)) for each in found[:MOST_LISTED]]
    return render_template(
        "people.html", listed=listed, found=len(found), enrolled=len(roster), query=query
    )


@pages.get("/<person_id>")
def person(person_id: str) -> str:
    return _person_page(_find(person_id))


@pages.post("/<person_id>")
def save(person_id: str) -> ResponseReturnValue:
    form = request.form
    try:
        changes: Changes = {
            "name": form["name"],
            "badges": [line for line in form["badges"].splitlines() if line.strip()],
            "start": parse_date(form["start"]),
            "end": parse_date(form["end"]),
            "hours": parse_hours(form["hours"]),
        }
        return _change(person_id, changes, "saved")
    except EdgefaceError as error:
        return _person_page(_find(person_id), form.to_dict(), str(error)), 422


@pages.post("/<person_id>/enable")
def enable(person_id: str) -> ResponseReturnValue:
    return _change(person_id, {"enabled": True}, "enabled")


@pages.post("/<person_id>/disable")
def disable(person_id: str) -> ResponseReturnValue:
    return _change(person_id, {"enabled": False}, "disabled")


@pages.post("/<person_id>/erase")
def erase(person_id: str) -> ResponseReturnValue:
    door().recognizer.gallery.remove(_find(person_id).name)
    return redirect(url_for(".page", done="erased"), 303)


@pages.get("/<person_id>/faces/<int:face_id>.jpg")
def face(person_id: str, face_id: int) -> Response:
    stored = door().recognizer.gallery.face(_theirs(person_id, face_id))
    return Response(jpeg(stored_crop(stored)), mimetype="image/jpeg")


@pages.post("/<person_id>/faces/<int:face_id>/drop")
def drop_face(person_id: str, face_id: int) -> ResponseReturnValue:
    door().recognizer.gallery.remove_face(_theirs(person_id, face_id))
    return redirect(url_for(".person", person_id=person_id, done="dropped"), 303)


def _person_page(
    person: Person, typed: dict[str, str] | None = None, error: str | None = None
) -> str:
    fields = as_text(person) | {"badges": "\n".join(person.badges)} | (typed or {})
    faces = door().recognizer.gallery.face_ids(person.id)
    return render_template("person.html", person=person, fields=fields, faces=faces, error=error)


def _change(person_id: str, changes: Changes, done: str) -> ResponseReturnValue:
    door().recognizer.gallery.edit(lambda roster: [changed(_among(roster, person_id), changes)])
    return redirect(url_for(".person", person_id=person_id, done=done), 303)


def _find(person_id: str) -> Person:
    return _among(door().recognizer.refresh().roster, person_id)


def _among(roster: Roster, person_id: str) -> Person:
    return roster.by_id(person_id) or abort(404, "That person is not in the gallery.")


def _theirs(person_id: str, face_id: int) -> int:
    if face_id not in door().recognizer.gallery.face_ids(person_id):
        abort(404, "That face is not in the gallery.")
    return face_id
