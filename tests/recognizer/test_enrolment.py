import io
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface import EdgefaceError, load_settings
from edgeface.recognizer import crops
from edgeface.recognizer.engine import open_engine
from edgeface.recognizer.enrolment import Draft
from edgeface.recognizer.guidance import Check
from edgeface.recognizer.offers import offers_from_camera, offers_from_photos
from edgeface.vision.align import TIGHT_LANDMARKS
from edgeface.vision.face import Face
from edgeface.vision.images import read_image
from tests.daemon.stage import framed, write_video


@pytest.fixture
def engine(weights_dir):
    return open_engine(load_settings())


def statuses(enrolment):
    return [outcome.check or outcome.status for outcome in enrolment.outcomes]


def test_the_same_photos_again_change_nothing(household, people):
    revision = household.gallery.revision()
    assert statuses(household.enroll("ada", people[0][:3])) == ["unchanged"] * 3
    assert household.gallery.revision() == revision


def test_a_stranger_among_a_new_persons_photos_is_refused(recognizer, people):
    photos = [people[1][0], *people[0][:2]]
    assert statuses(recognizer.enroll("Ada", photos)) == ["mismatch", "added", "added"]
    assert statuses(recognizer.enroll("Ada", photos[0], allow=["mismatch"])) == ["added"]


def test_of_two_photos_that_disagree_neither_is_trusted(recognizer, people):
    enrolment = recognizer.enroll("Ada", [people[0][0], people[1][0]])
    assert (statuses(enrolment), enrolment.person) == (["mismatch"] * 2, None)
    assert len(recognizer.gallery.roster()) == 0


def test_a_second_copy_of_a_refused_photo_is_not_called_enrolled(household, people):
    photos = [people[2][0], people[0][3]] * 2
    assert statuses(household.enroll("Ada", photos)) == [
        "mismatch",
        "added",
        "mismatch",
        "unchanged",
    ]


def test_many_photos_of_a_stranger_do_not_outvote_those_enrolled(household, people):
    assert statuses(household.enroll("Ada", people[2][:5])) == ["mismatch"] * 5


def test_a_face_under_a_second_name_is_refused_then_warned_of(household, people):
    refused = household.enroll("Eve", people[0][4])
    assert statuses(refused) == ["duplicate"]
    assert "Ada" in refused.outcomes[0].detail
    assert household.enroll("Eve", people[0][4], allow=["duplicate"]).look_alikes == ("Ada",)
    assert household.enroll("Cy", people[2][:3]).look_alikes == ()


def test_two_equally_prominent_faces_are_refused(recognizer, people):
    couple = framed(people[0][0], people[1][0])
    assert statuses(recognizer.enroll("Ada", couple)) == ["multiple-faces"]
    assert statuses(recognizer.enroll("Ada", couple, allow=["multiple-faces"])) == ["added"]


def test_a_folder_is_checked_against_itself_and_survives_bad_entries(recognizer, people, tmp_path):
    for name, photos in {
        "Ada": people[0][:2],
        "Bo": people[0][2:3],
        "Cy\x07": people[1][:1],
    }.items():
        (tmp_path / "faces" / name).mkdir(parents=True)
        for photo in photos:
            shutil.copy(photo, tmp_path / "faces" / name)
    (tmp_path / "faces/Ada/z.jpg").write_bytes(b"not a photo")
    assert [statuses(each) for each in recognizer.enroll_folder(tmp_path / "faces")] == [
        ["added", "added", "refused"],
        ["duplicate"],
        ["refused"],
    ]


def test_people_who_are_stored_together_are_checked_against_each_other(engine, people):
    photos = {"Ada": [*people[0][:2], people[1][0]], "Eve": people[0][2:3], "Bo": people[1][1:3]}
    drafts = [Draft(offers_from_photos(engine.extractor, photos[n]), name=n) for n in photos]
    ada, eve, bo = engine.enroller.store_all(drafts)
    assert (statuses(ada), ada.look_alikes) == (["added", "added", "mismatch"], ())
    assert (statuses(eve), "'Ada'" in eve.outcomes[0].detail) == (["duplicate"], True)
    assert (statuses(bo), bo.look_alikes) == (["added", "added"], ())


def test_a_video_gives_a_few_varied_frames_once(recognizer, people, tmp_path):
    shots = [(framed(), 1), *((framed(photo), 0.6) for photo in people[0][:5])]
    video = write_video(tmp_path / "ada.avi", shots)
    assert 3 <= recognizer.enroll("Ada", video).person.faces <= 5
    assert set(statuses(recognizer.enroll("Ada", video))) == {"unchanged"}
    assert recognizer.verify("Ada", people[0][5]).accepted


@pytest.mark.parametrize(("scale", "degrees"), [(1, 0), (1, 40), (6, 0)])
def test_a_small_crop_gives_the_photos_own_vector(engine, people, scale, degrees):
    image = cv2.resize(framed(people[0][0], size=(240, 240)), None, fx=scale, fy=scale)
    turn = cv2.getRotationMatrix2D((120 * scale, 120 * scale), degrees, 1)
    image = cv2.warpAffine(image, turn, image.shape[:2])
    (offer,) = offers_from_photos(engine.extractor, [image])
    derived = engine.extractor.stored_vector(offer.face)
    assert derived @ offer.vector > 0.97 * np.linalg.norm(derived) * np.linalg.norm(offer.vector)
    assert len(offer.face.crop) < 20_000
    assert read_image(io.BytesIO(crops.thumbnail(offer.face))).shape == (160, 160, 3)


@pytest.mark.parametrize("kind", ["avif", "bmp", "gif", "heif", "png", "tif", "webp"])
def test_every_photo_format_gives_the_same_person(recognizer, data_dir, kind):
    recognizer.enroll("Grace", data_dir / "photo-formats/hopper.jpg")
    assert recognizer.identify(data_dir / f"photo-formats/hopper.{kind}").person == "Grace"
    assert recognizer.enroll("Grace", data_dir / f"photo-formats/hopper.{kind}").complete


def test_a_fifty_megapixel_photo_gives_the_same_person(household, people, tmp_path):
    cv2.imwrite(str(tmp_path / "big.jpg"), cv2.resize(framed(people[0][4]), (8160, 6120)))
    assert household.identify(tmp_path / "big.jpg").person == "Ada"


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turned_photo_is_put_upright(recognizer, people, quarters):
    for number, photos in enumerate(people[:3]):
        first, second = (np.rot90(read_image(photo), quarters) for photo in photos[:2])
        (outcome,) = recognizer.enroll(f"p{number}", first).outcomes
        assert (outcome.status, "turned upright" in outcome.detail) == ("added", True)
        assert recognizer.verify(f"p{number}", photos[0]).accepted
        assert recognizer.verify(f"p{number}", second).score == pytest.approx(
            recognizer.verify(f"p{number}", photos[1]).score, abs=0.3
        )


@pytest.mark.parametrize("shape", [(1, 21), (21, 1)])
def test_a_shaken_photo_is_refused(recognizer, people, shape):
    shaken = cv2.blur(read_image(people[0][0]), shape)
    enrolment = recognizer.enroll("Ada", shaken)
    assert (enrolment.complete, enrolment.person) == (False, None)


def test_a_wrong_first_photo_is_named_and_can_be_replaced(recognizer, people):
    ada = recognizer.enroll("Ada", people[1][0]).person
    (wrong,) = recognizer.gallery.face_ids(ada.id)
    refused = recognizer.enroll("Ada", people[0][:3])
    assert statuses(refused) == ["mismatch"] * 3
    assert [(face.id, face.thumbnail[:2]) for face in refused.odd_faces] == [(wrong, b"\xff\xd8")]
    mended = recognizer.enroll("Ada", people[0][:3], replace_odd=True)
    assert (statuses(mended), mended.replaced) == (["added"] * 3, (wrong,))
    assert (mended.person.id, mended.person.faces, mended.odd_faces) == (ada.id, 3, ())
    assert recognizer.verify("Ada", people[0][4]).accepted
    assert not recognizer.verify("Ada", people[1][0]).accepted


def test_an_odd_face_that_was_forced_in_is_named_by_the_same_photos_again(household, people):
    household.enroll("Ada", people[2][0], allow="mismatch")
    assert len(household.enroll("Ada", people[0][:3]).odd_faces) == 1
    mended = household.enroll("Ada", people[0][:3], replace_odd=True)
    assert (len(mended.replaced), mended.person.faces) == (1, 3)


def test_fewer_or_as_many_photos_replace_nothing(household, people):
    for photos in (people[2][:1], people[2][:3], [people[2][0], people[3][0]]):
        enrolment = household.enroll("Ada", photos, replace_odd=True)
        assert (enrolment.odd_faces, enrolment.replaced, enrolment.person.faces) == ((), (), 3)


def test_a_misspelt_check_is_an_error(recognizer, people):
    with pytest.raises(EdgefaceError, match="mismatch"):
        recognizer.enroll("Ada", people[0][0], allow=["missmatch"])


def test_a_folder_takes_loose_photos_and_videos_and_names_the_rest(recognizer, people, tmp_path):
    folder = tmp_path / "faces"
    for name in ("Cy", "Empty"):
        (folder / name).mkdir(parents=True)
    for name, photo in (
        ("Ada King", people[0][0]),
        ("Bo", people[1][0]),
        ("IMG_0012", people[3][0]),
    ):
        cv2.imwrite(str(folder / f"{name}.jpg"), read_image(photo))
    write_video(folder / "Cy/clip.avi", [(framed(photo), 0.3) for photo in people[2][:3]])
    enrolled = {each.name: each.complete for each in recognizer.enroll_folder(folder)}
    assert enrolled == {
        "Ada King": True,
        "Bo": True,
        "Cy": True,
        "Empty": False,
        "IMG_0012.jpg": False,
    }
    assert len(recognizer.gallery.roster()) == 3


def test_a_video_gives_the_person_whom_it_mostly_shows(recognizer, people, tmp_path):
    shots = [(framed(photo), 0.3) for photo in (*people[1][:2], *people[0][:5])]
    enrolment = recognizer.enroll("Ada", write_video(tmp_path / "ada.avi", shots))
    assert "someone else" in enrolment.outcomes[-1].detail
    assert recognizer.verify("Ada", people[0][5]).accepted
    assert not recognizer.verify("Ada", people[1][0]).accepted


def filmed(*photos):
    return [(0.5 * at, framed(photo) if photo else framed()) for at, photo in enumerate(photos)]


def test_the_camera_follows_the_first_face_and_stops_when_it_has_gone(recognizer, people):
    frames = iter(filmed(None, *people[0][:4], *people[1][:6] * 3))
    assert recognizer.enroll_frames("Ada", frames).complete
    assert len([*frames]) > 3
    assert recognizer.verify("Ada", people[0][5]).accepted
    assert not recognizer.verify("Ada", people[1][0]).accepted


def test_the_camera_enrols_no_passer_by(engine, people):
    (offer,) = offers_from_camera(
        engine.extractor, filmed(None, people[1][0], None, *people[0][:4])
    )
    assert "left too soon" in offer.advice
    assert "no face" in offers_from_camera(engine.extractor, filmed(None, None))[0].advice


def test_a_review_stores_nothing_and_an_overrule_covers_one_face(engine, household, people):
    photos = [people[0][3], people[2][0], people[2][1], framed()]
    draft = Draft(offers_from_photos(engine.extractor, photos), household.gallery.get("Ada").id)
    review = engine.enroller.review(draft)
    assert statuses(review) == ["added", "mismatch", "mismatch", "refused"]
    assert [bool(each.thumbnail) for each in review.outcomes] == [True, True, True, False]
    assert household.gallery.get("Ada").faces == 3
    stored = engine.enroller.store(draft.overruling(2, Check.MISMATCH).without(0))
    assert (statuses(stored), stored.person.faces) == (["mismatch", "added", "refused"], 4)
    assert draft.offers[2].face.digest in engine.gallery.digests(stored.person.id)


def test_a_draft_follows_a_rename_and_is_refused_after_an_erasure(engine, household, people):
    ada = household.gallery.get("Ada")
    draft = Draft(offers_from_photos(engine.extractor, people[0][3:4]), ada.id)
    household.gallery.update("Ada", name="Ada King")
    assert engine.enroller.store(draft).person.name == "Ada King"
    household.gallery.remove("Ada King")
    with pytest.raises(EdgefaceError):
        engine.enroller.store(draft)
    with pytest.raises(EdgefaceError, match="already someone called 'Bo'"):
        engine.enroller.store(Draft(draft.offers, name="bo"))
    assert [(each.name, each.faces) for each in household.gallery.roster()] == [("Bo", 3)]


def test_a_follower_refuses_before_it_films(recognizer):
    recognizer.gallery.follow("on the front door")
    with pytest.raises(EdgefaceError, match="on the front door"):
        recognizer.enroll_frames("Ada", frames=None)


@given(
    shape=st.tuples(st.integers(1, 500), st.integers(1, 500)),
    place=st.tuples(st.floats(0, 1), st.floats(0, 1)),
    width=st.floats(8, 900),
    tilt=st.floats(-1, 1),
)
def test_any_face_whose_middle_is_in_the_picture_can_be_stored(shape, place, width, tilt):
    middle = complex(place[0] * shape[1], place[1] * shape[0])
    points = (TIGHT_LANDMARKS - 0.5) @ (1, 1j) * width * np.exp(1j * tilt) + middle
    box = middle.real - width / 2, middle.imag - width / 2, width, width
    face = Face(box, points.view(float).reshape(5, 2))
    stored = crops.cut_out(np.zeros((*shape, 3), np.uint8), face, "yunet")
    assert max(crops.unpack(stored)[0].shape) < 400
    assert crops.thumbnail(stored)
