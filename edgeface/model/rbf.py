"""The RBF score of every probe against every template, without forming their differences.

For a support vector s, a template g and a probe p,

    exp(-γ|s - (g - p)|²) = exp(-γ|s - g|²) · exp(-γ|p|² - 2γ s·p) · exp(2γ g·p)

The first factor is fixed at enrolment, so a probe costs two matrix-vector products.
"""

from dataclasses import dataclass

import numpy as np

from edgeface.arrays import Floats
from edgeface.model.scoring import PAIRS_PER_BLOCK, Scorer

# float32 underflows near exp(-87). Past this scale, terms that were lost there could matter.
LARGEST_LOG_SCALE = 60.0


@dataclass(frozen=True)
class Rbf:
    support_vectors: Floats  # [S,K] float32
    coefficients: Floats  # [S] float32
    intercept: float
    gamma: float

    def score(self, templates: Floats, probes: Floats) -> Floats:
        """Row against row, straight from the definition."""
        kernel = np.exp(self._log_kernel(templates - probes))
        return kernel @ self.coefficients + self.intercept

    def scorer(self, templates: Floats) -> Scorer:
        """Holds one float32 for each template and support vector."""
        templates = np.ascontiguousarray(templates, np.float32)
        fixed = self._log_kernel(templates)
        fixed_log_scale = _exp_below_one(fixed)
        fixed *= self.coefficients

        def scores(probes: Floats) -> Floats:
            probes = np.asarray(probes, np.float32)
            moving = (-2 * self.gamma * probes) @ self.support_vectors.T
            moving_log_scale = _exp_below_one(moving) - self.gamma * _squares(probes)
            log_scale = (2 * self.gamma * probes) @ templates.T
            log_scale += fixed_log_scale
            log_scale += moving_log_scale[:, None]
            result = moving @ fixed.T
            result *= np.exp(np.minimum(log_scale, LARGEST_LOG_SCALE))
            result += self.intercept
            unsafe = np.flatnonzero(log_scale > LARGEST_LOG_SCALE)
            for start in range(0, len(unsafe), PAIRS_PER_BLOCK):
                rows, columns = np.divmod(unsafe[start : start + PAIRS_PER_BLOCK], len(templates))
                result[rows, columns] = self.score(templates[columns], probes[rows])
            return result

        return scores

    def _log_kernel(self, points: Floats) -> Floats:
        exponents = (2 * self.gamma * points) @ self.support_vectors.T
        exponents -= self.gamma * _squares(self.support_vectors)
        exponents -= self.gamma * _squares(points)[:, None]
        return exponents


def _squares(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def _exp_below_one(exponents: Floats) -> Floats:
    """Exponentiate in place with each row's largest exponent taken out, and return those."""
    largest = exponents.max(axis=1)
    exponents -= largest[:, None]
    np.exp(exponents, out=exponents)
    return largest
