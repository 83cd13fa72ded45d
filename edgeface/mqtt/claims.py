"""From bytes on the claim topic to claims, within limits."""

import json
from collections import deque
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Any, TypeGuard

from edgeface.decision.records import Claim
from edgeface.mqtt.signing import ClaimSignatures

MAX_BYTES = 8192
MAX_BRACKETS = 64  # objects and arrays in one claim, which also bounds their nesting
MAX_REQUEST_LENGTH = 128
BURST = 30
MAX_WAITING = 128


def read_fields(payload: bytes) -> dict[str, Any]:
    """The payload's JSON object. Empty if it is anything else or past the limits."""
    if len(payload) > MAX_BYTES or payload.count(b"[") + payload.count(b"{") > MAX_BRACKETS:
        return {}
    try:
        fields = json.loads(payload, object_pairs_hook=_without_repeats)
    except ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}


def parse_claim(payload: bytes, received: float) -> Claim:
    """Never raises. A malformed claim keeps a usable `request`, so that it can be answered."""
    fields = read_fields(payload)
    request = fields.get("request")
    if not (_is_text(request) and len(request) <= MAX_REQUEST_LENGTH and request.isprintable()):
        return Claim(None, received, malformed=True)
    person, badge = fields.get("person"), fields.get("badge")
    if not (_is_text(person) if badge is None else person is None and _is_text(badge)):
        return Claim(request, received, malformed=True)
    try:
        return Claim(request, received, person, badge, _moment(fields.get("expires")))
    except (TypeError, ValueError, OverflowError):
        return Claim(request, received, malformed=True)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key is repeated")
    return fields


def _is_text(value: object) -> TypeGuard[str]:
    # JSON can spell half of a surrogate pair, which nothing downstream could store.
    return (
        isinstance(value, str)
        and bool(value.strip())
        and value.encode(errors="ignore").decode() == value
    )


def _moment(text: Any) -> datetime | None:
    if text is None:
        return None
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None:
        raise ValueError("no time zone")
    return moment.astimezone(UTC)


class _Allowance:
    """A token bucket."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._tokens = float(BURST)
        self._updated = float("-inf")

    def take(self, now: float) -> bool:
        self._tokens = min(BURST, self._tokens + (now - self._updated) * self._per_second)
        self._updated = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True


class Inbox:
    """Claims that may run. One thread offers and another drains.

    `answered` are the requests of signed claims from just before a restart, which stay used up.
    """

    def __init__(
        self, per_second: float, device: str, key: Callable[[], str], answered: Collection[str] = ()
    ) -> None:
        self._signatures = ClaimSignatures(device)
        self._key = key
        self._answered = answered
        kinds = ("received", "retained", "expired", "malformed", "over_rate")
        self.counts = dict.fromkeys(kinds, 0)
        # Each kind has an allowance of its own, so that a flood shuts out no better kind.
        self._for_junk = _Allowance(per_second)
        self._for_unsigned = _Allowance(per_second)
        self._for_signed = _Allowance(per_second)
        self._waiting: deque[Claim] = deque()

    def offer(self, payload: bytes, retained: bool, received: float, now: datetime) -> bool:
        """Queue a claim, or only count it."""
        self.counts["received"] += 1
        if retained:
            return self._refuse("retained")
        claim = parse_claim(payload, received)
        self.counts["malformed"] += claim.malformed
        if claim.expires is not None and claim.expires <= now:
            return self._refuse("expired")
        allowance = self._for_junk if claim.malformed else self._for_unsigned
        fields = {} if claim.malformed else read_fields(payload)
        if "signature" in fields and claim.request not in self._answered:
            # Before the rate limit, or a claim that it dropped could be played again later.
            claim = self._signatures.check(claim, fields, self._key(), now)
            allowance = self._for_signed if claim.signed else allowance
        if len(self._waiting) >= MAX_WAITING or not allowance.take(received):
            return self._refuse("over_rate")
        self._waiting.append(claim)
        return True

    def drain(self) -> list[Claim]:
        return [self._waiting.popleft() for _ in range(len(self._waiting))]

    def _refuse(self, kind: str) -> bool:
        self.counts[kind] += 1
        return False
