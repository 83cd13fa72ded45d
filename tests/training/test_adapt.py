from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edgeface.model.file import Model
from edgeface.model.scoring import unit
from edgeface.training.adapt import adapt
from edgeface.training.faces import FaceSet
from edgeface.training.rehearsal import Rehearsal
from tests.training.synthetic import crowded_strangers

SHIPPED = Model()


def site(people=8, light=1.0, shared=0.0, quality=13, photos=20):
    """The light moves every face along the same three directions."""
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(people), photos)
    lights, common, faces, noise = (
        unit(rng.normal(size=(n, 128))) for n in (3, 1, people, len(owners))
    )
    lit = light * rng.normal(size=(len(owners), 3)) @ lights
    vectors = (quality * unit(faces[owners] + shared * common + lit + 0.3 * noise)).astype("f")
    return FaceSet(vectors, np.ones(len(owners), bool), owners, [""] * people, [])


def adapted(faces):
    return Model(Path("site.onnx"), adapt(SHIPPED, faces))


def rehearsal(faces):
    probes = np.arange(len(faces.people)) % 2 == 0
    return Rehearsal(adapted(faces.subset(~probes)), faces, probes)


def test_it_learns_the_sites_light_and_needs_no_guard():
    trial = rehearsal(site(light=0.8))
    old, new = (trial.outcomes(model, 1e-4) for model in (SHIPPED, trial.model))
    assert new.refused < 0.3 * old.refused and new.false_accepts == 0
    assert trial.model.guard is None and trial.model.general
    assert "refuses fewer members" in [*trial.describe(1e-4)][-1]


def test_an_easy_site_is_told_that_it_gains_nothing():
    assert "no better" in [*rehearsal(site(light=0)).describe(1e-4)][-1]


@pytest.mark.parametrize("quality", [13, 8])
def test_the_rate_holds_for_the_sites_strangers_and_for_outsiders(quality):
    faces = site(people=38, shared=1.2, quality=quality, photos=10)
    model = adapted(faces.subset(faces.people < 8))
    everyone, children = map(model.templates, (faces.vectors, crowded_strangers(SHIPPED, 400)))
    accepted = model.margins(1e-4, everyone, everyone) >= 0
    assert accepted[faces.people[:, None] < faces.people].mean() <= 1e-4
    assert (model.margins(1e-4, children[:200], children[200:]) >= 0).mean() <= 1e-4


def test_only_a_site_with_poor_faces_lowers_the_allowance_for_them():
    good, poor = (adapted(site(quality=each)).calibration.quality_weight for each in (13, 8))
    assert poor < good == SHIPPED.calibration.quality_weight


def test_the_same_faces_give_the_same_bytes_and_equal_photos_do_no_harm():
    faces = site()
    assert adapt(SHIPPED, faces) == adapt(SHIPPED, faces)
    model = adapted(replace(faces, vectors=faces.vectors[faces.people * 20]))
    assert np.isfinite(model.calibration.levels).all()
