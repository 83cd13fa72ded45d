"""A new projection and SVM as a checked model file."""

import hashlib
import json

import numpy as np

from edgeface.errors import EdgefaceError
from edgeface.model.graph import Graph
from edgeface.training.calibrate import as_metadata, calibrate
from edgeface.training.convert import amended, to_onnx
from edgeface.training.faces import FaceSet
from edgeface.training.fit import Fitted, fit
from edgeface.training.options import Say, TrainingOptions, quiet
from edgeface.training.pairs import choose_pairs
from edgeface.training.people import count_people, fingerprint
from edgeface.training.search import search
from edgeface.vision.spaces import face_space

CHECKED_PAIRS = 200


def train_model(
    training: FaceSet, held_out: FaceSet, options: TrainingOptions, say: Say = quiet
) -> bytes:
    """The content of a model file. The same faces and options give the same bytes."""
    require_exportable(options)
    say(f"{count_people(training):,} people train, and {count_people(held_out):,} calibrate.")
    fitted = fit(training, search(training, options, say), say)
    content = uncalibrated_model(fitted, training, held_out, say)
    # float32 moves the scores a little, so calibration uses the graph's own.
    return amended(content, as_metadata(calibrate(Graph(content), held_out)))


def uncalibrated_model(fitted: Fitted, training: FaceSet, held_out: FaceSet, say: Say) -> bytes:
    options = fitted.svm.options
    salt = hashlib.sha256(fitted.projection.mean.tobytes()).digest()[:16]
    weights = face_space(options.face_space).needs(options.detector)
    metadata = {
        "face_space": options.face_space,
        "detector": options.detector,
        "weights": json.dumps({each.file: each.digests[0] for each in weights}),
        "training": options.model_dump_json(exclude_none=True),
        "support_vectors": str(len(fitted.svm.support_vectors)),
        "trained_on": fingerprint(training, salt),
        "calibrated_on": fingerprint(held_out, salt),
    }
    content = to_onnx(fitted, metadata)
    gap = check_against_scikit_learn(Graph(content), fitted, held_out)
    say(f"The ONNX scores are within {gap:.0e} of scikit-learn's. Calibrating.")
    return content


def require_exportable(options: TrainingOptions) -> None:
    if options.kernel == "potential":
        raise EdgefaceError(
            "ONNX has no potential kernel, so it cannot be exported. "
            "Try it with `edgeface evaluate --kernel potential`, or choose another kernel."
        )


def check_against_scikit_learn(graph: Graph, fitted: Fitted, faces: FaceSet) -> float:
    """The largest gap to scikit-learn's scores, from the graph and from the gallery scorer."""
    rng = np.random.default_rng(0)
    pairs = choose_pairs(
        fitted.project(faces.vectors), faces.people, CHECKED_PAIRS, CHECKED_PAIRS, rng
    )
    ids = pairs.sample(CHECKED_PAIRS, CHECKED_PAIRS, rng)
    expected = fitted.svm.estimator.decision_function(fitted.svm.inputs(pairs.differences(ids)))
    templates, probes = (graph.project(faces.vectors[side]) for side in pairs.photos(ids))
    gaps = np.append(
        graph.score(templates, probes) - expected,
        graph.scorer(templates[:20])(probes[:20]).diagonal() - expected[:20],
    )
    gap = float(np.abs(gaps).max())
    if not gap <= 0.005 + 0.01 * expected.std():
        raise EdgefaceError(
            f"In ONNX's float32 this SVM's scores differ from scikit-learn's by up to {gap:.2g}, "
            "so it was not written. Lower --cost, or raise --gamma or --nu."
        )
    return gap
