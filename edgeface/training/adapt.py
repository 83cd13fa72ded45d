"""The shipped model, adapted to one site's camera and light.

The directions in which one person's photos differ there, and the one that all of them share, say
little about who it is. The projection shrinks them, and the SVM stays as it is. The thresholds
then move until the rate holds for the general population and for the site's own strangers.
"""

import json
from dataclasses import replace

import numpy as np

from edgeface.arrays import Floats, Indices
from edgeface.model.calibration import Calibration, to_level, to_sigma
from edgeface.model.file import Model
from edgeface.model.scoring import fuse, unit
from edgeface.model.templates import Templates, crowding
from edgeface.training.calibrate import as_metadata, rounded, tail
from edgeface.training.convert import amended, read_projection
from edgeface.training.faces import FaceSet
from edgeface.training.pairs import in_turns, photos_by_person
from edgeface.training.people import count_people, fingerprint, person_folds

RATE = 1e-4  # where the two models' thresholds are set against each other
DRAWN_PER_CENTRE = 32
DRAWN_MARGIN = 0.01  # made-up people have no look-alikes
FOLDS = 4
MOST_PHOTOS = 1000
SITE_MARGIN = 0.05
# Once the model has seen what this camera's poor faces share, it need not allow so much for it.
LEAST_QUALITY_SHARE = 0.15
POOR_QUALITY = 10.5
ENOUGH_POOR_PEOPLE, ENOUGH_POOR_PHOTOS, ENOUGH_POOR_SHARE = 8, 40, 0.4


def adapt(shipped: Model, faces: FaceSet, seed: int = 0) -> bytes:
    """The content of a model file. The same faces and seed give the same bytes."""
    rng, content = np.random.default_rng(seed), shipped.path.read_bytes()
    site = shipped.templates(faces.vectors)
    population = _drawn(shipped, rng)
    whitening = _whitening(site.features, faces.people)
    centres, spread = _moved(shipped, population, whitening)

    calibration = shipped.calibration
    before = _reached(calibration, population, shipped.constant("centres"))
    after = _reached(calibration, unit(population @ whitening), centres)
    # Not the very worst neighbourhood, which a draw of this size would pick by its noise.
    rise = np.maximum(np.quantile(after - before, 0.9, axis=1), 0) + DRAWN_MARGIN
    calibration = replace(
        calibration,
        levels=rounded(
            np.interp(calibration.sigmas, [0, to_sigma(RATE)], rise) + calibration.levels
        ),
        slope=calibration.slope + max(float(rise[1] - rise[0]), 0) / to_sigma(RATE),
        quality_weight=calibration.quality_weight * _quality_share(site.quality, faces),
    )
    strangers = _site_strangers(shipped, population, calibration, site, faces.people, rng)
    needed = Calibration(*tail(strangers), 0, 0).level(RATE) + SITE_MARGIN
    short = max(needed - calibration.level(RATE), 0)
    calibration = replace(calibration, levels=rounded(np.add(calibration.levels, short)))

    projection, trained_on = read_projection(content), shipped.metadata["trained_on"]
    salt = bytes.fromhex(json.loads(trained_on)["salt"])
    metadata = {"adapted_from": shipped.id, "trained_on": fingerprint(faces, salt, trained_on)}
    return amended(
        content,
        metadata | as_metadata(calibration),
        axes=projection.axes * projection.scale @ whitening,
        scale=np.ones_like(projection.scale),
        centres=centres,
        spread=spread,
    )


def _whitening(features: Floats, people: Indices) -> Floats:
    owners = np.unique(people, return_inverse=True)[1]
    means = fuse(features, owners, to_unit=False)
    offsets, shared = features - means[owners], means.mean(axis=0)
    within = offsets.T @ offsets / max(len(features) - len(means), 1)
    values, axes = np.linalg.eigh((within + np.outer(shared, shared)).astype(float))
    factors = (1 + values / values.mean()) ** -0.5
    return (axes * factors @ axes.T).astype(np.float32)


def _drawn(shipped: Model, rng: np.random.Generator) -> Floats:
    """[C,N,K]: made-up people of each neighbourhood, in the shipped model's features."""
    centres = shipped.constant("centres")
    noise = rng.standard_normal((len(centres), DRAWN_PER_CENTRE, centres.shape[1]), np.float32)
    return unit(centres[:, None] + noise @ shipped.constant("spread"))


def _moved(shipped: Model, population: Floats, whitening: Floats) -> tuple[Floats, Floats]:
    """The centres and the spread, in the adapted features."""
    lengths = np.linalg.norm(population @ whitening, axis=2).mean(axis=1, keepdims=True)
    centres, spread = (shipped.constant(name) @ whitening for name in ("centres", "spread"))
    return centres / lengths, spread / lengths.mean()


def _reached(calibration: Calibration, population: Floats, centres: Floats) -> Floats:
    """[2,C]: the level that each neighbourhood's strangers reach on average, and at the rate."""
    first, second = np.triu_indices(population.shape[1], 1)
    levels = to_level(population @ population.swapaxes(1, 2))[:, first, second]
    crowded = crowding(np.concatenate(population), centres).reshape(population.shape[:2])
    crowded = np.maximum(crowded, calibration.least_crowding)
    levels -= calibration.crowding_weight * (crowded[:, first] + crowded[:, second]) / 2
    return levels.mean(axis=1) + np.outer([0, to_sigma(RATE)], levels.std(axis=1))


def _quality_share(quality: Floats, faces: FaceSet) -> float:
    poor = quality < POOR_QUALITY
    people = count_people(faces.subset(poor)) / ENOUGH_POOR_PEOPLE
    seen = min(people, poor.sum() / ENOUGH_POOR_PHOTOS, poor.mean() / ENOUGH_POOR_SHARE, 1)
    return float(1 - (1 - LEAST_QUALITY_SHARE) * seen)


def _site_strangers(
    shipped: Model,
    population: Floats,
    calibration: Calibration,
    site: Templates,
    people: Indices,
    rng: np.random.Generator,
) -> Floats:
    """The levels, after allowances, of each person against the rest, when adapted without them."""
    rows = in_turns(photos_by_person(people), rng)[:MOST_PHOTOS]
    levels = []
    for held in person_folds(people, FOLDS, rng):
        whitening = _whitening(site.features[~held], people[~held])
        features = unit(site.features[rows] @ whitening)
        crowded = crowding(features, _moved(shipped, population, whitening)[0])
        everyone = replace(site[rows], features=features, crowding=crowded)
        strangers = everyone[held[rows]]
        reached = to_level(strangers.features @ features.T)
        reached -= calibration.allowances(strangers, everyone)
        levels.append(reached[people[rows][held[rows], None] != people[rows]])
    return np.concatenate(levels)
