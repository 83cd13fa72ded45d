"""The methods that the SVM on differences is compared with."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC

from edgeface.arrays import Floats, Indices
from edgeface.model.scoring import Scorer, Scoring, fuse
from edgeface.training.projection import Projection

NEAREST_OTHERS = 200  # farther photos would not be support vectors of a person's own SVM
MAX_VOTING_PEOPLE = 300
PROBES_PER_BLOCK = 200


@dataclass(frozen=True)
class Distance:
    """Minus the L2 distance between features."""

    features: Callable[[Floats], Floats]
    unit_templates: bool = False

    def project(self, vectors: Floats) -> Floats:
        return self.features(vectors)

    def fuse(self, features: Floats, owners: Indices) -> Floats:
        return fuse(features, owners, self.unit_templates)

    def score(self, templates: Floats, probes: Floats) -> Floats:
        return -np.linalg.norm(templates - probes, axis=1)

    def scorer(self, templates: Floats) -> Scorer:
        return lambda probes: -euclidean_distances(probes, templates)


def beside_baselines(svm: Scoring, projection: Projection) -> dict[str, Scoring]:
    """`scaled_l2` sees exactly what the SVM sees, so it shows what the SVM itself adds."""
    return {
        "svm": svm,
        "pca_l2": Distance(projection.eigenfeatures),
        "scaled_l2": Distance(projection.project, projection.unit_features),
    }


def per_person_svm(gallery: Floats, owners: Indices, probes: Floats) -> Floats:
    """Scores [M,P] from a linear SVM for each person, against the other people's gallery photos."""
    columns = []
    for person in np.unique(owners):
        own, others = gallery[owners == person], gallery[owners != person]
        nearest = np.argsort(np.linalg.norm(others - own.mean(axis=0), axis=1))[:NEAREST_OTHERS]
        labels = np.repeat([1, 0], [len(own), len(nearest)])
        svm = SVC(kernel="linear", class_weight="balanced")
        svm.fit(np.concatenate([own, others[nearest]]), labels)
        columns.append(probes @ svm.coef_[0] + svm.intercept_[0])
    return np.stack(columns, axis=1).astype(np.float32)


def one_versus_one(gallery: Floats, owners: Indices, probes: Floats) -> Floats:
    """Votes [M,P] from an SVM for each two people. A fraction gives ties to the nearest person."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # one photo each is usual
        svm = SVC(C=10, decision_function_shape="ovo").fit(gallery, owners)
    blocks = np.array_split(probes, len(probes) // PROBES_PER_BLOCK + 1)
    votes = np.concatenate([_votes(svm.decision_function(b), len(svm.classes_)) for b in blocks])
    distances = euclidean_distances(probes, gallery).astype(np.float64)
    nearest = np.stack([distances[:, owners == each].min(axis=1) for each in svm.classes_], axis=1)
    return votes + 0.5 / (1 + nearest)


def _votes(decisions: Floats, people: int) -> Indices:
    # A positive value favours the first of a pair, except with only two classes.
    for_first = decisions[:, None] < 0 if people == 2 else decisions > 0
    winners = np.where(for_first, *np.triu_indices(people, 1))
    return np.array([np.bincount(row, minlength=people) for row in winners])
