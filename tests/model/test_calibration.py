import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.model.calibration import Calibration
from edgeface.model.file import Model
from edgeface.model.scoring import unit
from edgeface.model.templates import Templates
from edgeface.training.calibrate import calibrate
from edgeface.training.convert import amended
from edgeface.training.faces import FaceSet
from edgeface.training.options import TrainingOptions
from edgeface.training.scratch import train_model
from tests.training.synthetic import crowded_strangers, halves, make_faces

SHIPPED = Model()
rates = st.floats(-9, -2).map(lambda exponent: 10**exponent)


def face(photos=1, quality=12.0, crowding=0.15):
    return Templates(np.zeros((1, 1)), *np.array([[photos], [quality], [crowding]]))


faces = st.builds(face, st.integers(1, 200), st.floats(3, 16), st.floats(0, 0.4))


@given(rates, faces, faces)
def test_every_risk_raises_the_threshold(rate, probe, template):
    threshold = SHIPPED.calibration.thresholds
    usual = threshold(rate, probe, template)
    assert usual == threshold(rate, template, probe)
    assert usual >= SHIPPED.calibration.lowest_threshold(rate)
    assert threshold(rate / 2, probe, template) > usual
    assert threshold(rate, probe, replace(template, photos=template.photos + 1)) > usual
    assert threshold(rate, probe, replace(template, quality=template.quality - 1)) >= usual
    assert threshold(rate, probe, replace(template, crowding=template.crowding + 0.15)) > usual


def test_each_tenfold_stricter_rate_costs_a_clear_step():
    levels = [SHIPPED.calibration.level(10.0**-exponent) for exponent in range(2, 9)]
    assert min(np.diff(levels)) > 0.04


def test_the_threshold_at_the_default_rate_is_the_documented_one():
    calibration = SHIPPED.calibration
    score = calibration.thresholds(1e-4, face(crowding=0), face(crowding=0))[0, 0]
    level = np.interp(score, calibration.scale_scores, calibration.scale_levels)
    assert np.tanh(level) == pytest.approx(0.47, abs=0.005)


@pytest.mark.parametrize("unknown", [{"quality": np.nan}, {"crowding": np.nan}])
def test_an_unknown_face_gives_no_threshold(unknown):
    assert np.isnan(SHIPPED.calibration.thresholds(1e-4, face(**unknown), face())).all()


def test_no_centre_is_anybodys_own_vector():
    assert np.linalg.norm(SHIPPED.centres, axis=1).max() < 0.8


def format_1(folder):
    """Its thresholds come from strangers who are nothing alike."""
    content = train_model(*halves(make_faces(folder, width=128)), TrainingOptions())
    new = Model(folder, content).calibration
    old = {"sigmas": new.sigmas, "scores": new.levels, "slope": new.slope, "identical": 1}
    old |= {"strictest_rate": 0.2, "clear_lead": 0.1, "same_face": 0, "site_share": 0.13}
    return Model(folder, amended(content, {"format_version": "1", "calibration": json.dumps(old)}))


@pytest.mark.parametrize("opened", [lambda _: SHIPPED, format_1], ids=["shipped", "format 1"])
def test_the_most_crowded_neighbourhood_keeps_the_rate(opened, tmp_path):
    model, vectors = opened(tmp_path), crowded_strangers(SHIPPED, 600)
    assert (unit(vectors[:300]) @ unit(vectors[300:]).T).mean() > 0.35
    probes, templates = model.templates(vectors[:300]), model.templates(vectors[300:])
    assert (model.margins(1e-4, probes, templates) >= 0).mean() <= 1e-4
    assert (model.margins(1e-4, probes, probes).diagonal() > 0).all()


def strangers(count, seed):
    vectors = unit(np.random.default_rng(seed).normal(size=(count, 128))).astype(np.float32)
    return FaceSet(vectors, np.ones(count, bool), np.arange(count), [""] * count, [])


@pytest.mark.parametrize("rate", [1e-2, 1e-3, 1e-4])
def test_a_calibration_holds_on_other_strangers_past_its_own_data(rate):
    calibration = Calibration.from_json(calibrate(SHIPPED, strangers(300, 0)).to_json(), 2)
    features = SHIPPED.project(strangers(2000, 1).vectors)
    scores = SHIPPED.scorer(features[:1000])(features[1000:])
    assert rate / 3 < (scores >= calibration.level(rate)).mean() < 2 * rate
    assert calibration.strictest_rate == 6e-5
