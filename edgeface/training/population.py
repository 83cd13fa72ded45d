"""A model for people in general: its neighbourhoods, and thresholds that hold in each of them.

No label is used but who is who. Groups of people are found as clusters of their features.
"""

from dataclasses import replace

import numpy as np
from sklearn.cluster import KMeans

from edgeface.arrays import Floats, Indices
from edgeface.model.calibration import Calibration
from edgeface.model.graph import Graph
from edgeface.model.scoring import unit
from edgeface.training.calibrate import as_metadata, rounded, strictest_rate, tail
from edgeface.training.convert import amended
from edgeface.training.faces import FaceSet
from edgeface.training.fit import fit
from edgeface.training.options import Say, TrainingOptions
from edgeface.training.people import count_people
from edgeface.training.scratch import uncalibrated_model

NEIGHBOURHOODS = 256
FEWEST_IN_CENTRE = 10  # people, so that a centre is nobody's own vector
GROUPS = 8
SCALE_LEVELS = np.linspace(-0.5, 3, 71)
CLEAR_LEAD = (0.48, 0.59)  # two levels: 0.08 as a cosine, just above a usual threshold

# Chosen on the people who train and calibrate, never on those of the test: see the model card.
CROWDING_WEIGHT = 1.75
QUALITY_WEIGHT = 0.095
GOOD_QUALITY = 12.0
FUSION_WEIGHT = 0.04
MARGIN = 0.075


def train_general_model(
    training: FaceSet, degraded: FaceSet, held_out: FaceSet, options: TrainingOptions, say: Say
) -> bytes:
    """The content of a model file. `degraded` are some training faces, with their copies."""
    training, held_out = training.subset(training.usable), held_out.subset(held_out.usable)
    fitted = fit(training, options, say, pca_faces=degraded)
    one_each = np.unique(training.people, return_index=True)[1]
    centres, spread = _neighbourhoods(fitted.project(training.vectors[one_each]))
    content = uncalibrated_model(fitted, training, held_out, say)
    content = amended(content, {}, centres=centres, spread=spread)
    return amended(content, as_metadata(_calibrate(Graph(content), held_out)))


def _neighbourhoods(features: Floats) -> tuple[Floats, Floats]:
    """The centres [C,K], and a matrix [K,K] that turns normal noise into offsets from them."""
    labels = _clusters(features, NEIGHBOURHOODS)
    means = np.array([features[labels == each].mean(axis=0) for each in range(NEIGHBOURHOODS)])
    spread = np.linalg.cholesky(np.cov(features - means[labels], rowvar=False)).T
    return means[np.bincount(labels) >= FEWEST_IN_CENTRE], spread


def _calibrate(graph: Graph, faces: FaceSet) -> Calibration:
    """From pairs of strangers who are in one group, since those are the ones who get in."""
    everyone = graph.templates(faces.vectors)
    scale = _scale(graph, everyone.features)
    low, high = np.interp(CLEAR_LEAD, SCALE_LEVELS, scale)
    blank = Calibration(
        *([], [], 0),
        strictest_rate=strictest_rate(count_people(faces)),
        clear_lead=round(float(high - low), 5),
        scale_levels=rounded(SCALE_LEVELS),
        scale_scores=rounded(scale),
        crowding_weight=CROWDING_WEIGHT,
        least_crowding=round(float(np.quantile(everyone.crowding, 1 / 3)), 5),
        quality_weight=QUALITY_WEIGHT,
        good_quality=GOOD_QUALITY,
        fusion_weight=FUSION_WEIGHT,
    )
    # Most of these faces are a little poor. Their allowance must not lower good faces' threshold.
    crowding_alone = replace(blank, quality_weight=0)
    groups, levels = _clusters(everyone.features, GROUPS), []
    for number in range(GROUPS):
        group, people = everyone[groups == number], faces.people[groups == number]
        reached = np.interp(graph.scorer(group.features)(group.features), scale, SCALE_LEVELS)
        levels.append((reached - crowding_alone.allowances(group, group))[people[:, None] < people])
    sigmas, usual, slope = tail(np.concatenate(levels))
    return replace(blank, sigmas=sigmas, levels=rounded(np.add(usual, MARGIN)), slope=slope)


def _scale(graph: Graph, features: Floats) -> Floats:
    """The SVM's mean score for two faces at each of the levels."""
    first, other = features[:200], features[-200:]
    across = unit(other - first * (first * other).sum(axis=1, keepdims=True))
    angles = np.arccos(np.tanh(SCALE_LEVELS))
    return np.array(
        [graph.score(first, np.cos(a) * first + np.sin(a) * across).mean() for a in angles]
    )


def _clusters(features: Floats, count: int) -> Indices:
    return KMeans(count, n_init=1, random_state=0).fit_predict(features)
