import io

import cv2
import numpy as np
import pytest

from edgeface import EdgefaceError, Recognizer, load_settings
from edgeface.training.export import export
from edgeface.training.options import TrainingOptions
from edgeface.vision.images import read_image
from tests.daemon.stage import framed


def test_members_get_in_and_strangers_do_not(recognizer, people):
    members, strangers = people[:12], people[12:]
    for number, photos in enumerate(members):
        recognizer.enroll(f"p{number}", photos[:3])
    named = [
        (recognizer.identify(photo).person, f"p{number}")
        for number, photos in enumerate(members)
        for photo in photos[3:]
    ]
    assert all(got in (wanted, None) for got, wanted in named)
    assert np.mean([got == wanted for got, wanted in named]) > 0.95
    for number, photos in enumerate(strangers):
        assert recognizer.identify(photos[0]).reason == "no_match"
        assert recognizer.verify(f"p{number % 12}", photos[1]).reason == "no_match"


def test_a_path_a_file_and_an_array_give_the_same_score(household, people):
    photo = people[0][4]
    forms = (photo, str(photo), io.BytesIO(photo.read_bytes()), read_image(photo))
    assert len({household.verify(" ADA ", form).score for form in forms}) == 1
    with pytest.raises(EdgefaceError, match="uint8"):
        household.identify(np.zeros((100, 100)))


def test_an_empty_gallery_an_unknown_name_and_no_face_are_rejects(recognizer, people):
    assert recognizer.identify(people[0][0]).reason == "not_enrolled"
    recognizer.enroll("Ada", people[0][0])
    assert recognizer.verify("Eve", people[0][0]).reason == "not_enrolled"
    assert recognizer.verify("Ada", framed()).reason == "no_face"


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2), (31, 33)])
@pytest.mark.parametrize("aligned", [False, True])
def test_odd_sizes_are_rejects(household, shape, aligned):
    noise = np.random.default_rng(0).integers(0, 255, (*shape, 3), np.uint8)
    assert not household.identify(noise, aligned=aligned).accepted
    assert household.enroll("Cy", noise).person is None


@pytest.mark.parametrize(
    ("reason", "spoil"),
    [
        ("too_small", lambda image: cv2.resize(image, None, fx=0.4, fy=0.4)),
        ("too_dark", lambda image: image // 12),
        ("blurred", lambda image: cv2.GaussianBlur(image, (0, 0), 4)),
    ],
)
def test_a_poor_face_is_refused_with_what_was_measured(household, people, reason, spoil):
    poor = spoil(read_image(people[0][4]))
    decision = household.identify(poor)
    assert (decision.reason, decision.person) == (reason, None)
    assert decision.candidates
    assert "needs" in decision.detail
    assert household.enroll("Ada", poor).outcomes[0].detail == decision.detail


@pytest.mark.parametrize("scale", [0.7, 4, 20])
@pytest.mark.parametrize("margin", [0, 3])
def test_a_face_is_found_whether_it_fills_the_photo_or_not(household, people, scale, margin):
    image = cv2.resize(read_image(people[0][4]), None, fx=scale, fy=scale)
    border = int(margin * 100 * min(scale, 4))
    image = cv2.copyMakeBorder(image, border, 0, border, border, cv2.BORDER_CONSTANT)
    assert household.identify(image).person == "Ada"


def test_a_photo_is_judged_on_its_most_prominent_face(household, people):
    near = cv2.resize(read_image(people[1][4]), None, fx=2.5, fy=2.5)
    assert household.identify(framed(people[0][4], near)).person == "Bo"


def test_a_disabled_person_is_still_compared_and_never_accepted(household, people):
    household.gallery.update("Ada", enabled=False)
    decision = household.identify(people[0][4])
    assert (decision.reason, decision.candidates[0]["person"]) == ("not_allowed", "Ada")


def test_twins_can_badge_in_but_are_not_identified(household, people):
    household.enroll("Twin", people[0][:3], allow=["duplicate"])
    assert household.identify(people[0][4]).reason == "ambiguous"
    assert household.verify("Twin", people[0][4]).accepted


def test_the_threshold_rises_with_the_gallery_and_a_stricter_rate(household, people):
    photo = people[0][4]
    before = household.identify(photo).threshold
    for number, photos in enumerate(people[2:10]):
        household.enroll(f"p{number}", photos[0])
    assert household.identify(photo).threshold > before
    strict = Recognizer(load_settings(verify_false_accept_rate=1e-5))
    assert strict.verify("Ada", photo).threshold > household.verify("Ada", photo).threshold


def test_an_unsupported_rate_gives_scores_but_no_accept(household, people):
    strict = Recognizer(load_settings(verify_false_accept_rate=1e-12))
    decision = strict.verify("Ada", people[0][4])
    assert decision.reason == "uncalibrated"
    assert decision.score > 0
    assert "1e-12 was asked for" in strict.problems()[0]


def test_the_gallery_is_changed_as_the_docs_say(household):
    changed = household.gallery.update("Ada", name="Ada K", badges=["7"], hours="tue 09:00-13:00")
    assert (changed.badges, bool(changed.access.hours)) == (("7",), True)
    assert household.gallery.remove("Bo").name == "Bo"
    assert [(each.name, each.faces) for each in household.gallery.roster()] == [("Ada K", 3)]


def test_someone_with_doors_is_accepted_only_at_those(household, people):
    household.gallery.update("Ada", doors="back")
    assert household.verify("Ada", people[0][4]).reason == "not_allowed"
    assert Recognizer(load_settings(device="back")).verify("Ada", people[0][4]).accepted


@pytest.mark.parametrize(("quarters", "scale"), [(0, 1), (1, 1), (2, 1), (3, 1), (0, 9)])
def test_each_face_comes_with_its_box_in_the_photos_own_pixels(recognizer, people, quarters, scale):
    near = cv2.resize(read_image(people[1][4]), None, fx=2.5, fy=2.5)
    image = framed(people[0][4], near)
    upright = recognizer.faces(image)
    assert [face.box[0] > 320 for face in upright] == [True, False]
    shown = cv2.resize(np.rot90(image, quarters), None, fx=scale, fy=scale)
    faces = recognizer.faces(io.BytesIO(cv2.imencode(".jpg", shown)[1]))
    for face, expected in zip(faces, upright, strict=True):
        marked = np.zeros(image.shape[:2])
        x, y, width, height = map(int, expected.box)
        marked[y : y + height, x : x + width] = 1
        box = cv2.boundingRect(np.rot90(marked, quarters).astype(np.uint8))
        assert np.array(face.box) / scale == pytest.approx(box, abs=0.15 * width)
        assert cv2.pointPolygonTest(face.landmarks[[0, 1, 4, 3]].astype("f4"), face.landmarks[2], 0)
        assert np.corrcoef(face.vector, expected.vector)[0, 1] > 0.8
    assert recognizer.faces(framed()) == []


def test_a_covered_face_that_does_not_match_is_told_what_to_change(household, people):
    image = framed(cv2.resize(read_image(people[2][0]), None, fx=2, fy=2))
    (face,) = household.faces(image)
    for eye in face.landmarks[:2].astype(int):
        cv2.ellipse(image, eye, (32, 24), 0, 0, 360, (12, 12, 12), -1)
    decision = household.verify("Ada", image)
    assert (decision.reason, bool(decision.detail)) == ("face_covered", True)


@pytest.fixture(scope="module")
def own_model(people, weights_dir, tmp_path_factory):
    """Exports a model from people who are not enrolled."""
    folder = tmp_path_factory.mktemp("own")
    for photos in people[6:]:
        (folder / photos[0].parent.name).symlink_to(photos[0].parent)

    def made(face_space):
        options = TrainingOptions(face_space=face_space)
        export(folder, folder / f"{face_space}.onnx", options, load_settings())
        return folder / f"{face_space}.onnx"

    return made


def test_switching_model_keeps_everyone_enrolled(household, people, own_model):
    before = household.verify("Ada", people[0][4]).score
    pixels = Recognizer(load_settings(model=own_model("pixels"))).identify(people[0][0])
    assert (pixels.reason, pixels.candidates[0]["person"]) == ("uncalibrated", "Ada")
    assert Recognizer().verify("Ada", people[0][4]).score == before


def test_a_small_export_works_at_the_defaults(household, people, own_model):
    own = Recognizer(load_settings(model=own_model("sface")))
    assert own.problems() == []
    assert own.identify(people[0][4]).person == "Ada"
    assert not any(own.verify("Ada", photos[4]).accepted for photos in people[1:6])
