import html
import re
import tempfile
from datetime import date
from threading import Event, Thread

import cv2
import numpy as np

from edgeface.console.limits import MOST_PHOTOS
from edgeface.console.people import MOST_LISTED
from edgeface.gallery.hours import parse_hours
from edgeface.gallery.people import new_person
from tests.daemon.stage import framed

DETAILS = {"name": "Ada", "badges": "", "start": "", "end": "", "hours": ""}
MARKUP = """<img src=x>"'{{ 7*7 }}</textarea>"""


def statuses(answer):
    return re.findall(r'class="tag[^"]*">(Added|Unchanged|Refused)<', answer.text)


def test_an_upload_is_reported_file_by_file_and_can_be_overruled(
    owner, faces, recognizer, tmp_path
):
    (junk := tmp_path / "notes.jpg").write_text("not a photo")
    photos = [*faces["Ada"][:3], faces["Eve"][0], junk]
    answer = owner.upload("Ada", *photos)
    assert statuses(answer) == ["Added"] * 3 + ["Refused"] * 2
    assert "notes.jpg" in answer.text
    assert re.findall('name="allow" value="(.*?)"', answer.text) == ["mismatch"]
    answer = owner.upload("Ada", *photos, allow="mismatch")
    assert statuses(answer) == ["Unchanged"] * 3 + ["Added", "Refused"]
    assert recognizer.gallery.get("Ada").faces == 4


def test_a_face_under_a_second_name_is_refused_and_then_warned_of(owner, faces, ada):
    assert "already enrolled as" in owner.upload("Twin", faces["Ada"][3]).text
    assert "Twin looks like Ada" in owner.upload("Twin", faces["Ada"][3], allow="duplicate").text


def test_bad_uploads_enrol_nobody(owner, faces, recognizer):
    photo = faces["Ada"][0]
    assert "cannot be empty" in owner.upload(" ", photo).text
    assert "no photos" in owner.upload("Ada").text
    assert "at most 20 photos" in owner.upload("Ada", *[photo] * (MOST_PHOTOS + 1)).text
    assert owner.upload("Ada", photo, allow="everything").status_code == 400
    assert not recognizer.gallery.roster()


def test_a_large_upload_never_touches_the_disk(owner, faces, tmp_path, state_dir, monkeypatch):
    cv2.imwrite(str(large := tmp_path / "large.bmp"), framed(faces["Ada"][0], size=(800, 600)))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert statuses(owner.upload("Ada", large)) == ["Added"]
    assert [file.name for file in state_dir.iterdir()] == ["gallery.db"]


def test_the_camera_guides_one_enrolment_at_a_time(served, owner, faces, recognizer):
    waiting, go_on = Event(), Event()

    def frames():
        for second, photo in enumerate(faces["Ada"][:3]):
            yield second, framed(photo, size=(320, 240))
        waiting.set()
        go_on.wait(120)

    served.frames = frames()
    enrolling = Thread(target=lambda: owner.submit("/enrol/camera", name="Ada"))
    enrolling.start()
    try:
        assert waiting.wait(120)
        assert owner.get("/live.jpg").headers["X-Hint"] == "Look%20at%20the%20camera."
        assert "Another enrolment" in owner.upload("Bob", faces["Bob"][0]).text
    finally:
        go_on.set()
        enrolling.join()
    assert [(each.name, each.faces) for each in recognizer.gallery.roster()] == [("Ada", 3)]
    assert "X-Enrolled" not in owner.get("/live.jpg").headers


def test_details_are_saved_and_do_not_enable_anyone(owner, ada, recognizer):
    owner.submit(f"/people/{ada.id}/disable")
    typed = {"name": "Ada L", "badges": "007\r\n\r\na;b", "end": "2031-05-01", "hours": "mon 8-18"}
    assert owner.submit(f"/people/{ada.id}", **DETAILS | typed).status_code == 303
    person = recognizer.gallery.get("Ada L")
    assert (person.id, person.badges, person.access.enabled) == (ada.id, ("007", "a;b"), False)
    assert (person.access.end, person.access.hours) == (date(2031, 5, 1), parse_hours("mon 8-18"))
    assert ">007\na;b</textarea>" in owner.get(f"/people/{ada.id}").text
    owner.submit(f"/people/{ada.id}/enable")
    assert recognizer.gallery.get("Ada L").access.enabled


def test_a_mistake_saves_nothing_and_keeps_what_was_typed(owner, ada, recognizer):
    answer = owner.submit(f"/people/{ada.id}", **DETAILS | {"badges": "42", "hours": "teatime"})
    assert answer.status_code == 422
    for text in ("Cannot read the hours", 'value="teatime"', ">42</textarea>"):
        assert text in answer.text
    assert recognizer.gallery.get("Ada") == ada


def test_a_face_is_shown_and_dropped_under_its_own_person_alone(owner, ada, recognizer, faces):
    bob = recognizer.enroll("Bob", faces["Bob"][0]).person
    first, *others = recognizer.gallery.face_ids(ada.id)
    picture = owner.get(f"/people/{ada.id}/faces/{first}.jpg").content
    assert cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR).std() > 10
    assert owner.submit(f"/people/{bob.id}/faces/{first}/drop").status_code == 404
    assert owner.get(f"/people/{ada.id}/faces/{10**30}.jpg").status_code == 404
    assert owner.submit(f"/people/{ada.id}/faces/{first}/drop").status_code == 303
    assert recognizer.gallery.face_ids(ada.id) == others


def test_an_erased_person_is_gone_from_every_page(owner, ada):
    assert owner.submit(f"/people/{ada.id}/erase").status_code == 303
    assert "Nobody is enrolled" in owner.get("/people").text
    assert owner.get(f"/people/{ada.id}").status_code == 404
    assert owner.submit(f"/people/{ada.id}", **DETAILS).status_code == 404


def test_names_badges_and_file_names_stay_text(owner, faces, recognizer):
    files = [("photos", ("<img src=x>.pgm", faces["Ada"][0].read_bytes()))]
    pages = [owner.submit("/enrol/photos", files, name=MARKUP)]
    person = recognizer.gallery.update(MARKUP, badges=[MARKUP])
    paths = ("/people", "/people/{}", "/enrol/camera?person={}", "/decisions?person={}")
    pages += [owner.get(path.format(person.id)) for path in paths]
    pages.append(owner.get("/people", params={"q": MARKUP}))
    for page in pages:
        assert MARKUP in html.unescape(page.text)
        assert "<img src=x" not in page.text


def test_a_long_list_is_cut_and_can_be_searched(owner, recognizer):
    recognizer.gallery.edit(lambda _: [new_person(f"Zoë {n}") for n in range(MOST_LISTED + 30)])
    recognizer.gallery.update("Zoë 3", badges=["00417"])

    def listed(query):
        return re.findall("<b><bdi>(.*?)<", owner.get("/people", params={"q": query}).text)

    assert len(listed("")) == MOST_LISTED
    assert listed("ZOË  79") == ["Zoë 79"]
    assert listed("00417") == ["Zoë 3"]
