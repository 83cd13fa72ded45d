import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from edgeface.camera.frame import Frame
from edgeface.camera.options import CameraOptions
from tests.camera.fakes import RED, scene


@pytest.mark.parametrize(
    ("degrees", "mirror", "red_corner"),
    [
        (0, True, (0, -1)),
        (90, False, (0, -1)),
        (90, True, (0, 0)),
        (180, False, (-1, -1)),
        ("270", False, (-1, 0)),
    ],
)
def test_rotation_is_clockwise_and_comes_before_the_mirror(degrees, mirror, red_corner):
    frame = Frame(scene(), 0).arranged(CameraOptions(rotation_degrees=degrees, mirror=mirror))
    assert tuple(frame.image[red_corner]) == RED
    assert frame.whole is frame.image and frame.region is None


def test_the_region_is_of_the_turned_frame_which_stays_available():
    options = CameraOptions(rotation_degrees=90, region="0.5, 0, 0.5, 0.5")
    frame = Frame(scene(320, 240), 0).arranged(options)
    assert np.all(frame.image == RED)
    assert (frame.region, frame.whole.shape) == ((120, 0, 120, 160), (320, 240, 3))


@pytest.mark.parametrize("region", [[0, 0, 640, 480], [0.5, 0, 0.6, 1], [0, 0, 0, 1], [0, 1], "x"])
def test_a_region_outside_the_frame_is_refused(region):
    with pytest.raises(ValidationError):
        CameraOptions(region=region)


@given(st.floats(0, 0.98), st.floats(0, 0.98), st.integers(1, 50), st.integers(1, 50))
def test_no_region_gives_an_empty_frame(left, top, width, height):
    options = CameraOptions(region=(left, top, 0.02, 1 - top))
    frame = Frame(scene(width, height), 0).arranged(options)
    assert frame.image.size and frame.image.shape[1::-1] == frame.region[2:]
