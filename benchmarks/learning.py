"""Learning at the door: what members gain, and what a look-alike with their badge does."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks.sets import TITLES, Photos, photos_of
from benchmarks.trials import DEFAULTS, VERIFY, accepts, of, percent, surely_different
from edgeface.model.file import Model
from edgeface.recognizer.matcher import MOST_LEARNED, Matcher, References, may_learn
from edgeface.recognizer.operating_point import OperatingPoint

VISITS = 4
DRAWS = range(12)
MOST_TRIES = 20


class Member:
    """One person at the door, enrolled from one photo. A visit is one photo, and is live."""

    def __init__(self, model: Model, vector: Any, learns: bool = True) -> None:
        self.references = References(vector[None], vector[None][:0])
        self.matcher = Matcher(model).changed({"member": self.references})
        self.rates, self.learns = OperatingPoint(model, DEFAULTS), learns
        self.lessons = 0

    def claim(self, vector: Any) -> bool:
        accepted = accepts(self.matcher, "verify", vector, self.rates.per_attempt, "member")
        if accepted and self.learns and may_learn(self.matcher.model, self.references, vector):
            learned = np.vstack([self.references.learned, vector])[-MOST_LEARNED:]
            self.references = References(self.references.enrolled, learned)
            self.matcher = self.matcher.changed({"member": self.references})
            self.lessons += 1
        return accepted

    def refuses(self, probes: Photos) -> Any:
        accepted = self.matcher.compare(probes.vectors, VERIFY).accepted[:, 0] & probes.usable
        return np.array([(~accepted).sum(), len(accepted)])


def learning(model: Model, precision: str) -> Iterator[Sequence[str]]:
    for name, title in TITLES.items():
        photos = photos_of(name, "plain", precision)
        names, counts = np.unique(photos.names, return_counts=True)
        before, after, false_claims, without, with_learning, lessons = sum(
            measure(model, photos, person, seed)
            for person in names[counts > VISITS + 1]
            for seed in DRAWS
        )
        yield (
            *(title, percent(before), percent(after)),
            f"{after[0] / before[0]:.2f}" if before[0] else "",
            *(of(false_claims), of(without), of(with_learning), str(lessons[0])),
        )


def measure(model: Model, photos: Photos, person: str, seed: int) -> Any:
    rng = np.random.default_rng([seed, *person.encode()])
    theirs = photos[rng.permutation(np.flatnonzero(photos.names == person))]
    first = theirs.usable.argmax()
    rest = theirs[np.arange(len(theirs.names)) != first]
    visits, probes = rest[:VISITS], rest[VISITS:]
    fixed, member = (Member(model, theirs.vectors[first], learns) for learns in (False, True))
    for vector in visits.vectors[visits.usable]:
        member.claim(vector)
    others = photos[surely_different(photos.names, [person])[:, 0] & photos.usable]
    compared = member.matcher.compare(others.vectors, VERIFY)
    counts = [fixed.refuses(probes), member.refuses(probes)]
    counts.append((compared.accepted.sum(), len(others.names)))

    # The look-alike is whoever comes nearest to the threshold. They try their best photos, twice.
    best = others[np.argsort((compared.thresholds - compared.scores)[:, 0])]
    tries = np.tile(best.vectors[best.names == best.names[0]][: MOST_TRIES // 2], (2, 1))
    own_lessons = member.lessons
    counts += [(sum(map(each.claim, tries)), len(tries)) for each in (fixed, member)]
    return np.array([*counts, (member.lessons - own_lessons, 0)])
