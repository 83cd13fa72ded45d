"""Thresholds from the scores of people whom the SVM has not seen."""

from typing import Any

import numpy as np

from edgeface.model.calibration import Calibration
from edgeface.training.faces import FaceSet


def calibrate(model: Any, faces: FaceSet) -> Calibration:
    features = model.project(faces.vectors)
    scores = model.scorer(features)(features)[faces.people[:, None] != faces.people]
    log_rates = np.linspace(np.log10(6 / len(scores)), -0.3, 20)
    quantiles = np.quantile(scores, 1 - 10**log_rates)
    return Calibration(log_rates.tolist(), quantiles.tolist(), 6 / len(scores), 0.1)
