"""A probe against the gallery as it was at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeface.arrays import Floats
from edgeface.decision.records import Evidence, Match
from edgeface.model.file import Model
from edgeface.vision.spaces import FaceSpace

RANKED = 3


@dataclass(frozen=True)
class Rates:
    """False-accept rates for one try."""

    verify: float
    identify: float


@dataclass(frozen=True, eq=False)
class Enrolled:
    """Every enrolment face."""

    ids: Sequence[str]  # P people
    owners: Floats  # N indexes into `ids`
    vectors: Floats  # N x D

    def templates(self, model: Model) -> Floats:
        return model.fuse(model.project(self.vectors), self.owners)


class Matcher:
    """With a `guard`, a match must also pass that model at the same rate."""

    def __init__(
        self, model: Model, guard: Model | None, space: FaceSpace, enrolled: Enrolled
    ) -> None:
        self._space = space
        self._ids = enrolled.ids
        self._rows = {person_id: row for row, person_id in enumerate(enrolled.ids)}
        self._model, self._guard = model, guard
        if not enrolled.ids:
            return
        self._photos = np.bincount(enrolled.owners)
        quality = space.quality(enrolled.vectors)
        self._quality = np.bincount(enrolled.owners, quality) / self._photos
        self._templates = enrolled.templates(model)
        self._scorer = model.scorer(self._templates)
        if guard:
            self._guard_templates = enrolled.templates(guard)

    def evidence(
        self, vector: Floats, rates: Rates, claimed: str | None = None, top: int = RANKED
    ) -> Evidence:
        clear_lead = self._model.calibration.clear_lead
        if not self._ids:
            return Evidence((), None, clear_lead)
        probe = self._model.project(vector[None])
        scores = self._scorer(probe)[0]
        count = min(max(top, RANKED), len(scores))
        rows = np.argpartition(scores, -count)[-count:]
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        # A stranger has a chance with every member, so the rate is shared out among them.
        ranked = self._matches(vector, probe, rows, rates.identify / len(scores))
        if claimed not in self._rows:
            return Evidence(ranked, None, clear_lead)
        (match,) = self._matches(vector, probe, np.array([self._rows[claimed]]), rates.verify)
        return Evidence(ranked, match, clear_lead)

    def _matches(
        self, vector: Floats, probe: Floats, rows: Floats, rate: float
    ) -> tuple[Match, ...]:
        scores = self._model.score(self._templates[rows], probe)
        about = self._photos[rows], self._space.quality(vector), self._quality[rows]
        own = self._model.calibration
        if not self._guard:
            thresholds = own.threshold(rate, *about)
        else:
            guard_probe = self._guard.project(vector[None])
            margins = self._guard.score(self._guard_templates[rows], guard_probe)
            margins = margins - self._guard.calibration.threshold(rate, *about)
            # Whichever model is nearer to refusing sets the margin.
            thresholds = own.threshold(max(rate, own.strictest_rate), *about)
            thresholds = np.maximum(thresholds, scores - margins)
        return tuple(
            Match(self._ids[row], float(score), float(threshold))
            for row, score, threshold in zip(rows, scores, thresholds, strict=True)
        )
