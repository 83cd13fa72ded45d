"""What a door would do with these photos: the model's own thresholds, through the door's rule."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from edgeface.arrays import Indices
from edgeface.decision.records import Mode, Reason
from edgeface.decision.verdict import judge
from edgeface.evaluation.bootstrap import FALSE_ACCEPT_RATES
from edgeface.evaluation.options import EvaluationOptions
from edgeface.evaluation.protocols import gallery_photos
from edgeface.evaluation.trials import MAX_DIFFERENT_PAIRS, Trials, doubted
from edgeface.model.file import Model
from edgeface.recognizer.matcher import Matcher, Rates, References
from edgeface.training.faces import FaceSet
from edgeface.training.pairs import photos_by_person

PROBES_PER_BLOCK = 500
EVERYONE = "Everyone"


@dataclass(frozen=True)
class Errors:
    count: int
    of: int


@dataclass(frozen=True)
class AtDoor:
    """With both faces of each comparison from the group."""

    group: str
    people: int
    claims_refused: Errors
    false_claims_accepted: Errors
    members_missed: Errors
    strangers_named: Errors


@dataclass(frozen=True)
class AtThreshold:
    asked: float
    false_accepts: int
    false_accept_rate: float
    false_rejects: int
    false_reject_rate: float


@dataclass(frozen=True)
class DoorTrial:
    model: Model
    rates: Rates
    options: EvaluationOptions
    doubtful: Indices  # [n,2] people

    def by_group(self, faces: FaceSet, groups: Mapping[str, np.ndarray]) -> Iterator[AtDoor]:
        """`groups` are masks of `faces`. One with a single person has no impostor."""
        for name, mask in {EVERYONE: np.ones(len(faces.people), bool), **groups}.items():
            if mask.any():
                yield self._try(name, faces.subset(mask))

    def _try(self, group: str, faces: FaceSet) -> AtDoor:
        chosen = [
            gallery_photos(faces, rows[faces.usable[rows]], self.options)
            for rows in photos_by_person(faces.people)
        ]
        enrolled = {int(faces.people[rows[0]]): rows for rows in chosen if len(rows)}
        probes = np.setdiff1d(np.arange(len(faces.people)), np.concatenate(chosen))
        probes = probes[np.isin(faces.people[probes], list(enrolled))]
        everyone = self._matcher(faces, enrolled)
        claims = [self._named(everyone, "verify", faces, row) is None for row in probes]

        members = dict(list(enrolled.items())[::2])  # the others are strangers
        half, is_member = self._matcher(faces, members), np.isin(faces.people, list(members))
        missed = [
            self._named(half, "identify", faces, row) != faces.people[row]
            for row in probes[is_member[probes]]
        ]
        doubts = {frozenset(pair) for pair in self.doubtful.tolist()}
        named = [
            (who := self._named(half, "identify", faces, row)) is not None
            and {who, faces.people[row]} not in doubts
            for row in np.flatnonzero(~is_member).tolist()
        ]
        false_claims = self._false_claims(everyone, faces)
        return AtDoor(
            group, len(chosen), _count(claims), false_claims, *map(_count, (missed, named))
        )

    def _matcher(self, faces: FaceSet, enrolled: Mapping[int, Indices]) -> Matcher:
        people = {str(person): References(faces.vectors[rows]) for person, rows in enrolled.items()}
        return Matcher(self.model).changed(people)

    def _named(self, matcher: Matcher, mode: Mode, faces: FaceSet, row: int) -> int | None:
        look = matcher.evidence(faces.vectors[row], self.rates, str(faces.people[row]))
        verdict = judge(mode, [look])
        accepted = verdict.reason is Reason.MATCH and faces.usable[row]
        return int(verdict.match.person_id) if verdict.match and accepted else None

    def _false_claims(self, matcher: Matcher, faces: FaceSet) -> Errors:
        """The threshold alone decides, as it does for a stranger who is not enrolled."""
        owners, accepted, tried = np.array(matcher.ids, int), 0, 0
        every = len(faces.people) * len(owners) // MAX_DIFFERENT_PAIRS + 1
        for rows in _blocks(np.arange(0, len(faces.people), every)):
            people = faces.people[rows]
            false = (people[:, None] != owners) & ~doubted(people, owners, self.doubtful)
            passed = matcher.compare(faces.vectors[rows], self.rates.verify).accepted
            passed &= faces.usable[rows, None]
            accepted, tried = accepted + int(passed[false].sum()), tried + int(false.sum())
        return Errors(accepted, tried)


def at_thresholds(trials: Trials, faces: FaceSet, model: Model) -> Iterator[AtThreshold]:
    """One photo against one photo, at each rate that the model supports."""
    photos = {str(row): References(vector[None]) for row, vector in enumerate(faces.vectors)}
    matcher = Matcher(model).changed(photos)
    strictest = model.judge.calibration.strictest_rate
    rates = [rate for rate in FALSE_ACCEPT_RATES.values() if rate >= strictest]
    accepted = np.zeros((len(rates), len(trials.same)), bool)
    for rows in _blocks(np.arange(len(photos))):
        inside = np.flatnonzero((trials.second >= rows[0]) & (trials.second <= rows[-1]))
        cells = trials.second[inside] - rows[0], trials.first[inside]
        for each, rate in zip(accepted, rates, strict=True):
            each[inside] = matcher.compare(faces.vectors[rows], rate).accepted[cells]
    for each, rate in zip(accepted, rates, strict=True):
        let_in, kept_out = each[~trials.same], ~each[trials.same]
        yield AtThreshold(
            rate,
            int(let_in.sum()),
            float(let_in.mean()),
            int(kept_out.sum()),
            float(kept_out.mean()),
        )


def _blocks(rows: Indices) -> list[Indices]:
    return np.array_split(rows, len(rows) // PROBES_PER_BLOCK + 1)


def _count(wrong: list[bool]) -> Errors:
    return Errors(int(sum(wrong)), len(wrong))
