"""The threshold that keeps a false-accept rate.

Two faces from one poor camera share more than two strangers from the open world do: the light,
the noise, the blur. Whatever they share shrinks their difference, and lifts an impostor's score a
part of the way to `identical`. The threshold is lifted by as much.
"""

import json
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

MOST_SHARED = 0.97
# One pair of look-alikes can break a small site's rate. That risk fades between these two.
SMALL_SITE_RATES = (1e-4, 1e-6)


@dataclass(frozen=True)
class Calibration:
    sigmas: list[float]  # false-accept rates as a normal distribution's tail, rising
    scores: list[float]  # the impostor score at each
    slope: float  # score per sigma, past the last
    identical: float  # the score of no difference at all
    strictest_rate: float
    clear_lead: float  # a score difference that counts as clearly higher
    same_face: float  # from here, two faces are probably one. Never enough for an accept
    site_share: float = 0.0  # the margin for cameras that the calibration has not seen
    small_site_share: float = 0.0  # more, at the rates of a claim or a small gallery
    fusion_share: float = 0.0  # more, for a template of very many photos
    good_quality: float = 0.0  # a face this good shares nothing
    quality_share: float = 0.0  # times the product of what each face lacks

    def threshold(
        self, rate: float, photos: Any = 1, quality: Any = 1e9, enrolled_quality: Any = 1e9
    ) -> Any:
        """For one comparison of a probe with a template. The arguments broadcast."""
        small = np.interp(to_sigma(rate), [*map(to_sigma, SMALL_SITE_RATES)], [1, 0])
        own = 1 - self.site_share - self.small_site_share * small
        own = own * (1 - self.fusion_share * (1 - 1 / np.asarray(photos)))
        own = own * self.unshared(quality, enrolled_quality)
        return self.identical - own * (self.identical - self.impostor_score(rate))

    def impostor_score(self, rate: float) -> float:
        """What this share of good, unrelated faces reach. Rare ones follow a normal tail."""
        sigma = to_sigma(rate)
        beyond = max(sigma - self.sigmas[-1], 0) * self.slope
        return float(np.interp(sigma, self.sigmas, self.scores)) + beyond

    def unshared(self, quality: Any, other_quality: Any) -> Any:
        """Two poor faces look alike. One poor face does not look like a good one."""
        lacks = (np.maximum(self.good_quality - each, 0) for each in (quality, other_quality))
        return 1 - np.minimum(self.quality_share * next(lacks) * next(lacks), MOST_SHARED)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    def from_json(text: str) -> "Calibration":
        return Calibration(**json.loads(text))


def to_sigma(rate: float) -> float:
    return -NormalDist().inv_cdf(rate)
