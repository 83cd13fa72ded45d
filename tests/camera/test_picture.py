import cv2
import numpy as np
import pytest

from edgeface.camera.frame import Frame
from edgeface.camera.picture import Blank, PictureWatch, blankness
from tests.camera.fakes import jpeg, noisy, scene


def watched(picture, predicted=lambda tick: False):
    watch = PictureWatch(3)
    for tick in range(100):
        watch.see(Frame(picture(tick), tick / 10, predicted=predicted(tick)), tick / 10)
    return watch


def test_a_dim_still_scene_with_sensor_noise_is_no_fault():
    watch = watched(lambda _: noisy(scene() // 6))
    assert not watch.frozen and not watch.blank


@pytest.mark.parametrize("level", [0, 8, 140, 255])
def test_a_dark_or_covered_lens_is_dark_and_not_frozen(level):
    watch = watched(lambda _: np.full((240, 320, 3), level, np.uint8))
    assert watch.blank and not watch.frozen


def test_a_codec_repeating_a_quiet_scene_between_key_frames_is_not_frozen():
    keys = [noisy(scene()), noisy(scene())]
    assert not watched(lambda tick: keys[tick // 50], lambda tick: tick % 50 > 0).frozen
    assert watched(lambda _: keys[0], lambda tick: tick % 50 > 0).frozen


def test_a_repeated_picture_keeps_its_first_time():
    watch = PictureWatch(3)
    assert [watch.see(Frame(scene(), second), second) for second in (1, 2)] == [1, 1]
    assert watch.see(Frame(noisy(scene()), 3), 3) == 3


def filmed(light, noise, vignetting, centre=(0, 0)):
    """`light` as a small camera sees it: darker to the corners, with noise, and compressed."""
    rows, columns = np.mgrid[-0.6:0.6:180j, -0.8:0.8:320j]
    falloff = 1 / (1 + vignetting * ((rows - centre[0]) ** 2 + (columns - centre[1]) ** 2)) ** 2
    image = falloff[..., None] * light + np.random.default_rng(0).normal(0, noise, (180, 320, 3))
    return cv2.imdecode(np.frombuffer(jpeg(image.clip(0, 255).astype("u1")), "u1"), 1)


COVERS = {"cloth": (45, 42, 40), "tape": (170, 190, 200), "finger": (25, 35, 170)}
FOLDS = cv2.resize(np.random.default_rng(0).uniform(0.8, 1.1, (3, 4)), (320, 180), interpolation=2)


@pytest.mark.parametrize("noise", [1, 4, 12])
@pytest.mark.parametrize(("vignetting", "centre"), [(0.2, (0, 0)), (1, (0, 0)), (0.6, (0.3, -0.4))])
@pytest.mark.parametrize("cover", COVERS)
def test_a_cover_is_noticed_through_noise_and_vignetting(cover, vignetting, centre, noise):
    light = FOLDS[..., None] ** (cover == "cloth") * COVERS[cover]
    assert blankness(filmed(light, noise, vignetting, centre)) in (Blank.COVERED, Blank.BLACK)


@pytest.mark.parametrize(("wall", "door", "noise"), [(180, 170, 2), (120, 100, 8), (32, 18, 4)])
def test_a_plain_or_dim_doorway_is_not_covered(wall, door, noise):
    light = np.full((180, 320, 3), wall)
    light[30:, 110:210] = door
    assert blankness(filmed(light, noise, 0.3)) is None


def test_an_unlit_doorway_is_dark_and_not_covered():
    assert blankness(filmed(scene(320, 180) / 14, 2, 0.3)) is Blank.DARK
    assert blankness(filmed(np.array([5, 5, 5]), 4, 0.3)) is Blank.BLACK
