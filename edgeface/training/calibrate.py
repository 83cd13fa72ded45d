"""Thresholds from the scores of people whom the SVM has not seen."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from edgeface.arrays import Floats
from edgeface.model.calibration import Calibration, to_sigma
from edgeface.model.scoring import Scoring
from edgeface.training.faces import FaceSet

MOST_PHOTOS = 4000
FEWEST_ABOVE = 20  # rarer scores say more about wrong labels than about faces
CLEAR_LEAD = 0.06  # of the way from a typical impostor to an identical face
SAME_FACE_RATE = 3e-4
# How they were chosen, and what each set needs, is in the model card.
ALLOWANCES = {
    "sface": {
        "site_share": 0.13,
        "small_site_share": 0.08,
        "fusion_share": 0.035,
        "good_quality": 12.5,
        "quality_share": 0.035,
    }
}


def calibrate(model: Scoring, faces: FaceSet, face_space: str) -> Calibration:
    faces = faces.subset(slice(None, None, math.ceil(len(faces.files) / MOST_PHOTOS)))
    features = model.project(faces.vectors)
    identical = float(model.score(features[:1], features[:1])[0])
    blank = Calibration([], [], 0, identical, 1, 0, 0, **ALLOWANCES.get(face_space, {}))
    # The threshold allows for poor faces later, so here they count as good ones would have.
    unshared = blank.unshared(faces.quality[:, None], faces.quality)
    gaps = (identical - model.scorer(features)(features)) / unshared
    impostors = identical - gaps[faces.people[:, None] < faces.people]

    sigmas = np.linspace(0, to_sigma(min(FEWEST_ABOVE / len(impostors), 0.1)), 25)
    scores = np.quantile(impostors, [NormalDist().cdf(sigma) for sigma in sigmas])
    strictest = _strictest_rate(len(np.unique(faces.people)))
    calibration = replace(
        blank,
        sigmas=_rounded(sigmas),
        scores=_rounded(scores),
        slope=float(np.polyfit(sigmas[-8:], scores[-8:], 1)[0]),
        identical=max(identical, float(scores[-1])),
        strictest_rate=strictest,
        clear_lead=CLEAR_LEAD * abs(identical - float(scores[0])),
    )
    return replace(
        calibration, same_face=calibration.impostor_score(max(SAME_FACE_RATE, strictest))
    )


def _strictest_rate(people: int) -> float:
    """The 90% bound on a rate that none of the pairs of people showed, rounded up.

    More photos of the same people are not more evidence: it is look-alikes who get in.
    """
    bound = math.log(10) / math.comb(people, 2)
    digit = 10 ** math.floor(math.log10(bound))
    return min(float(f"{math.ceil(bound / digit) * digit:.0e}"), 0.5)


def _rounded(values: Floats) -> list[float]:
    return [round(float(value), 5) for value in values]
