"""Thresholds from the scores of people whom the SVM has not seen."""

import math
from statistics import NormalDist

import numpy as np

from edgeface.arrays import Floats
from edgeface.model.calibration import Calibration, to_sigma
from edgeface.model.scoring import Scoring
from edgeface.training.faces import FaceSet
from edgeface.training.people import count_people

MOST_PHOTOS = 4000
FEWEST_ABOVE = 20  # rarer scores say more about wrong labels than about faces
KNOTS = 25
CLEAR_LEAD = 0.06  # of the way from a typical stranger to an identical face


def calibrate(model: Scoring, faces: FaceSet) -> Calibration:
    """For these people and their camera alone: a level is a score, and there is no allowance."""
    faces = faces.subset(slice(None, None, math.ceil(len(faces.vectors) / MOST_PHOTOS)))
    features = model.project(faces.vectors)
    scores = model.scorer(features)(features)
    impostors = scores[faces.people[:, None] < faces.people]
    lead = CLEAR_LEAD * abs(float(scores[0, 0] - np.median(impostors)))
    return Calibration(*tail(impostors), strictest_rate(count_people(faces)), lead)


def tail(levels: Floats) -> tuple[list[float], list[float], float]:
    """The sigmas, levels and slope of a calibration, from strangers' levels."""
    sigmas = np.linspace(0, to_sigma(min(FEWEST_ABOVE / len(levels), 0.1)), KNOTS)
    reached = np.quantile(levels, [NormalDist().cdf(sigma) for sigma in sigmas])
    slope = np.polyfit(sigmas[KNOTS // 2 :], reached[KNOTS // 2 :], 1)[0]
    return rounded(sigmas), rounded(reached), round(float(slope), 5)


def strictest_rate(people: int) -> float:
    """The 90% bound on a rate that none of the pairs of people showed, rounded up.

    More photos of the same people are not more evidence: it is look-alikes who get in.
    """
    bound = math.log(10) / math.comb(people, 2)
    digit = 10 ** math.floor(math.log10(bound))
    return min(float(f"{math.ceil(bound / digit) * digit:.0e}"), 0.5)


def as_metadata(calibration: Calibration) -> dict[str, str]:
    return {
        "calibration": calibration.to_json(),
        "strictest_rate": repr(float(calibration.strictest_rate)),
    }


def rounded(values: Floats) -> list[float]:
    return [round(float(value), 5) for value in values]
