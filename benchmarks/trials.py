"""A gallery drawn from a set, with every other photo as a probe."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from benchmarks.sets import Photos, doubtful_pairs
from edgeface.decision.attempt import MOST_LOOKS, Attempt
from edgeface.decision.records import Evidence, Match, Mode, Reason
from edgeface.decision.verdict import judge
from edgeface.model.calibration import Calibration
from edgeface.model.file import Model
from edgeface.recognizer.matcher import Enrolled, Rates


@dataclass(frozen=True, eq=False)
class Trial:
    """Probes [M] against people [P]. Photo i of `probes` is photo i of `enrolled`, or a copy."""

    enrolled: Photos
    probes: Photos
    photos: int
    seed: int

    @cached_property
    def groups(self) -> dict[str, Any]:
        """Each person's enrolment photos."""
        order = np.random.default_rng(self.seed).permutation(len(self.enrolled.names))
        groups: dict[str, list[int]] = {}
        for row in order[self.enrolled.usable[order]]:
            groups.setdefault(self.enrolled.names[row], []).append(row)
        return {name: np.array(rows[: self.photos]) for name, rows in groups.items()}

    @cached_property
    def people(self) -> Any:
        return np.array([*self.groups])

    @cached_property
    def gallery(self) -> Enrolled:
        groups = [*self.groups.values()]
        owners = np.repeat(range(len(groups)), [len(group) for group in groups])
        return Enrolled([*self.people], owners, self.enrolled.vectors[np.concatenate(groups)])

    @cached_property
    def strangers(self) -> Any:
        """M x P: true where the probe is surely someone else."""
        names = self.probes.names
        different = names[:, None] != self.people
        for pair in doubtful_pairs():
            different[np.ix_(np.isin(names, pair), np.isin(self.people, pair))] = False
        return different

    @cached_property
    def members(self) -> list[tuple[int, int]]:
        """Probe and person, for the photos left over of those who are fully enrolled."""
        columns = {name: column for column, name in enumerate(self.groups)}
        return [
            (row, columns[name])
            for row, name in enumerate(self.probes.names)
            if len(group := self.groups.get(name, ())) == self.photos and row not in group
        ]

    def stock_scores(self) -> Any:
        """The cosine to the best of each person's photos."""
        cosines = self.probes.vectors @ self.enrolled.vectors.T
        best = np.stack([cosines[:, rows].max(axis=1) for rows in self.groups.values()], axis=1)
        return np.where(self.probes.usable[:, None], best, -1)


class Scored:
    """A trial under a model, ruled on by the product's own rules."""

    def __init__(self, trial: Trial, model: Model) -> None:
        self.trial, self.calibration = trial, model.calibration
        owners, vectors = trial.gallery.owners, trial.gallery.vectors
        self._photos = np.bincount(owners)
        scores = model.scorer(trial.gallery.templates(model))(model.project(trial.probes.vectors))
        self.scores = np.where(trial.probes.usable[:, None], scores, -1e9)
        self._enrolled = np.bincount(owners, np.linalg.norm(vectors, axis=1)) / self._photos
        self._quality = np.linalg.norm(trial.probes.vectors, axis=1)[:, None]

    def thresholds(self, rate: float, calibration: Calibration | None = None) -> Any:
        chosen = calibration or self.calibration
        return chosen.threshold(rate, self._photos, self._quality, self._enrolled)

    def false_accepts(self, rate: float, calibration: Calibration | None = None) -> Any:
        """M x P. It leaves out the rule on `ambiguous`, which only ever refuses more."""
        return (self.scores >= self.thresholds(rate, calibration)) & self.trial.strangers

    def members_accepted(self, mode: Mode, rate: float) -> int:
        thresholds, accepted = self.thresholds(rate), 0
        for row, column in self.trial.members:
            verdict = judge(mode, [self._evidence(row, thresholds, column, slice(None))])
            right = verdict.match is not None and verdict.match.person_id == str(column)
            accepted += verdict.reason is Reason.MATCH and right
        return accepted

    def false_attempts(self, rates: Rates, attempts: int) -> tuple[int, int, int, int]:
        """Accepted and made: false claims, then strangers' visits. Each photo is a frame."""
        verify = self.thresholds(rates.verify)
        identify = self.thresholds(rates.identify / (len(self._photos) - 1))
        passing = self.false_accepts(rates.verify)
        counts = np.zeros(4, int)
        for name in np.unique(self.trial.probes.names):
            rows = np.flatnonzero((self.trial.probes.names == name) & self.trial.probes.usable)
            if len(rows) < 2:
                continue
            others = np.flatnonzero(self.trial.strangers[rows[0]])
            runs = [rows[start : start + MOST_LOOKS] for start in range(0, len(rows), MOST_LOOKS)]
            for run in runs:
                for column in np.flatnonzero(passing[run].any(axis=0)):
                    counts[0] += self._accepts("verify", run, verify, column, others)
                counts[1] += len(others)
            for start in range(0, len(runs), attempts):
                tries = runs[start : start + attempts]
                counts[2] += any(self._accepts("identify", r, identify, 0, others) for r in tries)
                counts[3] += 1
        return counts[0], counts[1], counts[2], counts[3]

    def _accepts(self, mode: Mode, rows: Any, thresholds: Any, claimed: int, among: Any) -> bool:
        attempt = Attempt(mode, 0)
        for row in rows:
            if verdict := attempt.weigh(self._evidence(row, thresholds, claimed, among), 0):
                return verdict.reason is Reason.MATCH
        return False

    def _evidence(self, row: int, thresholds: Any, claimed: int, among: Any) -> Evidence:
        def match(column: int) -> Match:
            return Match(str(column), self.scores[row, column], thresholds[row, column])

        columns = np.arange(len(self._photos))[among]
        best = columns[np.argsort(-self.scores[row, columns])[:3]]
        return Evidence(tuple(map(match, best)), match(claimed), self.calibration.clear_lead)
