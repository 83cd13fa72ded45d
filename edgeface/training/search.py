"""A grid search over the SVM's parameters, cross-validated by person."""

from itertools import product
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

from edgeface.arrays import Floats, Indices
from edgeface.errors import EdgefaceError
from edgeface.training.faces import FaceSet
from edgeface.training.fit import fit_svm, with_defaults
from edgeface.training.options import Say, TrainingOptions
from edgeface.training.pairs import choose_pairs
from edgeface.training.people import person_folds, require_people
from edgeface.training.projection import fit_projection
from edgeface.training.svm import SolverError

FOLDS = 3
TRAINING_PAIRS = 1000
VALIDATION_PAIRS = 5000
# Multiples of each default. The default comes first, so it wins a tie.
FACTORS = {
    "gamma": (1, 0.25, 0.5, 2, 4),
    "sigma": (1, 2, 1.4, 0.7, 0.5),
    "cost": (1, 0.1, 10),
    "nu": (1, 0.5, 2),
    "degree": (1, 2),
}


def search(faces: FaceSet, options: TrainingOptions, say: Say) -> TrainingOptions:
    """`options` with the best values for the parameters that it leaves open, if it asks for that.

    Best is the largest area under the ROC up to a false-accept rate of 10%, on unseen people.
    """
    if not options.search:
        return options
    require_people(faces, 2 * FOLDS, "search among those who train")
    filled, grid = with_defaults(options), _grid(options)
    say(f"Searching {len(grid)} settings, each on {FOLDS} folds of people.")
    folds = [
        (fit_projection(faces.subset(~held), filled).project(faces.vectors), faces.people, held)
        for held in person_folds(faces.people, FOLDS, np.random.default_rng(options.seed))
    ]
    areas = Parallel(n_jobs=-1)(
        delayed(_validate)(*fold, with_few_pairs(filled, TRAINING_PAIRS).model_copy(update=point))
        for point, fold in product(grid, folds)
    )
    means = np.reshape(areas, (len(grid), FOLDS)).mean(axis=1)
    if not np.isfinite(means).any():
        raise EdgefaceError("The solver failed for every setting searched. Try another --kernel.")
    best = grid[int(means.argmax())]
    say("Chose " + (", ".join(f"{k} {v:g}" for k, v in best.items()) or "the given values") + ".")
    return options.model_copy(update=best)


def with_few_pairs(options: TrainingOptions, limit: int) -> TrainingOptions:
    """For work that trains many times."""
    names = ("same_pairs", "different_pairs")
    return options.model_copy(update={n: min(getattr(options, n) or limit, limit) for n in names})


def _grid(options: TrainingOptions) -> list[dict[str, Any]]:
    filled = with_defaults(options)
    names = [n for n in FACTORS if n in options.parameters and getattr(options, n) is None]
    axes = [[(name, getattr(filled, name) * factor) for factor in FACTORS[name]] for name in names]
    return [dict(point) for point in product(*axes)]


def _validate(
    features: Floats, people: Indices, held: np.ndarray, options: TrainingOptions
) -> float:
    try:
        svm = fit_svm(features[~held], people[~held], options)
    except SolverError:
        return -np.inf
    rng = np.random.default_rng(options.seed)
    pairs = choose_pairs(features[held], people[held], VALIDATION_PAIRS, VALIDATION_PAIRS, rng)
    ids = pairs.sample(VALIDATION_PAIRS, VALIDATION_PAIRS, rng)
    return roc_auc_score(pairs.is_same(ids), svm.decide(pairs.differences(ids)), max_fpr=0.1)
