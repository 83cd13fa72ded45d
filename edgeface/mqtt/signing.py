"""The state folder's key, and the signatures on decisions and claims. See docs/signatures.md."""

import fcntl
import hmac
import json
import re
import secrets
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from edgeface.decision.records import Claim, Decision
from edgeface.errors import EdgefaceError
from edgeface.files import make_state_dir, opened_folder, replacing

Kind = Literal["decision", "claim"]

KEY_FILE = "signing.key"
MAX_CLAIM_LIFE = timedelta(seconds=60)
MAX_LENGTH = 65_536  # of a decision's JSON text
# Subscribers hold these lists too, so a field that is added to decisions does not join them.
SIGNED_FIELDS: dict[Kind, str] = {
    "decision": "id device source mode request claimed decision reason person person_id score "
    "threshold liveness model visit faces frames latency_ms time expires claim_signed",
    "claim": "device request person badge expires",
}
_HEX_64 = re.compile(r"[0-9a-f]{64}")


def read_key(state_dir: Path, renew: bool = False) -> str:
    """The folder's key, made on first use. Read it each time, so that a new one holds at once."""
    file = state_dir / KEY_FILE
    if renew or not file.exists():
        make_state_dir(state_dir)
        with opened_folder(state_dir) as folder:
            fcntl.flock(folder, fcntl.LOCK_EX)  # two first users must end up with one key
            if renew or not file.exists():
                with replacing(file) as draft:
                    draft.write_text(secrets.token_hex(32) + "\n")
    key = file.read_text("ascii", "replace").strip()
    if not _HEX_64.fullmatch(key):
        raise EdgefaceError(
            f"The signing key in {file} is damaged. Make a new one with: edgeface key --replace"
        )
    return key


def signed_text(kind: Kind, fields: Mapping[str, Any]) -> bytes:
    """Text carries its length, so no value can pass for another value or for a further line."""
    lines = [f"edgeface {kind} 1"]
    for name in SIGNED_FIELDS[kind].split():
        match value := fields.get(name):
            case None:
                written = "null"
            case bool():
                written = str(value).lower()
            case str():
                written = f"{len(value.encode())}:{value}"
            case _:
                written = f"{value:.4f}"
        lines.append(f"{name}={written}")
    return "".join(f"{line}\n" for line in lines).encode()


def signature(kind: Kind, fields: Mapping[str, Any], key: str) -> str:
    return hmac.digest(key.encode(), signed_text(kind, fields), "sha256").hex()


def sign(decision: Decision, key: str) -> Decision:
    return replace(decision, signature=signature("decision", decision.as_dict(), key))


def is_signed(payload: str | bytes, key: str) -> bool:
    """Whether a decision's JSON text was signed with this key, as `edgeface key` prints it.

    That shows who wrote it. Before acting, also check its `device`, `expires` and `request`.
    """
    try:
        pairs = json.loads(payload, object_pairs_hook=tuple) if len(payload) <= MAX_LENGTH else None
    except (ValueError, RecursionError):
        return False
    # Parsers differ on which of two equal names wins.
    is_object = isinstance(pairs, tuple) and len(dict(pairs)) == len(pairs)
    return is_object and _holds("decision", dict(pairs or ()), key.strip())


class ClaimSignatures:
    """A signature counts at one door, once, and only shortly before the claim's `expires`."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._used: dict[str, datetime] = {}

    def check(self, claim: Claim, fields: Mapping[str, Any], key: str, now: datetime) -> Claim:
        """`claim`, which was parsed from `fields`, with `signed` set if it has earned that."""
        if (
            claim.expires is None
            or not now < claim.expires <= now + MAX_CLAIM_LIFE
            or not _holds("claim", {**fields, "device": self._device}, key)
            or fields["signature"] in self._used
        ):
            return claim
        self._used = {used: until for used, until in self._used.items() if until > now}
        self._used[fields["signature"]] = claim.expires
        return replace(claim, signed=True)


def _holds(kind: Kind, fields: Mapping[str, Any], key: str) -> bool:
    try:
        # An unset key must not make a signature that anyone could compute.
        return bool(_HEX_64.fullmatch(key)) and hmac.compare_digest(
            signature(kind, fields, key), fields.get("signature", "")
        )
    except (TypeError, ValueError, OverflowError):  # a value that no signed message has
        return False
