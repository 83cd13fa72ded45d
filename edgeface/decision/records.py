"""What goes into a decision and what comes out."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Literal

Mode = Literal["verify", "identify"]
Source = Literal["live", "replay", "photo"]
Liveness = Literal["passed", "failed", "off"]


class Reason(StrEnum):
    MATCH = "match"
    NO_MATCH = "no_match"
    NOT_LIVE = "not_live"
    NO_FACE = "no_face"
    TOO_DARK = "too_dark"
    TOO_SMALL = "too_small"
    BLURRED = "blurred"
    TURNED_AWAY = "turned_away"
    FACE_COVERED = "face_covered"
    MULTIPLE_FACES = "multiple_faces"
    AMBIGUOUS = "ambiguous"
    NOT_ENROLLED = "not_enrolled"
    NOT_ALLOWED = "not_allowed"
    CLOCK_UNSET = "clock_unset"
    LOCKED_OUT = "locked_out"
    CAMERA_DOWN = "camera_down"
    TIMEOUT = "timeout"
    BUSY = "busy"
    BAD_REQUEST = "bad_request"
    UNCALIBRATED = "uncalibrated"
    ERROR = "error"


@dataclass(frozen=True)
class Claim:
    """A reader's question: is this person, or this badge's holder, at the door?"""

    request: str | None
    received: float  # monotonic seconds
    person: str | None = None
    badge: str | None = None
    expires: datetime | None = None
    malformed: bool = False
    signed: bool = False  # it carried a valid signature


@dataclass(frozen=True)
class Match:
    """One face against one enrolled person."""

    person_id: str
    score: float
    threshold: float

    @property
    def margin(self) -> float:
        return self.score - self.threshold


@dataclass(frozen=True)
class Evidence:
    """What one face in one frame says. Match and liveness always come from the same pixels."""

    ranked: tuple[Match, ...]  # the best few people, best first, at the identify threshold
    claimed: Match | None  # the claimed person, at the verify threshold
    clear_lead: float  # a score difference that counts as clearly higher, for this model
    live: float | None = None  # probability of a live face; None when the check is off
    handicap: Reason | None = None  # the reason to give if the face does not match


@dataclass(frozen=True)
class Observation:
    """One tracked face in one frame, before any comparison."""

    track: int
    box: tuple[float, float, float, float]  # x, y, width, height in frame pixels
    flaw: Reason | None = None  # why the face is too poor to judge
    handicap: Reason | None = None  # it can be judged, but this may keep it from matching
    steadiness: float = 0.0  # its correlation with itself in the scene before; 0 if not there


@dataclass(frozen=True)
class Scene:
    """Every face in one frame, the largest first."""

    captured: float  # monotonic seconds
    faces: tuple[Observation, ...] = ()
    lost: tuple[int, ...] = ()  # tracks that are over as of this frame


@dataclass(frozen=True, eq=False)
class LookRequest:
    """What the door needs to know about one face. A share is a part of the rate that was set."""

    track: int
    appearances: tuple[Any, ...] = ()  # from earlier analyses: is it the same face as these?
    claimed: str | None = None  # a person's id
    verify_share: float | None = None
    identify_share: float | None = None


@dataclass(frozen=True, eq=False)
class Analysis:
    """The answer to a request. The rules keep the vector and the crop, and never look inside."""

    request: LookRequest
    vector: Any
    same_face: tuple[bool, ...] = ()  # for each of the request's appearances
    evidence: Evidence | None = None  # None if the request has no share
    quality: float = 0.0
    crop: Any = None  # only where the owner has turned pictures on


@dataclass(frozen=True, kw_only=True)
class Decision:
    """The published contract: every field is always there, and None where it does not apply."""

    id: str
    device: str | None = None
    source: Source
    mode: Mode
    request: str | None = None
    claimed: str | None = None
    decision: Literal["accept", "reject"]
    reason: Reason
    person: str | None = None
    person_id: str | None = None
    score: float | None = None
    threshold: float | None = None
    liveness: Liveness | None = None
    model: str | None = None
    visit: str | None = None
    faces: int = 0
    frames: int = 0
    latency_ms: int = 0
    time: datetime
    expires: datetime
    claim_signed: bool | None = None
    signature: str | None = None  # added on publishing

    @property
    def accepted(self) -> bool:
        return self.decision == "accept"

    def as_dict(self) -> dict[str, Any]:
        """The decision in JSON's types."""
        return asdict(self) | {"time": timestamp(self.time), "expires": timestamp(self.expires)}


@dataclass(frozen=True, kw_only=True)
class VisitReport:
    """Who came, once for each stay in view. It names a refused member too: never for a lock."""

    visit: str
    outcome: Literal["known", "stranger", "unclear"]
    person: str | None = None
    person_id: str | None = None
    liveness: Liveness | None = None
    reason: Reason  # `match` if they were accepted, or else why not
    time: datetime

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"time": timestamp(self.time)}


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
