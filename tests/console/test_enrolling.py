import re
import tempfile

import cv2

from edgeface.console.enrolling import MOST_PHOTOS
from tests.console.served import Visitor, words
from tests.daemon.stage import framed


def statuses(answer):
    return re.findall(r'class="tag[^"]*">(Ready|Unchanged|Refused)<', answer.text)


def test_a_refusal_holds_the_whole_upload_for_review(served, owner, faces, recognizer, tmp_path):
    (junk := tmp_path / "notes.jpg").write_text("not a photo")
    page = owner.follow(owner.upload(*faces["Ada"][:3], faces["Eve"][0], junk, name="Ada"))
    assert statuses(page) == ["Ready"] * 3 + ["Refused"] * 2 and "notes.jpg" in page.text
    assert not recognizer.gallery.roster()
    path = page.request.path_url
    assert Visitor(served.url).sign_in().get(path).status_code == 404
    assert "Look again" in owner.follow(owner.submit(path, action="store [0, 1, 2, 3]")).text
    page = owner.press(page, "Leave out")
    assert "2 new faces are enrolled" in owner.press(page, "Enrol 2 faces").text
    assert owner.get(path).status_code == 404
    assert recognizer.gallery.get("Ada").faces == 2


def test_a_face_under_a_second_name_is_refused_and_then_warned_of(owner, faces, ada, recognizer):
    page = owner.follow(owner.upload(faces["Ada"][3], name="Twin"))
    assert "already enrolled as" in page.text
    page = owner.press(page, "It is a different person")
    assert "Twin looks like Ada" in page.text
    assert "Nothing was stored" in owner.press(page, "Cancel").text
    assert [*recognizer.gallery.roster()] == [ada]


def test_a_wrong_first_face_is_shown_and_can_be_replaced(owner, faces, recognizer):
    person = recognizer.enroll("Ada", faces["Eve"][0]).person
    (wrong,) = recognizer.gallery.face_ids(person.id)
    page = owner.follow(owner.upload(*faces["Ada"][:3], person=person.id))
    assert 'alt="Odd face 1"' in page.text
    page = owner.press(page, "Replace it with the new faces")
    assert "1 enrolled face will be dropped" in page.text
    owner.press(page, "Enrol 3 faces")
    kept = recognizer.gallery.face_ids(person.id)
    assert len(kept) == 3 and wrong not in kept


def test_bad_uploads_enrol_nobody(owner, faces, recognizer):
    photo = faces["Ada"][0]
    assert "cannot be empty" in owner.upload(photo, name=" ").text
    for count in (0, MOST_PHOTOS + 1):
        assert "1 to 20 photos" in owner.upload(*[photo] * count, name="Ada").text
    assert owner.upload(photo, person="", name="Ada").status_code == 404
    assert not recognizer.gallery.roster()


def test_a_large_upload_never_touches_the_disk(owner, faces, tmp_path, monkeypatch, ada):
    cv2.imwrite(str(large := tmp_path / "Zoë.bmp"), framed(faces["Ada"][3], size=(800, 600)))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert "1 new face is enrolled" in words(owner.follow(owner.upload(large, name="ada")))


def test_a_camera_that_is_down_is_named(served, owner):
    served.frozen = served.frame()
    served.health |= {"camera": "down", "problems": {"camera": "It is unplugged."}}
    assert "It is unplugged." in owner.submit("/enrol/camera", name="Ada").text
