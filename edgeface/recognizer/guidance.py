"""What to tell someone who faces the camera or enrols a face, and what they may overrule."""

from collections.abc import Sequence
from enum import StrEnum

from edgeface.decision.reasons import IN_WORDS
from edgeface.decision.records import Observation

PATIENCE_S = 30  # of an enrolment from a camera
_POSES = ("look at the camera", "turn a little to one side", "now a little to the other")


class Check(StrEnum):
    """The checks at enrolment, by the names under which a user can overrule them."""

    MULTIPLE_FACES = "multiple-faces"
    QUALITY = "quality"
    MISMATCH = "mismatch"
    DUPLICATE = "duplicate"


def hint(faces: Sequence[Observation]) -> str:
    """Whether the door can judge what it sees, and if not, what to change."""
    if not faces:
        return "No face in view."
    best = max(faces, key=lambda face: (not face.flaw, not face.handicap, face.box[2]))
    trouble = best.flaw or best.handicap
    return IN_WORDS[trouble] if trouble else "The face is clear enough to judge."


def pose_to_ask_for(share_done: float) -> str:
    return _POSES[min(int(share_done * len(_POSES)), len(_POSES) - 1)]


def look_alike_warning(name: str, other: str) -> str:
    return (
        f"{name} looks like {other}. The door may call either of them ambiguous, "
        "or take one for the other. Give them badges."
    )
