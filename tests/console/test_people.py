import html
import re
from contextlib import closing
from datetime import date, datetime

import cv2
import numpy as np
import pytest

from edgeface.console.people import PAGE_SIZE
from edgeface.decision.records import Reason
from edgeface.gallery.hours import parse_hours
from edgeface.gallery.people import new_person
from edgeface.settings import load_settings
from tests.brokers import wait_until
from tests.console.served import Served, Visitor, decision, words
from tests.site.doors import Club

MARKUP = """<img src=x>"'{{ 7*7 }}</textarea>"""


@pytest.fixture
def gallery(recognizer):
    return recognizer.gallery


@pytest.fixture
def save(owner, ada):
    return lambda **typed: owner.submit(f"/people/{ada.id}", **owner.opened(ada) | typed)


def test_details_are_saved_and_do_not_enable_anyone(save, ada, gallery):
    save(action="disable")
    typed = {"name": "Ada L", "member_id": "M7", "doors": "back, front", "hours": "mon 08:00-18:00"}
    typed |= {"start": "2031-04-01", "end": "2031-05-01", "end_time": "18:30"}
    assert save(badges="00124; 00125\r\n\r\n7", **typed).status_code == 303
    person = gallery.get("Ada L")
    access = person.access
    assert (person.id, person.member_id, access.enabled) == (ada.id, "M7", False)
    assert set(person.badges) == {"00124", "00125", "7"} and set(access.doors) == {"back", "front"}
    assert (access.start, access.end) == (date(2031, 4, 1), datetime(2031, 5, 1, 18, 30))
    assert access.hours == parse_hours("mon 08:00-18:00")
    save(action="enable")
    assert gallery.get("Ada L").access.enabled


@pytest.mark.parametrize("mistake", [{"hours": "teatime"}, {"end": "", "end_time": "18:30"}])
def test_a_mistake_saves_nothing_and_keeps_what_was_typed(save, ada, gallery, mistake):
    answer = save(badges="42", **mistake)
    assert answer.status_code == 422
    for text in ("were not saved", f'value="{[*mistake.values()][-1]}"', ">42</textarea>"):
        assert text in answer.text
    assert gallery.get("Ada") == ada


def test_a_mistake_never_holds_up_disabling_and_always_holds_up_enabling(save, gallery):
    for action in ("disable", "enable"):
        assert 'value="teatime"' in save(action=action, hours="teatime").text
        assert not gallery.get("Ada").access.enabled


def test_a_face_is_shown_and_dropped_under_its_own_person_alone(owner, ada, recognizer, faces):
    bob = recognizer.enroll("Bob", faces["Bob"][0]).person
    first, *others = recognizer.gallery.face_ids(ada.id)
    picture = owner.get(f"/people/{ada.id}/faces/{first}.jpg").content
    assert cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR).std() > 10
    assert owner.submit(f"/people/{bob.id}/faces/{first}/drop").status_code == 404
    assert owner.get(f"/people/{ada.id}/faces/{10**30}.jpg").status_code == 404
    assert owner.submit(f"/people/{ada.id}/faces/{first}/drop").status_code == 303
    assert recognizer.gallery.face_ids(ada.id) == others


def test_a_page_holds_learned_vectors_refusals_and_history(served, owner, save, ada, gallery):
    learned = [gallery.learn(ada.id, "key", bytes([n]) * 512) for n in range(3)]
    served.log.append(decision(Reason.NOT_LIVE, mode="identify"), ada.id)
    save(badges="42")
    page = owner.get(f"/people/{ada.id}")
    assert page.text.count("Drop learned vector") == 3
    assert "a print or a screen" in page.text and "console on" in page.text
    page = owner.follow(owner.submit(f"/people/{ada.id}/faces/{learned[0]}/drop"))
    assert page.text.count("Drop learned vector") == 2
    assert "Learned at" not in owner.follow(owner.submit(f"/people/{ada.id}/forget-learned")).text
    assert gallery.get("Ada").faces == 3


def test_a_damaged_face_is_pointed_out(owner, ada, gallery):
    crop, file = gallery.face(gallery.face_ids(ada.id)[0]).crop, gallery.database.path
    content = file.read_bytes()
    piece = next(crop[n : n + 16] for n in range(700, 2000) if content.count(crop[n : n + 16]) == 1)
    file.write_bytes(content.replace(piece, bytes(16)))
    page = owner.get(f"/people/{ada.id}").text
    assert (page.count(">Damaged<"), page.count("<img"), page.count(">Drop<")) == (1, 2, 3)


def test_an_erased_person_is_gone_from_every_page(owner, ada):
    assert "Nobody is enrolled" in owner.follow(owner.submit(f"/people/{ada.id}/erase")).text
    assert owner.get(f"/people/{ada.id}").status_code == 404
    assert owner.submit(f"/people/{ada.id}", name="Ada").status_code == 404


def test_names_badges_and_file_names_stay_text(owner, faces, gallery):
    files = [("photos", ("<img src=x>.pgm", faces["Ada"][0].read_bytes())), ("photos", ("a", b"?"))]
    pages = [owner.follow(owner.submit("/enrol/photos", files, name=MARKUP))]
    pages.append(owner.press(pages[0], "Enrol 1 face"))
    person = gallery.update(MARKUP, badges=[MARKUP])
    paths = ("/people", "/people/{}", "/enrol/camera?person={}", "/decisions?person={}")
    pages += [owner.get(path.format(person.id)) for path in (*paths, "/visits?person={}")]
    pages.append(owner.get("/people", params={"q": MARKUP}))
    for page in pages:
        assert MARKUP in html.unescape(page.text)
        assert "<img src=x" not in page.text


def test_a_long_list_has_pages_a_filter_and_a_forgiving_search(owner, gallery):
    names = ["José Müller", "Stuart Knoll", *(f"Zoë {n}" for n in range(PAGE_SIZE))]
    gallery.edit(lambda _: [*map(new_person, names)])
    gallery.update("Zoë 3", badges=["04A1FF"], end=date(2020, 1, 1))

    def listed(**query):
        return re.findall("<b><bdi>(.*?)<", owner.get("/people", params=query).text)

    assert len(listed()) == PAGE_SIZE and sorted(listed() + listed(page=2)) == sorted(names)
    assert listed(q="jose muller") == ["José Müller"]
    assert listed(q="Knoll Stuart") == ["Stuart Knoll"]
    assert listed(q="04a1ff") == listed(only="expired") == ["Zoë 3"]


@pytest.mark.parametrize(
    ("limit", "tag", "why"),
    [
        ({"end": date(2020, 1, 1)}, "Ada Expired", "2020-01-01"),
        ({"end": datetime(2020, 1, 1, 9)}, "Ada Expired", "2020-01-01 09:00"),
        ({"start": date(2090, 1, 1)}, "Ada Not started", "2090-01-01"),
        ({"doors": "back"}, "only at back", "back"),
    ],
)
def test_someone_who_is_kept_out_does_not_look_active(owner, ada, gallery, limit, tag, why):
    gallery.update("Ada", **limit)
    assert tag in words(owner.get("/people"))
    assert re.search(f"would refuse them now[^<]*{why}", owner.get(f"/people/{ada.id}").text)


def test_a_follower_refuses_edits_and_says_where_to_make_them(owner, save, ada, gallery, faces):
    gallery.follow("on front-door")
    answers = [save(action="disable"), owner.submit(f"/people/{ada.id}/erase"), save(hours="mon")]
    answers += [
        owner.upload(faces["Bob"][0], name="Bob"),
        owner.submit("/enrol/camera", name="Bob"),
    ]
    for answer in answers:
        assert answer.status_code >= 400 and "on front-door" in answer.text
    assert [*gallery.roster()] == [ada]
    page = owner.get(f"/people/{ada.id}").text
    assert "on front-door" in page and ">Save<" not in page and "Erase" not in page


def test_a_revocation_names_the_doors_that_have_not_confirmed_it(tmp_path, broker):
    with Club(tmp_path, broker) as club:
        back, _ = club.running("back", "side")
        with closing(Served(load_settings(device="door", state_dir=club.source.folder))) as served:
            owner, bo = Visitor(served.url).sign_in(), club.gallery.get("Bo")
            assert "Not confirmed" not in owner.get("/people").text
            back.stop()
            page = words(owner.follow(owner.submit(f"/people/{bo.id}", action="disable")))
            assert "Not confirmed yet by back" in page
            wait_until(lambda: "Not confirmed at back:" in owner.get("/people").text)
            page = words(owner.get("/health"))
            assert re.search(r"Behind back Revision \d+, \d+ s old.*Current side Revision", page)
