"""One template for each person, from all their enrolment faces."""

import numpy as np

from edgeface.model.scoring import Floats, Indices, Scoring


def make_templates(model: Scoring, vectors: Floats, owners: Indices) -> Floats:
    """`vectors` [N,2,D] is each face and its mirror image. Owners come out in rising order."""
    features = model.project(vectors.reshape(-1, vectors.shape[-1]))
    return model.fuse(features, np.repeat(owners, 2))
