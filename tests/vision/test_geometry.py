import cmath

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edgeface.vision.align import PORTRAIT_LANDMARKS, Placement
from edgeface.vision.tracking import MotionGate


@given(st.floats(0.5, 9), st.floats(-1, 1))
def test_a_landmark_lands_on_its_pixel_at_any_scale_and_tilt(scale, tilt):
    points = Placement(1 / cmath.rect(scale, tilt), 0).undo(PORTRAIT_LANDMARKS - 56) + 600
    image = np.zeros((1200, 1200, 3), np.uint8)
    cv2.circle(
        image, np.rint(points[2] * 16).astype(int).tolist(), int(96 * scale), [255] * 3, -1, shift=4
    )
    spot = cv2.moments(Placement.fit(points, PORTRAIT_LANDMARKS).warp(image, 112, 112)[..., 0])
    centre = np.array([spot["m10"], spot["m01"]]) / spot["m00"]
    assert np.abs(centre - PORTRAIT_LANDMARKS[2]).max() < 0.6 / min(scale, 1)


def room(rng, light=1.0):
    wall = np.linspace(60, 160, 640)[None, :, None] * light
    return np.clip(wall + rng.normal(0, 5, (480, 640, 3)), 0, 255).astype(np.uint8)


def test_noise_and_drifting_light_are_no_change():
    gate, rng = MotionGate(), np.random.default_rng(0)
    assert [n for n in range(40) if gate.changes(room(rng, 1 + n / 80)).any()] == [0]


def test_something_of_a_faces_size_is_a_change_just_there():
    gate, rng = MotionGate(), np.random.default_rng(0)
    gate.changes(room(rng))
    frame = room(rng)
    frame[200:240, 300:340] += 30
    assert np.argwhere(gate.changes(frame)).tolist() == [[10, 15], [10, 16], [11, 15], [11, 16]]
