import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.model.rbf import Rbf
from edgeface.model.scoring import fuse, pairwise_scorer


def machine(rng, gamma, scale=1.0):
    support = (scale * rng.normal(size=(40, 8))).astype("f")
    return Rbf(support, rng.normal(size=40).astype("f"), -0.3, gamma)


def by_definition(rbf, templates, probes):
    differences = templates[None].astype(float) - probes[:, None]
    distances = np.square(differences[:, :, None] - rbf.support_vectors).sum(axis=-1)
    return np.exp(-rbf.gamma * distances) @ rbf.coefficients + rbf.intercept


@given(st.integers(0, 1000), st.floats(-3, 1.3))
def test_factorised_scores_match_the_definition_even_where_the_factors_overflow(seed, log_gamma):
    rng = np.random.default_rng(seed)
    rbf = machine(rng, 10**log_gamma)
    templates = rng.normal(size=(7, 8)).astype("f")
    # Differences that land on support vectors are the ones that a large gamma still sees.
    probes = np.concatenate([templates - rbf.support_vectors[:7], templates])
    scores = rbf.scorer(templates)(probes)
    assert scores.dtype == np.float32
    np.testing.assert_allclose(scores, by_definition(rbf, templates, probes), atol=3e-3)


def test_a_nan_probe_scores_nan_and_spoils_no_other():
    rng = np.random.default_rng(0)
    templates, probes = rng.normal(size=(2, 3, 8)).astype("f")
    probes[1, 0] = np.nan
    scores = machine(rng, 0.1).scorer(templates)(probes)
    assert np.isnan(scores[1]).all() and np.isfinite(scores[[0, 2]]).all()


@pytest.mark.parametrize(("probes", "templates"), [(0, 3), (3, 0), (70, 40)])
def test_both_gallery_scorers_agree_at_any_size(probes, templates):
    rng = np.random.default_rng(0)
    rbf = machine(rng, 0.1)
    gallery, faces = (rng.normal(size=(count, 8)).astype("f") for count in (templates, probes))
    scores = rbf.scorer(gallery)(faces)
    assert scores.shape == (probes, templates)
    np.testing.assert_allclose(scores, pairwise_scorer(rbf.score, gallery)(faces), atol=1e-5)


def test_fusion_gives_each_owner_their_mean_in_rising_order():
    features = np.array([[0, 2], [3, 4], [0, 4]], "f")
    owners = np.array([9, 2, 9])
    np.testing.assert_allclose(fuse(features, owners, False), [[3, 4], [0, 3]])
    np.testing.assert_allclose(fuse(features, owners, True), [[0.6, 0.8], [0, 1]])
    assert fuse(features[:0], owners[:0], True).shape == (0, 2)
