import cv2
import numpy as np
import pytest

from edgeface.camera.frame import Frame
from edgeface.demo.orl import orl_people
from edgeface.doctor.picture import check_pictures
from edgeface.settings import Settings, load_settings
from edgeface.vision.finder import open_detector
from edgeface.vision.images import read_image
from edgeface.vision.networks import Networks
from tests.daemon.stage import framed

SKIN = np.array([0.65, 0.8, 1])  # BGR


@pytest.fixture(scope="module")
def detector(weights_dir):
    return open_detector("yunet", Networks(load_settings()))


@pytest.fixture(scope="module")
def scene():
    photo = (read_image(orl_people()["s5"][0]) * SKIN).astype(np.uint8)
    return framed(photo, size=(320, 240))


def complaints(picture, detector, **settings):
    findings = check_pictures([picture], detector, Settings(**settings))
    return {finding.topic: finding for finding in findings if finding.level != "ok"}


def test_a_good_picture_passes_every_check(scene, detector):
    findings = check_pictures([framed(), scene], detector, Settings())
    assert [(finding.topic, finding.level) for finding in findings] == [
        (topic, "ok") for topic in ("rotation", "colour", "face size", "light")
    ]


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(("quarters", "set_now"), [(1, 0), (2, 0), (3, 0), (1, 180), (0, 90)])
def test_the_advised_rotation_turns_the_face_upright(scene, detector, quarters, set_now, mirror):
    sensor = Frame(np.ascontiguousarray(np.rot90(scene, quarters)), 0)
    settings = {"rotation_degrees": set_now, "mirror": mirror}
    seen = sensor.arranged(Settings(**settings)).image
    advice = complaints(seen, detector, **settings)["rotation"].fix
    assert advice == f"Set rotation_degrees = {90 * quarters}."


def test_swapped_red_and_blue_are_noticed(scene, detector):
    assert "swapped" in complaints(cv2.cvtColor(scene, cv2.COLOR_BGR2RGB), detector)["colour"].text


def test_a_grey_picture_needs_no_weaker_setting(scene, detector):
    grey = cv2.cvtColor(cv2.cvtColor(scene, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    assert not complaints(grey, detector)


@pytest.mark.parametrize(("least", "level"), [(60, "warning"), (120, "problem")])
def test_a_small_face_is_noticed(scene, detector, least, level):
    assert complaints(scene, detector, min_face_px=least)["face size"].level == level


@pytest.mark.parametrize(("gain", "advice"), [(0.15, "Add light"), (2.4, "Lower exposure")])
def test_poor_light_is_noticed(scene, detector, gain, advice):
    assert advice in complaints(cv2.convertScaleAbs(scene, alpha=gain), detector)["light"].fix


def test_without_a_face_it_says_what_was_not_checked(detector):
    assert "unchecked" in complaints(framed(), detector)["face"].text
