"""Visits that kept a face: which are one stranger's, and enrolling from one."""

from collections.abc import Sequence

import numpy as np

from edgeface.errors import EdgefaceError
from edgeface.gallery.visits import StoredVisit, VisitLog
from edgeface.recognizer.extractor import FeatureExtractor
from edgeface.recognizer.matcher import Matcher, References
from edgeface.recognizer.offers import Offer, Unusable, candidate

GROUPING_RATE = 1e-2  # of a new stranger's visit joining any other stranger's group


def group_visits(
    log: VisitLog, extractor: FeatureExtractor, visits: Sequence[StoredVisit]
) -> list[list[StoredVisit]]:
    """The visits in their order, but each stranger's together. All others stand alone."""
    strangers = [each.id for each in visits if each.outcome == "stranger"]
    stored = log.vectors(extractor.key, strangers) if extractor.model.general else {}
    vectors = dict(zip(stored, extractor.decode([*stored.values()]), strict=True))
    groups: dict[str, list[StoredVisit]] = {}
    seen = Matcher(extractor.model)
    for visit in visits:
        first = visit.id
        if (vector := vectors.get(visit.id)) is not None:
            first = next(iter(seen.duplicates(vector[None], GROUPING_RATE)), visit.id)
            theirs = [vectors[each.id] for each in groups.get(first, ())]
            seen = seen.changed({first: References(np.array([*theirs, vector]))})
        groups.setdefault(first, []).append(visit)
    return [*groups.values()]


def offer_from_visit(log: VisitLog, extractor: FeatureExtractor, visit_id: str) -> Offer:
    source = f"visit {visit_id}"
    try:
        stored = log.face(visit_id)
        return candidate(extractor, source, extractor.stored_sighting(stored), stored)
    except EdgefaceError as error:
        return Unusable(source, str(error))
