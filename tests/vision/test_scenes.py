"""Tilt, tints, handicaps and turned photos, on real faces."""

import math

import cv2
import numpy as np
import pytest

from benchmarks.conditions import (
    COLD,
    GREEN,
    PURPLE,
    WARM,
    night,
    smeared,
    tilted,
    tinted,
    with_sunglasses,
)
from edgeface.decision.records import Reason
from edgeface.decision.verdict import LIVE_FROM
from edgeface.settings import load_settings
from edgeface.vision.finder import find_faces, find_upright, nearest, open_detector
from edgeface.vision.images import read_image
from edgeface.vision.liveness import LivenessCheck, is_grey
from edgeface.vision.networks import Networks
from edgeface.vision.quality import measure
from edgeface.vision.spaces import SFace
from edgeface.vision.tracking import Still, Tracker


@pytest.fixture(scope="module")
def networks(weights_dir):
    return Networks(load_settings())


@pytest.fixture(scope="module")
def detector(networks):
    return open_detector("yunet", networks)


@pytest.fixture(scope="module")
def check(networks, liveness_weights):
    return LivenessCheck(networks)


@pytest.fixture(scope="module")
def shown(data_dir, detector):
    images = [read_image(file) for file in sorted(data_dir.glob("gatech/*/05.jpg"))[:8]]
    assert len(images) == 8
    return [(image, find_faces(detector, image)[0]) for image in images]


def first_look(detector, image):
    return [track.face for track in Tracker(detector, 40).follow(Still(image), 0)[0]]


def compressed(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 70])[1], 1)


@pytest.mark.parametrize("degrees", [-45, -30, 35, 45])
def test_a_tilted_face_gives_the_same_vector_and_is_live(networks, detector, check, shown, degrees):
    space = SFace(networks)
    for image, face in shown:
        turned = tilted(image, face, degrees - math.degrees(face.tilt))  # some lean already
        (seen,) = first_look(detector, turned)
        before, after = (
            space.embed(space.align(*each)) for each in [(image, face), (turned, seen)]
        )
        assert before @ after > 0.85 * np.linalg.norm(before) * np.linalg.norm(after)
        assert math.degrees(seen.tilt) == pytest.approx(degrees, abs=9)
        assert check(turned, seen) >= LIVE_FROM


def test_an_upside_down_camera_is_noticed_until_it_is_turned(detector, shown):
    for image, _ in shown:
        tracker = Tracker(detector, 40)
        assert tracker.follow(Still(cv2.flip(image, -1)), 0) == ([], [])
        assert tracker.upside_down
        assert tracker.follow(Still(image), 1)[0]
        assert not tracker.upside_down


@pytest.mark.parametrize("quarters", range(4))
def test_a_photo_without_exif_is_turned_upright(detector, shown, quarters):
    for image, _ in shown:
        found = find_upright(detector, np.ascontiguousarray(np.rot90(image, quarters)))
        assert (found.quarters, len(found.faces)) == (quarters, 1)
        np.testing.assert_array_equal(found.image, image)


@pytest.mark.parametrize("tint", [(1, 1, 1), PURPLE, GREEN])
def test_real_faces_are_live_at_night(check, shown, tint):
    scores = [check(tinted(night(image), tint), face) for image, face in shown]
    assert sum(score >= LIVE_FROM for score in scores) >= 7


@pytest.mark.parametrize("name", ["attack-1", "attack-2", "close-attack-2", "close-attack-3"])
def test_no_tint_or_tilt_makes_an_attack_live(data_dir, detector, check, name):
    image = read_image(data_dir / f"liveness/{name}.jpg")
    face, grey = find_faces(detector, image)[0], night(image)
    casts = [WARM, COLD, PURPLE, GREEN, (1.3, 0.7, 1.3), (0.7, 1.3, 0.7), (1.05, 0.95, 1.05)]
    versions = [tinted(each, cast) for each in (image, grey) for cast in casts]
    versions += [grey, cv2.add(grey, (25, 0, 25, 0)), tilted(image, face, 35)]
    for number, version in enumerate(map(compressed, versions)):
        assert check(version, first_look(detector, version)[0]) < LIVE_FROM, number


def test_greyness_is_seen_through_a_tint_and_colour_is_not_grey(shown):
    for image, _ in shown:
        assert is_grey(compressed(tinted(night(image), PURPLE)))
        assert not is_grey(image)


def test_colour_only_never_skips_a_dim_scene_in_colour(liveness_weights, shown):
    check, (image, face) = LivenessCheck(Networks(load_settings(liveness="colour-only"))), shown[0]
    assert check(night(image), face) is None
    assert check(image // 5, face) is not None


def test_sunglasses_and_shake_are_handicaps_at_the_door_and_refused_at_enrolment(detector, shown):
    for number, (image, face) in enumerate(shown):
        assert measure(image, face).handicap is measure(image, face).enrolment_flaw(40) is None
        spoilt = {
            Reason.FACE_COVERED: with_sunglasses(image, face),
            Reason.BLURRED: smeared(image, 25, 22 * number),
        }
        for reason, version in spoilt.items():
            quality = measure(version, find_faces(detector, version)[0])
            assert quality.handicap.reason is quality.enrolment_flaw(40).reason is reason
        assert measure(spoilt[Reason.FACE_COVERED], face).flaw(40) is None


def test_a_small_sharp_face_is_not_called_blurred(detector, shown):
    for image, face in shown:
        scale = 46 / face.box[2]
        small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        assert measure(small, find_faces(detector, small)[0]).handicap is None


def test_a_head_turned_well_aside_is_a_handicap(data_dir, detector):
    image = read_image(data_dir / "video/two-heads-turning.gif")
    handicaps = [measure(image, face).handicap for face in find_faces(detector, image)]
    assert Reason.TURNED_AWAY in [each.reason for each in handicaps if each]


def test_two_equal_faces_are_both_found_at_once_and_neither_is_nearest(detector, shown):
    both = np.hstack([shown[0][0], cv2.flip(shown[0][0], 1)])
    faces = first_look(detector, both)
    assert len(faces) == 2
    assert nearest(faces, both) is None
    assert nearest(faces[:1], both) is faces[0]


@pytest.mark.parametrize("left", range(480, 720, 40))
def test_the_smallest_face_is_found_wherever_it_appears(detector, shown, left):
    image, face = shown[0]
    scale, empty = 44 / face.box[2], np.full((720, 1280, 3), 110, np.uint8)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    frame, tracker = empty.copy(), Tracker(detector, 40)
    frame[300 : 300 + small.shape[0], left : left + small.shape[1]] = small
    tracker.follow(Still(empty), 0)
    assert len(tracker.follow(Still(frame), 1)[0]) == len(first_look(detector, frame)) == 1


def test_a_still_empty_frame_is_hardly_ever_decoded(detector):
    class Counted:
        size, reduced, decodes = (1280, 720), np.full((180, 320, 3), 110, np.uint8), 0

        @property
        def image(self):
            self.decodes += 1
            return cv2.resize(self.reduced, self.size)

    frame, tracker = Counted(), Tracker(detector, 40)
    for number in range(100):
        tracker.follow(frame, number / 4)
    assert frame.decodes == 1
