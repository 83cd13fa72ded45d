"""Accuracy on a list of pairs in folds, as LFW defines it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from edgeface.arrays import Floats, Indices
from edgeface.errors import EdgefaceError
from edgeface.evaluation.bootstrap import resample_roc, resample_share
from edgeface.evaluation.inputs import ListedPair
from edgeface.evaluation.measure import Measured
from edgeface.evaluation.rates import right_across_folds
from edgeface.evaluation.trials import Trials
from edgeface.model.scoring import Scoring
from edgeface.training.faces import FaceSet

NO_FACE = -1


def measure_listed(
    listed: Sequence[ListedPair],
    faces: FaceSet,
    methods_without: Callable[[Indices], Mapping[str, Scoring]],
    weights: Floats,
) -> Measured:
    """`methods_without(people)` gives the methods for a fold that tests those people.

    A pair with a photo in which no face was found is rejected. One with no such file is left out.
    """
    rows, people, folds = _locate(listed, faces)
    same, found = people[:, 0] == people[:, 1], (rows != NO_FACE).all(axis=1)
    if any(len(set(same[found & (folds == fold)])) < 2 for fold in np.unique(folds)) or not len(
        same
    ):
        raise EdgefaceError(
            "Too few of the listed photos are in the folder: every fold needs a same-person and a "
            "different-person pair with faces. `name 7` stands for a file name/name_0007.jpg."
        )
    scores: dict[str, Floats] = defaultdict(lambda: np.full(len(same), -np.inf, np.float32))
    for fold in np.unique(folds):
        inside = found & (folds == fold)
        for name, method in methods_without(np.unique(people[folds == fold])).items():
            sides = (method.project(faces.vectors[side]) for side in rows[inside].T)
            scores[name][inside] = method.score(*sides)
    trials = {n: Trials(s, rows[:, 0], rows[:, 1], same).subset(found) for n, s in scores.items()}
    figures = {
        name: _accuracy(scores[name], people, folds, weights)
        | resample_roc(each, each.roc(), faces.people, weights, {})
        for name, each in trials.items()
    }
    counts = {
        "people": len(np.unique(people)),
        "folds": len(np.unique(folds)),
        "pairs": len(same),
        "pairs_without_a_face": int((~found).sum()),
        "pairs_left_out_for_a_missing_file": len(listed) - len(same),
    }
    return Measured(counts, figures, trials=trials)


def _locate(listed: Sequence[ListedPair], faces: FaceSet) -> tuple[Indices, Indices, Indices]:
    """The rows [n,2], people [n,2] and folds [n] of the pairs whose files exist."""
    row_of = {(file.parent.name, file.stem): NO_FACE for file, _ in faces.missed}
    row_of |= {(file.parent.name, file.stem): row for row, file in enumerate(faces.files)}
    person_of = {name: person for person, name in enumerate(faces.names)}
    table = np.array(
        [
            [*(row_of[photo] for photo in both), *(person_of[name] for name, _ in both), pair.fold]
            for pair in listed
            for both in [(pair.first, pair.second)]
            if all(photo in row_of and photo[0] in person_of for photo in both)
        ],
        int,
    ).reshape(-1, 5)
    return table[:, :2], table[:, 2:4], table[:, 4]


def _accuracy(
    scores: Floats, people: Indices, folds: Indices, weights: Floats
) -> dict[str, Floats]:
    names = np.unique(folds)
    if len(names) < 2:  # no other fold to choose a threshold on
        return {"accuracy": np.array([np.nan]), "standard_error": np.array([np.nan])}
    right = right_across_folds(scores, people[:, 0] == people[:, 1], folds)
    by_fold = [right[folds == fold].mean() for fold in names]
    return {
        "accuracy": resample_share(right, people[:, 0], weights),
        "standard_error": np.array([np.std(by_fold, ddof=1) / np.sqrt(len(names))]),
    }
