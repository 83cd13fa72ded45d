"""Probes against the gallery as it was at one moment, and the other tests of "one person"."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgeface.arrays import Floats
from edgeface.decision.records import Evidence, Match
from edgeface.model.file import Model
from edgeface.model.templates import Templates

RANKED = 3
MOST_IN_BLOCK = 2048
DUPLICATE_RATE = 1e-4  # of two different people being called one, for a whole gallery
LOOK_ALIKE_RATE = 1e-2
SAME_PERSON_RATE = 3e-3
LEARN_AT_RATE = 1e-5  # of a stranger's vector being fit to learn
NOTHING_NEW = 0.95  # the cosine to a vector that is already held
MOST_LEARNED = 4
# Whatever was learned, a face must still match the enrolled photos at this many times the rate.
LEARNED_LEEWAY = 100


@dataclass(frozen=True)
class Rates:
    """False-accept rates for one try."""

    verify: float
    identify: float


@dataclass(frozen=True, eq=False)
class References:
    """One person's vectors."""

    enrolled: Floats  # [N,D], one or more
    learned: Floats | None = None  # [L,D]

    @property
    def vectors(self) -> Floats:
        if self.learned is None or not len(self.learned):
            return self.enrolled
        return np.concatenate([self.enrolled, self.learned])


@dataclass(frozen=True, eq=False)
class Comparisons:
    scores: Floats  # [M,P]
    thresholds: Floats  # [M,P]

    @property
    def accepted(self) -> Floats:
        return self.scores >= self.thresholds


class _Block:
    """Some people's templates. A change to one person leaves the other blocks as they are."""

    def __init__(
        self, model: Model, ids: Sequence[str], templates: Templates, enrolled: Templates
    ) -> None:
        self.rows = {person_id: row for row, person_id in enumerate(ids)}
        self.ids, self.templates = ids, templates
        self.enrolled = enrolled  # the same people without their learned vectors
        self.scorer = model.scorer(templates.features)


class Matcher:
    """Everybody's templates. It never changes, so it is safe to share between threads."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._blocks: tuple[_Block, ...] = ()

    def __len__(self) -> int:
        return sum(len(block.ids) for block in self._blocks)

    def __contains__(self, person_id: object) -> bool:
        return any(person_id in block.rows for block in self._blocks)

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """In the order in which they were given. Whoever was changed moves to the end."""
        return tuple(person_id for block in self._blocks for person_id in block.ids)

    def changed(self, people: Mapping[str, References | None]) -> "Matcher":
        """A matcher with these people added or replaced. None removes one."""
        blocks = []
        for block in self._blocks:
            if block.rows.keys().isdisjoint(people.keys()):
                blocks.append(block)
            elif kept := [each for each in block.ids if each not in people]:
                rows = np.array([block.rows[each] for each in kept])
                blocks.append(_Block(self.model, kept, block.templates[rows], block.enrolled[rows]))
        added = [(each, theirs) for each, theirs in people.items() if theirs]
        for start in range(0, len(added), MOST_IN_BLOCK):
            ids, batch = zip(*added[start : start + MOST_IN_BLOCK], strict=True)
            templates = _fused(self.model, [each.vectors for each in batch])
            enrolled = templates
            if any(each.learned is not None and len(each.learned) for each in batch):
                enrolled = _fused(self.model, [each.enrolled for each in batch])
            # Merging like sizes keeps the blocks few, and most changes small.
            while blocks and len(blocks[-1].ids) <= min(2 * len(ids), MOST_IN_BLOCK - len(ids)):
                last = blocks.pop()
                ids, templates = (*last.ids, *ids), Templates.join([last.templates, templates])
                enrolled = Templates.join([last.enrolled, enrolled])
            blocks.append(_Block(self.model, ids, templates, enrolled))
        matcher = Matcher(self.model)
        matcher._blocks = tuple(blocks)
        return matcher

    def evidence(
        self, vector: Floats, rates: Rates, claimed: str | None = None, top: int = RANKED
    ) -> Evidence:
        clear_lead = self.model.calibration.clear_lead
        if not self._blocks:
            return Evidence((), None, clear_lead)
        probe = self.model.templates(vector[None])
        # A stranger has a chance with every member, so the rate is shared out among them.
        best = self._best(self._scores(probe), max(top, RANKED))
        ranked = self._matches(probe, best, rates.identify / len(self))
        places = [(block, block.rows[claimed]) for block in self._blocks if claimed in block.rows]
        match = self._matches(probe, places, rates.verify)[0] if places else None
        return Evidence(ranked, match, clear_lead)

    def compare(self, vectors: Floats, rate: float) -> Comparisons:
        """Probes [M,D] against everybody, in the order of `ids`. `rate` is for each comparison."""
        probes = self.model.templates(vectors)
        empty = np.empty((len(vectors), 0), np.float32)
        scores = [block.scorer(probes.features) for block in self._blocks]
        thresholds = [
            self._thresholds(rate, probes, block.templates, block.enrolled, theirs)
            for block, theirs in zip(self._blocks, scores, strict=True)
        ]
        return Comparisons(np.hstack([empty, *scores]), np.hstack([empty, *thresholds]))

    def duplicates(
        self, vectors: Floats, rate: float = DUPLICATE_RATE, but: str | None = None
    ) -> list[str]:
        """Whom one person's vectors [N,D] match, best first. `rate` is for the whole gallery."""
        if not self._blocks:
            return []
        probe = _fused(self.model, [vectors])
        scores, rate = self._scores(probe), rate / len(self)
        if scores.max() < self.model.calibration.lowest_threshold(rate):
            return []
        matches = self._matches(probe, self._best(scores, RANKED + 1), rate)
        return [each.person_id for each in matches if each.margin >= 0 and each.person_id != but]

    def _scores(self, probe: Templates) -> Floats:
        return np.concatenate([block.scorer(probe.features)[0] for block in self._blocks])

    def _best(self, scores: Floats, count: int) -> list[tuple[_Block, int]]:
        count = min(count, len(scores))
        columns = np.argpartition(scores, -count)[-count:]
        columns = columns[np.argsort(-scores[columns], kind="stable")]
        starts = np.cumsum([0, *(len(block.ids) for block in self._blocks)])
        numbers = np.searchsorted(starts, columns, side="right") - 1
        return [(self._blocks[n], at - starts[n]) for n, at in zip(numbers, columns, strict=True)]

    def _matches(
        self, probe: Templates, places: Sequence[tuple[_Block, int]], rate: float
    ) -> tuple[Match, ...]:
        templates = Templates.join([block.templates[row : row + 1] for block, row in places])
        enrolled = Templates.join([block.enrolled[row : row + 1] for block, row in places])
        scores = self.model.score(templates.features, probe.features)
        (thresholds,) = self._thresholds(rate, probe, templates, enrolled, scores[None])
        return tuple(
            Match(block.ids[row], float(score), float(threshold))
            for (block, row), score, threshold in zip(places, scores, thresholds, strict=True)
        )

    def _thresholds(
        self, rate: float, probes: Templates, whole: Templates, enrolled: Templates, scores: Floats
    ) -> Floats:
        thresholds = self.model.thresholds(rate, probes, whole, scores)
        if (learned := whole.photos > enrolled.photos).any():
            margins = self.model.margins(min(rate * LEARNED_LEEWAY, 0.5), probes, enrolled[learned])
            thresholds[:, learned] = np.maximum(
                thresholds[:, learned], scores[:, learned] - margins
            )
        return thresholds


def same_person(model: Model, vectors: Floats) -> Floats:
    """[N,N]: which of these faces are probably one person. Never enough for an accept."""
    faces = model.judge.templates(vectors)
    linked = model.judge.margins(_same_person_rate(model), faces, faces) >= 0
    return (linked & linked.T) | np.eye(len(vectors), dtype=bool)


def same_face(model: Model, recent: Floats, vector: Floats) -> bool:
    """Whether a tracked face is probably still the one that gave the `recent` vectors [R,D]."""
    return _matches_template(model.judge, recent, vector, _same_person_rate(model))


def may_learn(model: Model, references: References, vector: Floats) -> bool:
    """Whether a vector adds something, and clearly matches the enrolled photos.

    Learned vectors have no say in the match, so that no chain of them leads to someone else.
    """
    held = references.vectors
    cosines = held @ vector / (np.linalg.norm(held, axis=1) * np.linalg.norm(vector))
    return bool(model.general and cosines.max() < NOTHING_NEW) and _matches_template(
        model, references.enrolled, vector, LEARN_AT_RATE
    )


def _same_person_rate(model: Model) -> float:
    return max(SAME_PERSON_RATE, model.judge.calibration.strictest_rate)


def _matches_template(model: Model, references: Floats, vector: Floats, rate: float) -> bool:
    probe, template = model.templates(vector[None]), _fused(model, [references])
    return bool(model.margins(rate, probe, template)[0, 0] >= 0)


def _fused(model: Model, groups: Sequence[Floats]) -> Templates:
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return model.templates(np.concatenate(groups), owners)
