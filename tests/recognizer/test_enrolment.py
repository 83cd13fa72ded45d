import shutil

import cv2
import numpy as np
import pytest

from edgeface.recognizer.crops import stored_crop
from edgeface.vision.images import read_image
from tests.daemon.stage import framed, write_video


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


def test_a_video_gives_a_few_varied_frames_once(recognizer, people, tmp_path):
    shots = [(framed(), 1), *((framed(photo), 0.6) for photo in people[0][:5])]
    video = write_video(tmp_path / "ada.avi", shots)
    assert 3 <= recognizer.enroll("Ada", video).person.faces <= 5
    assert set(statuses(recognizer.enroll("Ada", video))) == {"unchanged"}
    assert recognizer.verify("Ada", people[0][5]).accepted


def test_the_crop_is_lossless_and_in_colour(recognizer, people):
    image = (read_image(people[0][0]) * (0.6, 0.8, 1)).astype(np.uint8)
    ((_, stored),) = recognizer.gallery.faces(recognizer.enroll("Ada", image).person.id)
    np.testing.assert_array_equal(stored_crop(stored), image)


@pytest.mark.parametrize("kind", ["avif", "bmp", "gif", "heif", "png", "tif", "webp"])
def test_every_photo_format_gives_the_same_person(recognizer, data_dir, kind):
    recognizer.enroll("Grace", data_dir / "photo-formats/hopper.jpg")
    assert recognizer.identify(data_dir / f"photo-formats/hopper.{kind}").person == "Grace"
    assert recognizer.enroll("Grace", data_dir / f"photo-formats/hopper.{kind}").complete


def test_a_fifty_megapixel_photo_gives_the_same_person(household, people, tmp_path):
    cv2.imwrite(str(tmp_path / "big.jpg"), cv2.resize(framed(people[0][4]), (8160, 6120)))
    assert household.identify(tmp_path / "big.jpg").person == "Ada"
