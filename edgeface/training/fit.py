"""Faces to a projection and an SVM."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeface.arrays import Floats, Indices
from edgeface.model.scoring import Scorer, fuse
from edgeface.training.chunks import solve_in_chunks
from edgeface.training.faces import FaceSet
from edgeface.training.options import Say, TrainingOptions, quiet
from edgeface.training.pairs import choose_pairs
from edgeface.training.projection import Projection, fit_projection
from edgeface.training.svm import Svm, solve
from edgeface.vision.spaces import face_space

BY_KERNEL: dict[str, dict[str, Any]] = {
    "polynomial": {"degree": 2, "coefficient": 1.0},
    # Only below zero does tanh curve the way that puts small differences inside the boundary.
    "sigmoid": {"gamma": 0.3, "coefficient": -1.0},
    "potential": {"sigma": 2.0},
}
# Without chunks and a factorised score, every pair goes to the solver or through the kernel.
PAIRS_WITHOUT_FAST_SCAN = 1500


@dataclass(frozen=True)
class Fitted:
    """A model before it becomes a file. It scores as the file will."""

    projection: Projection
    svm: Svm

    def project(self, vectors: Floats) -> Floats:
        return self.projection.project(vectors)

    def fuse(self, features: Floats, owners: Indices) -> Floats:
        return fuse(features, owners, self.projection.unit_features)

    def score(self, templates: Floats, probes: Floats) -> Floats:
        return self.svm.score(templates, probes)

    def scorer(self, templates: Floats) -> Scorer:
        return self.svm.scorer(templates)


def with_defaults(options: TrainingOptions) -> TrainingOptions:
    """`options` with every parameter of its SVM and kernel filled in."""
    defaults = dict(face_space(options.face_space).training_defaults)
    defaults["sigma"] = (2 * defaults["gamma"]) ** -0.5
    defaults |= BY_KERNEL.get(options.kernel, {})
    defaults["differences"] = options.differences or (
        "absolute" if options.odd_kernel else "signed"
    )
    factorises = options.kernel in ("rbf", "gaussian") and defaults["differences"] != "absolute"
    if options.svm != "c" or not factorises:
        defaults["same_pairs"] = defaults["different_pairs"] = PAIRS_WITHOUT_FAST_SCAN
    wanted = {"components", "scaling", "differences", "same_pairs", "different_pairs"}
    unset = {name for name in wanted | options.parameters if getattr(options, name) is None}
    return options.model_copy(update={name: defaults[name] for name in unset})


def fit(
    faces: FaceSet, options: TrainingOptions, say: Say = quiet, pca_faces: FaceSet | None = None
) -> Fitted:
    """Fit PCA to `pca_faces` or else `faces`, and the SVM to pairs of `faces`."""
    filled = with_defaults(options)
    projection = fit_projection(faces if pca_faces is None else pca_faces, filled)
    components = projection.axes.shape[1]
    if options.components and components < options.components:
        say(f"These photos and this face space allow {components} components, no more.")
    if filled.odd_kernel and options.differences is None:
        say(
            f"This {options.kernel} kernel cannot separate faces on signed differences, "
            "so it gets absolute ones."
        )
    filled = filled.model_copy(update={"components": components})
    return Fitted(projection, fit_svm(projection.project(faces.vectors), faces.people, filled, say))


def fit_svm(features: Floats, people: Indices, options: TrainingOptions, say: Say = quiet) -> Svm:
    """`options` has its defaults filled in."""
    assert options.same_pairs and options.different_pairs
    rng = np.random.default_rng(options.seed)
    pairs = choose_pairs(features, people, options.same_pairs, options.different_pairs, rng)
    same, different = len(pairs.same), pairs.different_count
    if options.svm == "nu":  # nu is feasible only up to twice the smaller class's share
        same = different = min(same, different)
    if options.svm == "one-class":
        different = 0
    say(f"Training on {same:,} same-person and {different:,} different-person pairs.")
    if options.svm == "c" and same + different > 2 * options.chunk_pairs:
        return solve_in_chunks(pairs, options, rng, say)
    ids = pairs.sample(same, different, rng)
    return solve(pairs.differences(ids), pairs.is_same(ids), options)
