"""The threshold that keeps a false-accept rate.

Strangers' scores have much the same spread in every group of people, but not the same mean: young
children look alike to the network, and so do two faces from one poor camera. So the threshold is
the level that strangers reach at the rate, plus an allowance for what these two faces may share.
"""

import json
from dataclasses import asdict, dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np

from edgeface.arrays import Floats
from edgeface.model.templates import Templates


@dataclass(frozen=True)
class Calibration:
    sigmas: list[float]  # false-accept rates as a normal distribution's tail, rising
    levels: list[float]  # what strangers reach at each, after the allowance
    slope: float  # level per sigma, past the last
    strictest_rate: float
    clear_lead: float  # a score difference that counts as clearly higher
    # A level is the inverse tanh of a cosine, on which the allowances add up. These two give the
    # SVM's score at each level. Without them, a level is the score itself.
    scale_levels: list[float] = field(default_factory=list)
    scale_scores: list[float] = field(default_factory=list)
    crowding_weight: float = 0.0
    least_crowding: float = 0.0  # a face unlike everyone may just be from an unknown camera
    quality_weight: float = 0.0
    good_quality: float = 0.0
    fusion_weight: float = 0.0

    def thresholds(self, rate: float, probes: Templates, templates: Templates) -> Floats:
        """[M,P] scores, for `rate` in each comparison."""
        return self._score(self.level(rate) + self.allowances(probes, templates))

    def lowest_threshold(self, rate: float) -> float:
        """No two faces get a lower one, even where a guard takes over the stricter rates."""
        level = self.level(max(rate, self.strictest_rate))
        return float(self._score(level + self.crowding_weight * self.least_crowding))

    def level(self, rate: float) -> float:
        """Rates that are too rare to have been counted follow a normal tail."""
        sigma = to_sigma(rate)
        beyond = max(sigma - self.sigmas[-1], 0) * self.slope
        return float(np.interp(sigma, self.sigmas, self.levels)) + beyond

    def allowances(self, probes: Templates, templates: Templates) -> Floats:
        first, second = (np.maximum(e.crowding, self.least_crowding) for e in (probes, templates))
        # Two poor faces look alike. One poor face does not look like a good one.
        better = np.maximum(probes.quality[:, None], templates.quality)
        # Averaging photos removes their noise, and leaves more of what a look-alike shares.
        averaged = 1 - 1 / (probes.photos[:, None] * templates.photos)
        return (
            self.crowding_weight * (first[:, None] + second) / 2
            + self.quality_weight * np.maximum(self.good_quality - better, 0)
            + self.fusion_weight * averaged
        )

    def _score(self, levels: Any) -> Any:
        if not self.scale_levels:
            return levels
        return np.interp(levels, self.scale_levels, self.scale_scores)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    def from_json(text: str, format_version: int) -> "Calibration":
        stored = json.loads(text)
        if format_version == 1:  # its allowances knew no children, so a guard takes their place
            names = ("sigmas", "scores", "slope", "strictest_rate", "clear_lead")
            return Calibration(*(stored[name] for name in names))
        return Calibration(**stored)


def to_sigma(rate: float) -> float:
    return -NormalDist().inv_cdf(rate)


def to_level(cosines: Floats) -> Floats:
    return np.arctanh(np.clip(cosines, -0.9999, 0.9999))
