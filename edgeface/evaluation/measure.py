"""Every table's figures on one split."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from edgeface.arrays import Floats, Indices
from edgeface.errors import EdgefaceError
from edgeface.evaluation.baselines import MAX_VOTING_PEOPLE, one_versus_one, per_person_svm
from edgeface.evaluation.bootstrap import FALSE_ACCEPT_RATES, resample_roc, resample_share
from edgeface.evaluation.protocols import Split
from edgeface.evaluation.rates import ranks
from edgeface.evaluation.trials import Trials, all_pairs, doubted, from_matrix
from edgeface.model.scoring import Scoring
from edgeface.training.people import count_people

OPEN_SET_RATES = {"1e-1": 1e-1, "1e-2": 1e-2, "1e-3": 1e-3}
CURVE_RATES = np.union1d(np.logspace(-7, 0, 281), np.linspace(0.01, 1, 100))
CURVE_RANKS = 20


@dataclass(frozen=True)
class Measured:
    """One table on one split. The dictionaries are keyed by method."""

    counts: dict[str, int]  # always with "people"
    figures: dict[str, dict[str, Floats]]  # each under every row of the person weights
    curves: dict[str, Floats] = field(default_factory=dict)
    trials: dict[str, Trials] = field(default_factory=dict)


@dataclass(frozen=True)
class Bench:
    methods: Mapping[str, Scoring]
    split: Split
    doubtful: Indices  # [n,2] people
    weights: Floats

    def every_pair(self) -> Measured:
        test = self.split.test
        measured = self._verification(
            {
                name: all_pairs(method, test.vectors, test.people, self.doubtful)
                for name, method in self.methods.items()
            }
        )
        several = measured.counts["people"]
        counts = {"people": several, "more_with_one_photo": count_people(test) - several}
        return replace(measured, counts=counts | measured.counts)

    def with_gallery(self) -> dict[str, Measured]:
        split, people = self.split, self.split.test.people
        owners, firsts = np.unique(people[split.gallery], return_index=True)
        everyone = np.arange(len(people))
        scores = {
            name: gallery_scores(each, split, everyone) for name, each in self.methods.items()
        }
        open_set = self._open_set(scores, owners)

        scores = {name: matrix[split.probes] for name, matrix in scores.items()}
        features = self.methods["svm"].project(split.test.vectors)
        task = features[split.gallery], people[split.gallery], features[split.probes]
        scores["per_person_svm"] = per_person_svm(*task)
        trials = {
            name: from_matrix(matrix, split.gallery[firsts], split.probes, people, self.doubtful)
            for name, matrix in scores.items()
        }
        if len(owners) <= MAX_VOTING_PEOPLE:
            scores["one_versus_one"] = one_versus_one(*task)
        return {
            "gallery": self._verification(trials),
            "identification": self._identification(scores, owners),
            "open_set": open_set,
        }

    def _verification(self, trials: dict[str, Trials]) -> Measured:
        people, any_trials = self.split.test.people, trials["svm"]
        same, different = int(any_trials.same.sum()), int((~any_trials.same).sum())
        if different == 0:
            raise EdgefaceError("Every pair of people tested is marked doubtful. Add people.")
        figures, curves = {}, {}
        for name, each in trials.items():
            curve = each.roc()
            figures[name] = resample_roc(each, curve, people, self.weights, FALSE_ACCEPT_RATES)
            resolved = CURVE_RATES * different >= 1
            curves[name] = np.where(resolved, curve.false_rejects_at(CURVE_RATES), np.nan)
        tested = len(np.unique(people[any_trials.first[any_trials.same]]))
        counts = {"people": tested, "same_person_pairs": same, "different_person_pairs": different}
        return Measured(counts, figures, curves, trials)

    def _identification(self, scores: dict[str, Floats], owners: Indices) -> Measured:
        people = self.split.test.people[self.split.probes]
        ignored, mates = doubted(people, owners, self.doubtful), np.searchsorted(owners, people)
        figures, curves = {}, {}
        for name, matrix in scores.items():
            places = ranks(np.where(ignored, -np.inf, matrix), mates)
            curves[name] = np.array([np.mean(places <= k + 1) for k in range(CURVE_RANKS)])
            figures[name] = {
                f"rank_{k}": resample_share(places <= k, people, self.weights)
                * (1 if k < len(owners) else np.nan)
                for k in (1, 5)
            }
        return Measured({"people": len(owners), "probes": len(people)}, figures, curves)

    def _open_set(self, scores: dict[str, Floats], owners: Indices) -> Measured:
        """Half of the gallery stays enrolled, and everyone else is a stranger.

        A member counts only if named rightly, and a stranger counts against if named at all.
        """
        people, enrolled = self.split.test.people, owners[::2]
        rows = np.union1d(self.split.probes, np.flatnonzero(~np.isin(people, enrolled)))
        member = np.isin(people[rows], enrolled)
        ignored, figures = doubted(people[rows], enrolled, self.doubtful), {}
        for name, matrix in scores.items():
            candidates = np.where(ignored, -np.inf, matrix[rows, ::2])
            best = candidates.max(axis=1)
            places = ranks(candidates[member], np.searchsorted(enrolled, people[rows][member]))
            best[np.flatnonzero(member)[places > 1]] = -np.inf
            trials = Trials(best, rows, rows, member)
            figures[name] = resample_roc(trials, trials.roc(), people, self.weights, OPEN_SET_RATES)
            del figures[name]["eer"]
        counts = {"member_probes": int(member.sum()), "stranger_probes": int((~member).sum())}
        return Measured({"people": len(enrolled), **counts}, figures)


def gallery_scores(method: Scoring, split: Split, probes: Indices) -> Floats:
    """[M,P]: those rows of the test faces against each enrolled person's template."""
    features = method.project(split.test.vectors)
    templates = method.fuse(features[split.gallery], split.test.people[split.gallery])
    return method.scorer(templates)(features[probes])
