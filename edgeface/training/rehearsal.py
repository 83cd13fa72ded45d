"""What the door will do with a new model, and with the shipped one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgeface.model.file import Model, shipped_model
from edgeface.recognizer.matcher import Matcher, References
from edgeface.tables import table_lines
from edgeface.training.faces import FaceSet
from edgeface.training.pairs import photos_by_person

ENROLLED_PHOTOS = 3
MOST_PEOPLE = 500
PROBES_AT_ONCE = 1000
# A smaller gain than both of these may well be chance.
FEWER_PHOTOS, FEWER_SHARE = 3, 0.1


@dataclass(frozen=True)
class Outcomes:
    refused: int
    photos: int
    false_accepts: int
    false_claims: int


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """A model like the one that was written, with photos to enrol and others that are new to it."""

    model: Model
    faces: FaceSet
    probes: np.ndarray  # a mask of `faces`

    def describe(self, rate: float) -> Iterator[str]:
        new, shipped = self.outcomes(self.model, rate), None
        if self.model.general:
            shipped = self.outcomes(shipped_model(), rate)
        yield (
            f"On a claim at a false-accept rate of {rate:g}, with up to {ENROLLED_PHOTOS} photos "
            "of each person enrolled, and tried on photos that were kept out of training:"
        )
        rows = [
            (
                name,
                f"{each.refused:,} of {each.photos:,} ({each.refused / each.photos:.1%})",
                f"{each.false_accepts:,} of {each.false_claims:,}",
            )
            for name, each in (("Shipped", shipped), ("New", new))
            if each
        ]
        headings = "Model", "Members' photos refused", "False claims accepted"
        yield from (f"  {line}" for line in table_lines(headings, rows))
        if shipped:
            yield _advice(new, shipped, rate)

    def outcomes(self, model: Model, rate: float) -> Outcomes:
        """Each probe claims to be each person. Those with probes come first, if there are many."""
        known, rng = self.faces.subset(~self.probes), np.random.default_rng(0)
        tried = set(self.faces.people[self.probes])
        groups = sorted(
            photos_by_person(known.people), key=lambda g: known.people[g[0]] not in tried
        )
        chosen = {known.people[g[0]]: rng.permutation(g) for g in groups[:MOST_PEOPLE]}
        matcher = Matcher(model).changed(
            {str(who): References(known.vectors[g[:ENROLLED_PHOTOS]]) for who, g in chosen.items()}
        )
        probes = self.faces.subset(self.probes & np.isin(self.faces.people, [*chosen]))
        blocks = np.array_split(probes.vectors, len(probes.vectors) // PROBES_AT_ONCE + 1)
        accepted = np.concatenate([matcher.compare(block, rate).accepted for block in blocks])
        accepted &= probes.usable[:, None]
        own = probes.people[:, None] == [*chosen]
        return Outcomes((~accepted[own]).sum(), own.sum(), accepted[~own].sum(), (~own).sum())


def _advice(new: Outcomes, shipped: Outcomes, rate: float) -> str:
    if new.false_accepts > max(shipped.false_accepts, rate * new.false_claims):
        return (
            "The new model accepts more false claims here. Check that nobody is there under "
            "two names, and keep the shipped model until then."
        )
    if shipped.refused - new.refused < max(FEWER_PHOTOS, FEWER_SHARE * shipped.refused):
        return "The new model is no better than the shipped one here. Keep the shipped model."
    return "The new model refuses fewer members. To use it, set `model` to its file."
