"""A gallery drawn from a set, with every other photo as a probe, before the product's matcher."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from benchmarks.sets import Photos, doubtful_pairs
from edgeface.decision.attempt import MOST_LOOKS, Attempt
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Mode, Reason
from edgeface.decision.verdict import judge
from edgeface.model.file import Model
from edgeface.recognizer.matcher import Matcher, Rates, References
from edgeface.recognizer.operating_point import OperatingPoint

DEFAULTS = DecisionOptions()
VERIFY, IDENTIFY = DEFAULTS.verify_false_accept_rate, DEFAULTS.identify_false_accept_rate


@dataclass(frozen=True, eq=False)
class Trial:
    """Probes [M] against people [P]. Each count is a pair: how many, and of how many."""

    model: Model
    enrolled: Photos
    probes: Photos
    photos: int
    seed: int = 0

    @cached_property
    def groups(self) -> dict[str, Any]:
        """Each person's enrolment photos."""
        order = np.random.default_rng(self.seed).permutation(len(self.enrolled.names))
        groups: dict[str, list[int]] = {}
        for row in order[self.enrolled.usable[order]]:
            groups.setdefault(str(self.enrolled.names[row]), []).append(row)
        return {name: np.array(rows[: self.photos]) for name, rows in groups.items()}

    @cached_property
    def matcher(self) -> Matcher:
        vectors = self.enrolled.vectors
        people = {name: References(vectors[rows]) for name, rows in self.groups.items()}
        return Matcher(self.model).changed(people)

    @cached_property
    def strangers(self) -> Any:
        """M x P: true where a usable probe is surely someone else."""
        return surely_different(self.probes.names, [*self.groups]) & self.probes.usable[:, None]

    @cached_property
    def members(self) -> list[tuple[int, str]]:
        """Probe and person, for the photos left over of those who are fully enrolled."""
        full = {name: rows for name, rows in self.groups.items() if len(rows) == self.photos}
        return [
            (row, name)
            for row, name in enumerate(self.probes.names.tolist())
            if name in full and self.probes.files[row] not in self.enrolled.files[full[name]]
        ]

    def let_in(self, rate: float) -> Any:
        """M x P. It leaves out the rule on `ambiguous`, which only ever refuses more."""
        return self.matcher.compare(self.probes.vectors, rate).accepted & self.strangers

    def false_claims(self, rate: float = VERIFY) -> Any:
        return np.array([self.let_in(rate).sum(), self.strangers.sum()])

    def strangers_named(self) -> Any:
        """Each probe against everyone but its own person."""
        named = self.let_in(IDENTIFY / self.strangers.sum(axis=1).max()).any(axis=1)
        return np.array([named.sum(), self.strangers.any(axis=1).sum()])

    def members_refused(self, mode: Mode = "verify") -> Any:
        rates = OperatingPoint(self.model, DEFAULTS).per_photo
        accepted = sum(
            self.probes.usable[row]
            and accepts(self.matcher, mode, self.probes.vectors[row], rates, name)
            for row, name in self.members
        )
        return np.array([len(self.members) - accepted, len(self.members)])

    def false_attempts(self) -> Any:
        """Two counts, at the daemon's rates: false claims, and visits. Each photo is a frame."""
        rates = OperatingPoint(self.model, DEFAULTS).per_attempt
        # An attempt cannot pass unless one of its frames does.
        claims, named = (
            self.let_in(r) for r in (rates.verify, rates.identify / (len(self.groups) - 1))
        )
        counts = np.zeros((2, 2), int)
        for name in np.unique(self.probes.names[self.probes.usable]):
            rows = np.flatnonzero((self.probes.names == name) & self.probes.usable)
            if len(rows) < 2:
                continue
            runs = [rows[start : start + MOST_LOOKS] for start in range(0, len(rows), MOST_LOOKS)]
            for run in runs:
                risky = np.array(self.matcher.ids)[claims[run].any(axis=0)]
                passed = sum(self._passes("verify", run, rates, each) for each in risky)
                counts[0] += passed, self.strangers[rows[0]].sum()
            for start in range(0, len(runs), DEFAULTS.attempts_per_visit):
                tries = runs[start : start + DEFAULTS.attempts_per_visit]
                passed = any(named[r].any() and self._passes("identify", r, rates) for r in tries)
                counts[1] += passed, 1
        return counts

    def stock_accepted(self, threshold: float) -> tuple[Any, Any]:
        """Two counts for stock's vectors, by the best cosine: false claims, and members refused."""
        cosines = self.probes.vectors @ self.enrolled.vectors.T
        best = np.stack([cosines[:, rows].max(axis=1) for rows in self.groups.values()], axis=1)
        accepted = (best >= threshold) & self.probes.usable[:, None]
        columns = {name: column for column, name in enumerate(self.groups)}
        refused = sum(not accepted[row, columns[name]] for row, name in self.members)
        false_claims = (accepted & self.strangers).sum(), self.strangers.sum()
        return np.array(false_claims), np.array([refused, len(self.members)])

    def _passes(self, mode: Mode, rows: Any, rates: Rates, claimed: str | None = None) -> bool:
        themselves = np.array(self.matcher.ids)[~self.strangers[rows[0]]]
        matcher, attempt = self.matcher.changed(dict.fromkeys(themselves)), Attempt(mode, 0)
        for vector in self.probes.vectors[rows]:
            if verdict := attempt.weigh(matcher.evidence(vector, rates, claimed), 0):
                return verdict.reason is Reason.MATCH
        return False


def accepts(matcher: Matcher, mode: Mode, vector: Any, rates: Rates, name: str) -> bool:
    """Whether one photo is taken for this person."""
    verdict = judge(mode, [matcher.evidence(vector, rates, name)])
    return verdict.reason is Reason.MATCH and verdict.match.person_id == name


def surely_different(names: Any, others: Any) -> Any:
    different = names[:, None] != np.array(others)
    for pair in doubtful_pairs():
        different[np.ix_(np.isin(names, pair), np.isin(others, pair))] = False
    return different


def of(count: Any) -> str:
    return f"{count[0]:,} / {count[1]:,}"


def percent(count: Any) -> str:
    return f"{count[0] / count[1]:.1%}"
