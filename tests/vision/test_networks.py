"""Our networks and geometry against OpenCV's own."""

import time

import cv2
import numpy as np
import onnxruntime
import pytest

from benchmarks.stock import Stock
from edgeface.model.scoring import unit
from edgeface.settings import load_settings
from edgeface.training.conditions import blurred, dark
from edgeface.vision.align import align_portrait
from edgeface.vision.finder import find_faces, open_detector
from edgeface.vision.images import read_image
from edgeface.vision.networks import Networks
from edgeface.vision.spaces import PIXELS_MASK, Pixels, SFace
from edgeface.vision.weights import MINIFASNET


@pytest.fixture(scope="module")
def detector(weights_dir):
    return open_detector("yunet", Networks(load_settings()))


@pytest.fixture(scope="module")
def photos(orl_dir):
    """Tinted, so that swapped channels would show."""
    files = sorted(orl_dir.glob("*/*"))[::25]
    return [(read_image(file) * (0.6, 0.8, 1)).astype(np.uint8) for file in files]


def space(precision):
    return SFace(Networks(load_settings(precision=precision)))


def test_yunet_is_decoded_as_opencv_decodes_it(detector, photos):
    theirs = cv2.FaceDetectorYN.create(str(Stock.files(load_settings())[0]), "", (160, 160), 0.6)
    for photo in photos:
        image = cv2.copyMakeBorder(photo, 24, 24, 34, 34, cv2.BORDER_CONSTANT)
        row, face = theirs.detect(image)[1][0], detector.decode(image)[0]
        assert face.confidence == pytest.approx(row[-1], abs=1e-3)
        np.testing.assert_allclose([*face.box, *face.landmarks.ravel()], row[:-1], atol=5)


def test_float32_sface_gives_opencvs_vector(detector, photos):
    stock, ours = Stock(*Stock.files(load_settings())), space("float32")
    for photo in photos:
        face = find_faces(detector, photo)[0]
        row = np.array([*face.box, *face.landmarks.ravel(), 1], np.float32)
        assert unit(ours.embed(ours.align(photo, face))) @ stock.describe(photo, row) > 0.999


def test_int8_stays_close_to_float32_on_poor_faces_too(detector, photos):
    exact, quick = space("float32"), space("int8")
    portraits = [align_portrait(photo, find_faces(detector, photo)[0]) for photo in photos]
    for portrait in [*portraits, *map(dark, portraits), *map(blurred, portraits)]:
        assert unit(exact.embed(portrait)) @ unit(quick.embed(portrait)) > 0.975


def test_the_liveness_network_gives_the_published_ones_answer(liveness_weights, photos):
    published = onnxruntime.InferenceSession(liveness_weights / MINIFASNET.file)
    ours = Networks(load_settings()).open(MINIFASNET)
    for crop in (cv2.resize(photo, (80, 80)) for photo in photos):
        planes = {published.get_inputs()[0].name: crop.transpose(2, 0, 1)[None].astype(np.float32)}
        np.testing.assert_allclose(ours(crop)[0], published.run(None, planes)[0][0], atol=1e-3)


def test_threads_change_no_vector_and_sleep_between_runs(weights_dir, photos):
    spread, portrait = SFace(Networks(load_settings(threads=2))), cv2.resize(photos[0], (112, 112))
    np.testing.assert_array_equal(spread.embed(portrait), space("auto").embed(portrait))
    used = 0
    for _ in range(10):
        spread.embed(portrait)
        used -= time.process_time()
        time.sleep(0.03)
        used += time.process_time()
    assert used < 0.05


def test_blur_and_darkness_lower_a_vectors_quality(detector, photos):
    ours = space("int8")
    portraits = [align_portrait(photo, find_faces(detector, photo)[0]) for photo in photos]
    plain, *poor = (
        np.mean([ours.quality(ours.embed(spoil(portrait))) for portrait in portraits])
        for spoil in (np.asarray, blurred, dark)
    )
    assert max(poor) < plain - 0.5


def test_pixels_have_zero_mean_unit_variance_and_ignore_exposure(detector, photos):
    pixels = Pixels()
    aligned = pixels.align(photos[0], find_faces(detector, photos[0])[0])
    vector = pixels.embed(aligned)
    assert vector.shape == (PIXELS_MASK.sum(),)
    assert (vector.mean(), vector.std()) == pytest.approx((0, 1), abs=1e-4)
    darker = (255 * (aligned / 255) ** 1.6).astype(np.uint8)
    assert np.corrcoef(vector, pixels.embed(darker))[0, 1] > 0.995
    aligned[~PIXELS_MASK] = 255
    np.testing.assert_array_equal(pixels.embed(aligned), vector)
