import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.model.calibration import Calibration
from edgeface.model.file import Model
from edgeface.model.scoring import unit
from edgeface.training.calibrate import calibrate
from edgeface.training.faces import FaceSet

SHIPPED = Model()
rates = st.floats(-9, -2).map(lambda exponent: 10**exponent)
qualities = st.floats(1, 16)


@given(rates, st.integers(1, 200), qualities, qualities)
def test_every_risk_raises_the_threshold(rate, photos, quality, enrolled):
    threshold = SHIPPED.calibration.threshold
    usual = threshold(rate, photos, quality, enrolled)
    assert threshold(rate / 2, photos, quality, enrolled) > usual
    assert threshold(rate, photos + 1, quality, enrolled) > usual
    assert threshold(rate, photos, quality - 1, enrolled) >= usual
    assert threshold(rate, photos, quality, enrolled - 1) >= usual
    assert SHIPPED.calibration.impostor_score(rate) < usual < SHIPPED.calibration.identical


def test_an_unknown_quality_gives_no_threshold():
    assert np.isnan(SHIPPED.calibration.threshold(1e-4, 3, np.nan, 12))


def strangers(count, seed):
    vectors = unit(np.random.default_rng(seed).normal(size=(count, 128))).astype(np.float32)
    return FaceSet(vectors, np.ones(count), np.arange(count), [""] * count, [None] * count)


@pytest.mark.parametrize("rate", [1e-2, 1e-3, 1e-4])
def test_a_calibration_holds_on_other_strangers_past_its_own_data(rate):
    calibration = Calibration.from_json(calibrate(SHIPPED, strangers(300, 0), "pixels").to_json())
    features = SHIPPED.project(strangers(2000, 1).vectors)
    scores = SHIPPED.scorer(features[:1000])(features[1000:])
    assert rate / 3 < (scores >= calibration.threshold(rate)).mean() < 2 * rate
    assert calibration.strictest_rate == 6e-5
