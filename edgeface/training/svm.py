"""One solve of an SVM on face differences, by scikit-learn."""

import warnings
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances, pairwise_kernels
from sklearn.svm import SVC, NuSVC, OneClassSVM

from edgeface.arrays import Floats, Indices
from edgeface.errors import EdgefaceError
from edgeface.model.rbf import Rbf
from edgeface.model.scoring import PAIRS_PER_BLOCK, Scorer, pairwise_scorer
from edgeface.training.options import TrainingOptions

MAX_ITERATIONS = 2_000_000
MAX_PAIRS = 40_000
MAX_POTENTIAL_PAIRS = 4000  # scikit-learn holds a callable kernel's whole Gram matrix


class SolverError(EdgefaceError):
    """The solver found no usable solution."""


@dataclass(frozen=True)
class Svm:
    estimator: Any
    options: TrainingOptions
    support_vectors: Floats  # [S,K] float32
    support_pairs: Indices  # [S] the row of the training differences behind each

    @cached_property
    def rbf(self) -> Rbf | None:
        """The factorised form, where there is one."""
        if self.estimator.kernel != "rbf" or self.options.differences == "absolute":
            return None
        coefficients = self.estimator.dual_coef_[0].astype(np.float32)
        intercept = float(self.estimator.intercept_[0])
        return Rbf(self.support_vectors, coefficients, intercept, float(self.estimator.gamma))

    def inputs(self, differences: Floats) -> Floats:
        return np.abs(differences) if self.options.differences == "absolute" else differences

    def decide(self, differences: Floats) -> Floats:
        """The estimator's `decision_function`, many times faster through matrix products."""
        scores = np.empty(len(differences), np.float32)
        for start in range(0, len(scores), PAIRS_PER_BLOCK):
            block = slice(start, start + PAIRS_PER_BLOCK)
            kernel = self._kernel(self.inputs(differences[block]))
            scores[block] = kernel @ self.estimator.dual_coef_[0].astype(kernel.dtype)
        return scores + float(self.estimator.intercept_[0])

    def score(self, templates: Floats, probes: Floats) -> Floats:
        return self.decide(templates - probes)

    def scorer(self, templates: Floats) -> Scorer:
        return self.rbf.scorer(templates) if self.rbf else pairwise_scorer(self.score, templates)

    def _kernel(self, points: Floats) -> Floats:
        kernel = self.estimator.kernel
        if callable(kernel):
            return kernel(points, self.support_vectors)
        parameters = self.estimator.get_params()
        return pairwise_kernels(
            points, self.support_vectors, kernel, filter_params=True, **parameters
        )


def solve(differences: Floats, same: np.ndarray, options: TrainingOptions) -> Svm:
    """Fit to differences [n,K], of which `same` [n] are within one person."""
    rows = np.flatnonzero(same) if options.svm == "one-class" else np.arange(len(same))
    if len(rows) > (limit := most_pairs(options)):
        raise EdgefaceError(
            f"{len(rows):,} pairs are too many for one solve with these options, which takes "
            f"{limit:,}. Lower --same-pairs and --different-pairs."
        )
    points = differences[rows]
    if options.differences == "absolute":
        points = np.abs(points)
    if options.differences == "signed":  # or the score would depend on which face came first
        points, rows = np.concatenate([points, -points]), np.tile(rows, 2)
    estimator = _fit(_estimator(options), points, same[rows].astype(int))
    support = estimator.support_
    return Svm(estimator, options, points[support].astype(np.float32), rows[support])


def most_pairs(options: TrainingOptions) -> int:
    return MAX_POTENTIAL_PAIRS if options.kernel == "potential" else MAX_PAIRS


def potential_kernel(first: Floats, second: Floats, sigma: float) -> Floats:
    return np.exp(euclidean_distances(first, second) / -sigma)


def _fit(estimator: Any, points: Floats, labels: Indices) -> Any:
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            estimator.fit(points.astype(np.float64), labels)
    except ValueError as error:
        raise SolverError(
            f"The SVM solver found no solution ({str(error).split('.')[0]}). "
            "Try another --nu, --gamma or --kernel."
        ) from error
    if estimator.fit_status_:
        raise SolverError(
            "The SVM solver did not converge. Raise --tolerance or --nu, or lower --cost."
        )
    return estimator


def _estimator(options: TrainingOptions) -> Any:
    shared = {"tol": options.tolerance, "max_iter": MAX_ITERATIONS, "cache_size": 400}
    shared |= _kernel_arguments(options)
    if options.svm == "c":
        # "balanced" would weigh each chunk by its own mix, and the chunks would never agree.
        return SVC(C=options.cost, class_weight={0: 1.0, 1: options.same_weight}, **shared)
    return (NuSVC if options.svm == "nu" else OneClassSVM)(nu=options.nu, **shared)


def _kernel_arguments(options: TrainingOptions) -> dict[str, Any]:
    match options.kernel, options.sigma:
        case "gaussian", float(sigma):
            return {"kernel": "rbf", "gamma": 1 / (2 * sigma**2)}
        case "potential", float(sigma):
            return {"kernel": partial(potential_kernel, sigma=sigma)}
    given = {"gamma": options.gamma, "degree": options.degree, "coef0": options.coefficient}
    kernel = "poly" if options.kernel == "polynomial" else options.kernel
    return {"kernel": kernel} | {name: value for name, value in given.items() if value is not None}
