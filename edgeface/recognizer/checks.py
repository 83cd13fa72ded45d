"""The checks at enrolment, by the names under which a user can overrule them."""

from enum import StrEnum


class Check(StrEnum):
    MULTIPLE_FACES = "multiple-faces"
    QUALITY = "quality"
    MISMATCH = "mismatch"
    DUPLICATE = "duplicate"
