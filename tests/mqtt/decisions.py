"""Decisions for tests to publish."""

import secrets
from datetime import UTC, datetime, timedelta

from edgeface.decision.records import Decision, Reason


def accept(age_s=0, life_s=30, **changes):
    made = datetime.now(UTC) - timedelta(seconds=age_s)
    fields = {
        "id": secrets.token_hex(8),
        "device": "front-door",
        "source": "live",
        "mode": "verify",
        "request": "7f3a",
        "decision": "accept",
        "reason": Reason.MATCH,
        "person": "Ada",
        "person_id": "k2x9",
        "liveness": "passed",
        "time": made,
        "expires": made + timedelta(seconds=life_s),
    }
    return Decision(**fields | changes)


def reject(**changes):
    fields = {"decision": "reject", "reason": Reason.NO_MATCH, "person": None, "person_id": None}
    return accept(**fields | changes)
