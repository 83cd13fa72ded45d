from contextlib import closing

import pytest

from edgeface.decision.records import Reason
from edgeface.settings import load_settings
from tests.console.served import Served, Visitor, decision, words


@pytest.fixture
def came(served, owner, extractor):
    owner.submit("/visits", days=7)
    return lambda *arguments: served.visit(extractor, *arguments)


def test_pictures_are_off_until_chosen_and_erased_when_turned_off(served, owner, extractor, faces):
    before = served.visit(extractor, faces["Eve"][0])
    assert "never agreed to it" in owner.get("/visits").text
    assert "kept for 7 days" in owner.follow(owner.submit("/visits", days=7)).text
    after = served.visit(extractor, faces["Eve"][1])
    assert [owner.get(f"/visits/{each}.jpg").ok for each in (before, after)] == [False, True]
    for junk in ("", "-1", "9" * 30):
        assert not owner.submit("/visits", days=junk).ok
    owner.submit("/visits", days=0)
    owner.submit("/visits", days=7)
    assert not owner.get(f"/visits/{after}.jpg").ok


def test_the_config_has_the_last_word_on_pictures():
    with closing(Served(load_settings(device="door", visit_pictures_days=0))) as served:
        owner = Visitor(served.url).sign_in()
        assert "remove that setting" in owner.get("/visits").text
        assert not owner.submit("/visits", days=7).ok
        assert served.visits.picture_days() == 0


def test_a_strangers_repeat_visits_are_one_row(owner, came, faces, ada):
    for photo in (faces["Eve"][0], faces["Bob"][0], *faces["Eve"][1:3]):
        came(photo)
    came(faces["Ada"][3], ada, Reason.NOT_LIVE)
    page = words(owner.get("/visits"))
    assert page.count("Stranger The face") == 2 and "Came 3 times" in page
    assert "Refused Ada The face looks like a print" in page
    assert "Refused Ada" not in words(owner.get("/visits?outcome=stranger"))


def test_a_face_goes_to_a_member_only_through_enrolments_checks(owner, came, faces, ada, served):
    wrong, right = came(faces["Eve"][0]), came(faces["Ada"][3])
    assert "Refused" in owner.follow(owner.submit(f"/visits/{wrong}", person=ada.id)).text
    assert "1 new face" in owner.follow(owner.submit(f"/visits/{right}", person=ada.id)).text
    assert [served.visits.get(each).person_id for each in (wrong, right)] == [None, ada.id]


def test_a_new_person_needs_confirming(owner, came, faces, recognizer):
    visit = came(faces["Eve"][0])
    page = owner.follow(owner.submit(f"/visits/{visit}", name="Cleo"))
    assert "a new person" in page.text and not recognizer.gallery.roster()
    owner.press(page, "Enrol 1 face")
    assert recognizer.gallery.get("Cleo").faces == 1
    assert "No visits yet" in owner.follow(owner.submit(f"/visits/{visit}/delete")).text


def test_an_unknown_badge_is_added_to_a_persons_own(served, owner, ada, recognizer):
    recognizer.gallery.update("Ada", badges=["1"])
    served.log.append(refused := decision(Reason.NOT_ENROLLED))
    path = f"/decisions/{refused.id}/badge"
    assert path not in owner.get("/visits").text and owner.get(path).status_code == 404
    served.badges[refused.id] = "04;A1"
    assert path in owner.get("/visits").text and path in owner.get("/decisions").text
    owner.submit(path, person=ada.id)
    assert set(recognizer.gallery.get("Ada").badges) == {"1", "04;A1"}
    assert path not in owner.get("/visits").text
