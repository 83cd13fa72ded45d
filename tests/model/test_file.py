import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.errors import EdgefaceError
from edgeface.model.file import Model
from edgeface.training.convert import to_onnx
from edgeface.training.fit import fit
from edgeface.training.options import TrainingOptions
from edgeface.training.scratch import train_model
from edgeface.vision.spaces import face_space
from tests.training.synthetic import halves, make_faces


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    return make_faces(tmp_path_factory.mktemp("faces"), width=128, prefix="Lovelace")


@pytest.fixture(scope="module")
def path(faces, tmp_path_factory):
    file = tmp_path_factory.mktemp("model") / "model.onnx"
    file.write_bytes(train_model(*halves(faces), TrainingOptions()))
    return file


def test_metadata_says_how_to_use_the_model(path):
    model = Model(path)
    assert (model.face_space, model.detector) == ("sface", "yunet")
    assert [len(digest) for digest in model.weights.values()] == [64, 64]
    assert float(model.metadata["strictest_rate"]) == model.calibration.strictest_rate


def test_a_model_made_with_other_weights_is_refused(path):
    model = Model(path)
    published = {each.file: each.digests for each in face_space("sface").needs("yunet")}
    model.require_weights(published)
    for other in (dict.fromkeys(published, ("0" * 64,)), dict([*published.items()][:1])):
        with pytest.raises(EdgefaceError, match="other weights"):
            model.require_weights(other)


def test_the_file_holds_no_names(path):
    assert b"lovelace" not in path.read_bytes().lower()


def test_the_factorised_scorer_agrees_with_the_graph(path, faces):
    model = Model(path)
    features = model.project(faces.vectors)
    templates = model.fuse(features, faces.people)
    through_graph = [model.score(templates, np.tile(probe, (12, 1))) for probe in features]
    np.testing.assert_allclose(model.scorer(templates)(features), through_graph, atol=1e-4)


def test_it_is_valid_onnx_that_runs_in_a_plain_session(path, faces):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    features = Model(path).project(faces.vectors)
    differences = features[:1] - features[[1, -1]]
    feed = {"vectors": faces.vectors, "differences": differences}
    projected, (same, different) = session.run(["features", "scores"], feed)
    np.testing.assert_array_equal(projected, features)
    assert same > different


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_feature_that_is_not_finite_never_gives_a_finite_score(path, faces, bad):
    model = Model(path)
    features = model.project(faces.vectors[:2])
    probes = features.copy()
    probes[0, 0] = bad
    assert np.isfinite(model.score(features, probes)).tolist() == [False, True]


def test_no_faces_give_no_scores(path):
    model = Model(path)
    features = model.project(np.empty((0, 128), "f"))
    assert model.score(features, features).shape == (0,)


def test_a_device_needs_neither_onnx_nor_scikit_learn(path):
    script = (
        "import sys, numpy; from edgeface.model.file import Model\n"
        "model = Model(sys.argv[1]); model.scorer(model.project(numpy.ones((1, 128))))\n"
        "assert not {'onnx', 'sklearn', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_any_changed_byte_or_lost_tail_is_refused(path, place, cut):
    content = bytearray(path.read_bytes())
    at = int(place * len(content))
    content[at] ^= 0x41
    damaged = path.with_name("damaged.onnx")
    damaged.write_bytes(content[:at] if cut else content)
    with pytest.raises(EdgefaceError, match=r"damaged\.onnx"):
        Model(damaged)


@pytest.mark.parametrize(
    ("metadata", "message"), [({"format_version": "3"}, "newer"), ({}, "not an edgeface model")]
)
def test_a_newer_or_foreign_file_is_named_as_such(path, tmp_path, metadata, message):
    other = onnx.load(path)
    onnx.helper.set_model_props(other, metadata)
    onnx.save(other, tmp_path / "other.onnx")
    with pytest.raises(EdgefaceError, match=message):
        Model(tmp_path / "other.onnx")


def test_a_sound_file_without_a_calibration_is_refused(faces, tmp_path):
    (tmp_path / "bare.onnx").write_bytes(to_onnx(fit(faces, TrainingOptions()), {}))
    with pytest.raises(EdgefaceError, match="metadata that cannot be read"):
        Model(tmp_path / "bare.onnx")


@pytest.mark.parametrize("name", ["absent.onnx", "."])
def test_a_path_without_a_file_is_refused(tmp_path, name):
    with pytest.raises(EdgefaceError, match="no model file"):
        Model(tmp_path / name)
