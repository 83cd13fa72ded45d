"""The extra training behind the report's pictures."""

from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

from edgeface.arrays import Floats
from edgeface.evaluation.baselines import beside_baselines
from edgeface.evaluation.measure import gallery_scores
from edgeface.evaluation.protocols import Split
from edgeface.evaluation.rates import ranks
from edgeface.training.fit import fit
from edgeface.training.options import TrainingOptions
from edgeface.training.pairs import choose_pairs
from edgeface.training.search import with_few_pairs
from edgeface.training.svm import SolverError, Svm, solve

COMPONENTS = (2, 5, 10, 20, 30, 50, 75, 100, 128)
SWEEP_PAIRS = 1000
PICTURED_PAIRS = 80


@dataclass(frozen=True)
class Plane:
    """An SVM on two features, small enough to draw."""

    svm: Svm
    differences: Floats  # [n,2]
    same: np.ndarray  # [n] bool


def rank_1_by_components(split: Split, options: TrainingOptions) -> dict[int, dict[str, float]]:
    """The paper's figure 3: train again for each number of eigenfeatures."""
    few = with_few_pairs(options, SWEEP_PAIRS)
    points = Parallel(n_jobs=-1, prefer="threads")(
        delayed(_rank_1)(split, few.model_copy(update={"components": n})) for n in COMPONENTS
    )
    return dict(point for point in points if point)


def fit_plane(split: Split, options: TrainingOptions) -> Plane:
    """On the two features that differ least within a person, for how much they differ overall."""
    assert split.training is not None
    faces, rng = split.training, np.random.default_rng(options.seed)
    few = with_few_pairs(options, PICTURED_PAIRS).model_copy(update={"length": "free"})
    if (few.components or 2) < 2:
        few = few.model_copy(update={"components": 2})
    features = fit(faces, few, pca_faces=split.pca_faces).project(faces.vectors)[:, :20]
    pairs = choose_pairs(features, faces.people, PICTURED_PAIRS, PICTURED_PAIRS, rng)
    ids = pairs.sample(PICTURED_PAIRS, min(PICTURED_PAIRS, 2 * len(pairs.same)), rng)
    differences, same = pairs.differences(ids), pairs.is_same(ids)
    spread = differences.std(axis=0) + 1e-9
    best = np.argsort(differences[same].std(axis=0) / spread)[:2]
    points = differences[:, best] / spread[best]
    return Plane(solve(points, same, options), points, same)


def _rank_1(split: Split, options: TrainingOptions) -> tuple[int, dict[str, float]] | None:
    assert split.training is not None
    try:
        fitted = fit(split.training, options, pca_faces=split.pca_faces)
    except SolverError:
        return None
    people = split.test.people
    mates = np.searchsorted(np.unique(people[split.gallery]), people[split.probes])
    return fitted.projection.axes.shape[1], {
        name: float(np.mean(ranks(gallery_scores(method, split, split.probes), mates) == 1))
        for name, method in beside_baselines(fitted, fitted.projection).items()
    }
