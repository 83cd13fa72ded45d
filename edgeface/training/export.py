"""Faces to a checked and calibrated model file."""

import hashlib
import json
from pathlib import Path

import numpy as np

from edgeface.errors import EdgefaceError
from edgeface.model.graph import Graph
from edgeface.training.calibrate import calibrate
from edgeface.training.chunks import Say
from edgeface.training.convert import to_onnx
from edgeface.training.faces import FaceSet, read_faces
from edgeface.training.fit import Fitted, fit, quiet
from edgeface.training.options import TrainingOptions
from edgeface.training.output import replacing
from edgeface.training.pairs import choose_pairs
from edgeface.training.people import count_people, hold_out, require_people
from edgeface.training.search import search
from edgeface.training.seen import fingerprint
from edgeface.vision.options import VisionOptions
from edgeface.vision.weights import weights_for

HELD_OUT_SHARE = 1 / 3
CHECKED_PAIRS = 200


def export(
    folder: Path,
    output: Path,
    options: TrainingOptions,
    vision: VisionOptions,
    aligned: bool = False,
    held_out_share: float = HELD_OUT_SHARE,
    say: Say = quiet,
) -> FaceSet:
    """Train on a folder of people and write `output`. Returns the faces held out of training."""
    require_exportable(options)
    with replacing(output) as draft:
        faces = read_with_progress(folder, options, aligned, vision, say)
        require_people(faces, 4, "train and calibrate")
        held = hold_out(faces.people, held_out_share, np.random.default_rng(options.seed))
        held_out = faces.subset(held)
        draft.write_bytes(train_model(faces.subset(~held), held_out, options, say))
    return held_out


def read_with_progress(
    folder: Path,
    options: TrainingOptions,
    aligned: bool,
    vision: VisionOptions,
    say: Say,
) -> FaceSet:
    def progress(done: int, total: int) -> None:
        if done == total or done % max(100, total // 1000 * 100) == 0:
            say(f"Read {done:,} of {total:,} photos.")

    say(f"Reading the photos in {folder}.")
    space, detector = options.face_space, options.detector
    faces = read_faces(folder, space, detector, aligned, vision, progress=progress)
    for file, why in faces.missed[:10]:
        say(f"Skipped: {why}" if str(file) in why else f"Skipped {file}: {why}.")
    if len(faces.missed) > 10:
        say(f"Skipped {len(faces.missed) - 10:,} more photos.")
    return faces


def train_model(
    training: FaceSet, held_out: FaceSet, options: TrainingOptions, say: Say = quiet
) -> bytes:
    """The content of a model file. The same faces and options give the same bytes."""
    require_exportable(options)
    say(f"{count_people(training):,} people train, and {count_people(held_out):,} calibrate.")
    fitted = fit(training, search(training, options, say), say)
    # float32 moves the scores a little, so calibration uses the graph's own.
    graph = Graph(to_onnx(fitted, {}))
    gap = check_against_scikit_learn(graph, fitted, held_out)
    say(f"The ONNX scores are within {gap:.0e} of scikit-learn's. Calibrating.")
    calibration = calibrate(graph, held_out, options.face_space)
    salt = hashlib.sha256(fitted.projection.mean.tobytes()).digest()[:16]
    weights = weights_for(options.face_space, options.detector)
    metadata = {
        "face_space": options.face_space,
        "detector": options.detector,
        "weights": json.dumps({each.file: each.digests[0] for each in weights}),
        "calibration": calibration.to_json(),
        "strictest_rate": repr(float(calibration.strictest_rate)),
        "training": fitted.svm.options.model_dump_json(exclude_none=True),
        "support_vectors": str(len(fitted.svm.support_vectors)),
        "trained_on": fingerprint(training, salt),
        "calibrated_on": fingerprint(held_out, salt),
    }
    return to_onnx(fitted, metadata)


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
