import numpy as np
import pytest

from edgeface.camera.frame import Frame
from edgeface.camera.picture import PictureWatch
from tests.camera.fakes import noisy, scene


def watched(picture, predicted=lambda tick: False):
    watch = PictureWatch(3)
    for tick in range(100):
        watch.see(Frame(picture(tick), tick / 10, predicted=predicted(tick)))
    return watch


def test_a_dim_still_scene_with_sensor_noise_is_no_fault():
    watch = watched(lambda _: noisy(scene() // 6))
    assert not watch.frozen and not watch.dark


@pytest.mark.parametrize("level", [0, 8, 140, 255])
def test_a_dark_or_covered_lens_is_dark_and_not_frozen(level):
    watch = watched(lambda _: np.full((240, 320, 3), level, np.uint8))
    assert watch.dark and not watch.frozen


def test_a_codec_repeating_a_quiet_scene_between_key_frames_is_not_frozen():
    keys = [noisy(scene()), noisy(scene())]
    assert not watched(lambda tick: keys[tick // 50], lambda tick: tick % 50 > 0).frozen
    assert watched(lambda _: keys[0], lambda tick: tick % 50 > 0).frozen


def test_a_repeated_picture_keeps_its_first_time():
    watch = PictureWatch(3)
    assert [watch.see(Frame(scene(), second)) for second in (1, 2)] == [1, 1]
    assert watch.see(Frame(noisy(scene()), 3)) == 3
