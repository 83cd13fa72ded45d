import numpy as np
import pytest

from edgeface import Recognizer, load_settings
from edgeface.gallery.database import StorageError
from edgeface.gallery.store import Copy
from edgeface.recognizer import templates
from edgeface.recognizer.engine import open_engine
from edgeface.recognizer.matcher import MOST_LEARNED
from edgeface.recognizer.offers import offers_from_photos
from edgeface.vision.networks import precision
from tests.recognizer.damage import drop_cached_vectors, overwrite


@pytest.fixture
def engine(household):
    return open_engine(load_settings())


@pytest.fixture
def ada(household):
    return household.gallery.get("Ada").id


@pytest.fixture
def bo(household):
    return household.gallery.get("Bo").id


@pytest.fixture
def one_face_a_turn(monkeypatch):
    monkeypatch.setattr(templates, "DERIVE_FOR_S", 0)


def vectors(engine, photos):
    return [offer.vector for offer in offers_from_photos(engine.extractor, photos)]


def test_only_a_change_to_faces_gives_a_new_matcher(engine, household, people, ada):
    reader = engine.templates
    assert reader.refresh() == set()
    before = reader.matcher
    household.gallery.update("Ada", enabled=False)
    assert (reader.refresh(), reader.matcher) == (set(), before)
    household.enroll("Ada", people[0][3])
    assert reader.refresh() == {ada}
    household.gallery.remove("Ada")
    assert reader.refresh() == {ada}
    assert (ada in before, ada in reader.matcher) == (True, False)


def test_an_erasure_does_not_wait_for_other_peoples_vectors(engine, ada, bo, one_face_a_turn):
    reader = engine.templates
    drop_cached_vectors(engine.gallery, engine.gallery.face_ids(ada))
    reader.refresh()
    assert (reader.pending, reader.matcher.ids) == ({ada}, (bo,))
    assert "not matched" in reader.problem
    engine.gallery.remove("Bo")
    reader.refresh()
    assert (reader.pending, reader.matcher.ids) == ({ada}, ())
    assert reader.refresh() == set()
    assert (reader.pending, reader.matcher.ids, reader.problem) == (set(), (ada,), None)


def test_someone_erased_while_pending_never_returns(engine, ada, bo, one_face_a_turn):
    drop_cached_vectors(engine.gallery, engine.gallery.face_ids(ada))
    engine.templates.refresh()
    engine.gallery.remove("Ada")
    assert engine.templates.catch_up().ids == (bo,)
    assert engine.templates.problem is None


def test_the_other_precision_has_nothing_to_derive(household, people, one_face_a_turn):
    other = "float32" if precision(load_settings()) == "int8" else "int8"
    reader = open_engine(load_settings(precision=other)).templates
    reader.refresh()
    assert (len(reader.matcher), reader.pending) == (2, set())
    recognizer = Recognizer(load_settings(precision=other))
    assert recognizer.identify(people[0][4]).person == "Ada"
    assert recognizer.identify(people[2][4]).reason == "no_match"


def test_a_dropped_face_stops_matching_at_the_next_refresh(engine, household, people, ada):
    before = {*engine.gallery.face_ids(ada)}
    household.enroll("Ada", people[2][:4], allow=["mismatch"])
    assert household.verify("Ada", people[2][0]).accepted
    for face_id in {*engine.gallery.face_ids(ada)} - before:
        engine.gallery.remove_face(face_id)
    assert household.verify("Ada", people[2][0]).reason == "no_match"


def test_a_damaged_cached_vector_is_derived_again(engine, household, people, ada):
    before = household.verify("Ada", people[0][4]).score
    face = engine.gallery.vectors(engine.extractor.key, [ada])[0]
    overwrite(engine.gallery, face.vector)
    fresh = Recognizer()
    assert fresh.verify("Ada", people[0][4]).score == pytest.approx(before, abs=0.05)
    assert (fresh.problems(), engine.gallery.check()) == ([], [])


@pytest.mark.parametrize("content", [np.full(128, np.nan, "<f4").tobytes(), bytes(512), b"short"])
def test_a_cached_vector_that_is_no_vector_is_derived_again(engine, people, ada, content):
    engine.gallery.put_vectors(engine.extractor.key, {engine.gallery.face_ids(ada)[0]: content})
    assert Recognizer().identify(people[0][4]).person == "Ada"


def test_a_damaged_crop_costs_that_face_alone_and_says_whose(engine, people, ada):
    face_id, *others = engine.gallery.face_ids(ada)
    overwrite(engine.gallery, engine.gallery.face(face_id).crop)
    drop_cached_vectors(engine.gallery, [face_id, *others])
    reader, recognizer = engine.templates, Recognizer()
    assert len(reader.catch_up()) == 2
    assert (reader.damaged, {*reader.enrolled(ada)}) == ({face_id: ada}, {*others})
    assert ada in reader.problem
    assert "Ada" not in reader.problem
    assert recognizer.verify("Ada", people[0][4]).accepted
    assert f"{face_id} of 'Ada'" in recognizer.problems()[0]
    assert recognizer.enroll("Ada", people[0][:3]).person.faces == 3
    reader.refresh()
    assert (reader.problem, recognizer.problems()) == (None, [])


def test_vectors_are_used_though_the_disk_will_not_take_them(engine, ada, monkeypatch):
    def refuse(key, vectors):
        raise StorageError("The disk is full.")

    drop_cached_vectors(engine.gallery, engine.gallery.face_ids(ada))
    monkeypatch.setattr(engine.gallery, "put_vectors", refuse)
    assert ada in engine.templates.catch_up()


def test_a_follower_matches_by_vectors_alone_or_says_that_it_cannot(engine, people, tmp_path):
    ada, bo = engine.gallery.get("Ada"), engine.gallery.get("Bo")
    follower = Recognizer(load_settings(state_dir=tmp_path / "follower"))
    follower.gallery.follow("on the front door")
    for person, key in ((ada, engine.extractor.key), (bo, "another-face-space")):
        faces = engine.gallery.vectors(engine.extractor.key, [person.id])
        follower.gallery.mirror([Copy(person, {f.face_id: {key: f.vector} for f in faces})], [])
    assert follower.verify("Ada", people[0][4]).accepted
    refused = follower.verify("Bo", people[1][4])
    assert (refused.accepted, "no usable face" in refused.detail) == (False, True)
    assert "source" in follower.problems()[0]


def learned(engine, person_id):
    return [each for each in engine.gallery.face_records(person_id) if each.kind == "learned"]


def test_a_clear_match_is_learned_once_and_a_stranger_never(engine, household, people, ada):
    (own,), strangers = vectors(engine, people[0][4:5]), vectors(engine, people[2])
    before = household.verify("Ada", people[0][4]).score
    engine.templates.refresh()
    assert not any(engine.templates.learn(ada, vector) for vector in strangers)
    assert [engine.templates.learn(ada, own) for _ in range(2)] == [True, False]
    assert engine.templates.refresh() == set()
    assert household.verify("Ada", people[0][4]).score > before
    assert (len(learned(engine, ada)), len(engine.gallery.face_ids(ada))) == (1, 3)
    engine.gallery.remove("Ada")
    assert not engine.templates.learn(ada, own)


def test_small_steps_cannot_lead_a_template_to_someone_else(engine, household, people, ada):
    own, stranger = vectors(engine, [people[0][0], people[2][0]])
    rng = np.random.default_rng(0)
    for share in np.linspace(0, 1, 40):
        step = (1 - share) * own + share * stranger + rng.normal(0, 0.3, 128)
        taken = engine.templates.learn(ada, step * np.linalg.norm(own) / np.linalg.norm(step))
        assert not (taken and share > 0.7)
    assert len(learned(engine, ada)) == MOST_LEARNED
    assert household.verify("Ada", people[0][4]).accepted
    assert not any(household.verify("Ada", photo).accepted for photo in people[2][1:])
