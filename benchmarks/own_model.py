"""The shipped model, adapted to eight members of a site as `export` does it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.sets import TITLES, Photos, conditions_of, groups_of, photos_of
from benchmarks.trials import Trial, of, percent
from edgeface.model.file import Model
from edgeface.training.adapt import adapt
from edgeface.training.faces import FaceSet

MEMBERS = 8
DRAWS = range(5)


def adapted(shipped: Model, photos: Photos) -> Model:
    photos = photos[photos.usable]
    names, people = np.unique(photos.names, return_inverse=True)
    faces = FaceSet(photos.vectors, photos.usable, people, [*names], [])
    return Model(Path("site.onnx"), adapt(shipped, faces))


def site_of(photos: Photos, seed: int) -> tuple[Photos, Photos, Photos]:
    """Half of the members' photos, their other half, and everybody else's."""
    rng = np.random.default_rng(seed)
    member = np.isin(photos.names, rng.permutation(np.unique(photos.names))[:MEMBERS])
    half = rng.permutation(len(member)) % 2 == 0
    return photos[member & half], photos[member & ~half], photos[~member]


def own_model(shipped: Model, precision: str) -> Iterator[Sequence[str]]:
    for name in ("yale-b", "gatech"):
        totals: dict[str, np.ndarray] = {}
        for seed in DRAWS:
            known, unseen, others = site_of(photos_of(name, "plain", precision), seed)
            model = adapted(shipped, known)
            cases = {
                "Members, from one photo": [(known, unseen, 1)],
                "Members, from three": [(known, unseen, 3)],
                "Later members, from three": [(others, others, 3)],
                "The site's strangers": [(known, others, 1), (known, others, 3)],
                "ORL, each condition": [
                    (orl := photos_of("orl", each, precision), orl, 1)
                    for each in conditions_of("orl")
                ],
                "LFW, from one photo": [(lfw := photos_of("lfw", "plain", precision), lfw, 1)],
                "Within FairFace's groups": [(g, g, 1) for g in groups_of(precision).values()],
            }
            for case, sides in cases.items():
                for each in sides:
                    old, new = (Trial(one, *each, seed) for one in (shipped, model))
                    counts = [old.members_refused(), new.members_refused(), new.false_claims()]
                    totals[case] = totals.get(case, 0) + np.array(counts)
        for case, (old, new, false_claims) in totals.items():
            refused = (percent(old), percent(new)) if old[1] else ("", "")
            ratio = f"{new[0] / old[0]:.2f}" if old[0] else ""
            yield TITLES[name], case, *refused, ratio, of(false_claims)
