from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from edgeface.errors import EdgefaceError
from edgeface.evaluation.trials import all_pairs
from edgeface.model.file import Model
from edgeface.model.graph import Graph
from edgeface.training.convert import read_projection, to_onnx
from edgeface.training.export import writing
from edgeface.training.fit import fit
from edgeface.training.options import TrainingOptions
from edgeface.training.scratch import check_against_scikit_learn, train_model
from edgeface.training.search import search
from tests.training.synthetic import halves, make_faces

KERNELS = ["rbf", "gaussian", "linear", "polynomial", "sigmoid"]


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    return halves(make_faces(tmp_path_factory.mktemp("faces"), people=40, photos=4, width=16))


def pixels(**choices):
    return TrainingOptions(face_space="pixels", **{"different_pairs": 300} | choices)


def equal_error_rate(model, faces):
    return all_pairs(model, faces.vectors, faces.people).roc().equal_error_rate()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("svm", ["c", "nu", "one-class"])
def test_every_svm_and_kernel_exports_and_agrees_with_scikit_learn(sides, tmp_path, svm, kernel):
    training, held_out = sides
    options = pixels(svm=svm, kernel=kernel)
    (tmp_path / "m.onnx").write_bytes(train_model(training, held_out, options))
    model, fitted = Model(tmp_path / "m.onnx"), fit(training, options)

    features = model.project(held_out.vectors[:12])
    differences = (features[None] - features[:, None]).reshape(144, -1)
    expected = fitted.svm.estimator.decision_function(fitted.svm.inputs(differences))
    np.testing.assert_allclose(model.scorer(features)(features).ravel(), expected, atol=1e-3)
    np.testing.assert_allclose(fitted.svm.decide(differences), expected, atol=1e-3)
    # One class is separated from the origin, and there a dot product puts the same-person pairs.
    hopeless = svm == "one-class" and kernel not in ("rbf", "gaussian")
    error = equal_error_rate(model, held_out)
    assert error > 0.45 if hopeless else error < 0.15


def test_the_potential_kernel_trains_but_does_not_export(sides):
    options = pixels(kernel="potential", sigma=1.5)
    svm = fit(sides[0], options).svm
    point = np.full((1, 16), 0.1, "f")
    kernel = np.exp(-np.linalg.norm(svm.support_vectors - point, axis=1) / 1.5)
    expected = kernel @ svm.estimator.dual_coef_[0] + svm.estimator.intercept_
    np.testing.assert_allclose(svm.decide(point), expected, atol=1e-4)
    np.testing.assert_allclose(svm.estimator.decision_function(point), expected, atol=1e-4)
    with pytest.raises(EdgefaceError, match="evaluate --kernel potential"):
        train_model(*sides, options)


def test_sigma_is_another_way_to_give_gamma(sides):
    gaussian = fit(sides[0], pixels(kernel="gaussian", sigma=0.5)).svm
    np.testing.assert_array_equal(
        gaussian.estimator.dual_coef_, fit(sides[0], pixels(gamma=2)).svm.estimator.dual_coef_
    )


def test_the_score_does_not_depend_on_which_face_came_first(sides):
    fitted = fit(sides[0], pixels())
    features = fitted.project(sides[1].vectors)
    scores = fitted.scorer(features)(features)
    np.testing.assert_allclose(scores, scores.T, atol=0.02)


@pytest.mark.parametrize(("scaling", "spread"), [("standard", np.std), ("range", np.ptp)])
def test_scaling_gives_every_feature_the_same_spread(sides, scaling, spread):
    fitted = fit(sides[0], pixels(scaling=scaling, length="free"))
    spreads = spread(fitted.project(sides[0].vectors), axis=0)
    np.testing.assert_allclose(spreads, spreads[0], rtol=1e-4)


@pytest.mark.parametrize("options", [TrainingOptions(), pixels(), pixels(length="free")])
def test_the_projection_survives_the_file(sides, options):
    fitted, vectors = fit(sides[0], options), sides[1].vectors
    content = to_onnx(fitted, {})
    for copy in (Graph(content), read_projection(content)):
        np.testing.assert_allclose(copy.project(vectors), fitted.project(vectors), atol=1e-5)


def test_the_seed_alone_decides_the_bytes(sides):
    first, again, other = (train_model(*sides, pixels(seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_a_graph_that_disagrees_with_scikit_learn_is_refused(sides):
    other = Graph(to_onnx(fit(sides[0], pixels(gamma=3)), {}))
    with pytest.raises(EdgefaceError, match="differ from scikit-learn"):
        check_against_scikit_learn(other, fit(sides[0], pixels()), sides[1])


def test_identical_photos_are_refused(sides):
    with pytest.raises(EdgefaceError, match="the same"):
        fit(replace(sides[0], vectors=np.ones_like(sides[0].vectors)), pixels())


def test_search_fills_what_is_open_and_keeps_what_is_given(sides):
    said = []
    chosen = search(sides[0], pixels(search=True, cost=2), said.append)
    assert "5 settings" in said[0] and chosen.cost == 2 and f"{chosen.gamma:g}" in said[1]
    assert equal_error_rate(fit(sides[0], chosen), sides[1]) < 0.1


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"svm": "nu", "nu": 0}, "greater than 0"),
        ({"svm": "nu", "nu": 1.1}, "less than 1"),
        ({"cost": -1}, "greater than"),
        ({"gamma": float("nan")}, "finite"),
        ({"tolerance": 0}, "greater than"),
        ({"kernel": "poly", "degree": 0}, "1 validation error"),
        ({"kernel": "sigmoid", "coefficient": 1e9}, "less than"),
        ({"kernel": "gaussian", "sigma": 0}, "greater than"),
        ({"nu": 0.5}, "--nu cannot be used with --svm c"),
        ({"kernel": "linear", "differences": "signed"}, "cannot separate faces"),
        ({"kernel": "neural", "coefficient": 0, "differences": "signed"}, "cannot separate"),
        ({"detector": "cascade"}, "needs --face-space pixels"),
    ],
)
def test_bad_options_are_refused(choices, message):
    with pytest.raises(ValidationError, match=message):
        TrainingOptions(**choices)


def test_a_failure_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    (file := tmp_path / "model.onnx").write_text("old")
    with pytest.raises(KeyboardInterrupt), writing(file) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "old"
