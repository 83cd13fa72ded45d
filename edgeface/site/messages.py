"""What a site says on the broker, and where. docs/site.md describes the protocol.

A message is a line of JSON and then bytes. Unknown fields are ignored, and `FORMAT` rises when an
older door could misread the rest. The headings, the door list, reports and replies stay readable
to every version, so that two versions can always tell each other which is to be upgraded.
"""

import hashlib
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

FORMAT = 1
MAX_MESSAGE_BYTES = 512 * 1024
MAX_DOORS = 200
MAX_ROWS = 100  # of the log, in one report
MAX_BUCKETS_ASKED = 16

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Device = Annotated[str, Field(pattern=r"^[a-z0-9_-]{1,64}$")]
Version = Annotated[str, Field(pattern=r"^[0-9A-Za-z.+!-]{1,40}$")]
Count = Annotated[int, Field(ge=0, lt=1 << 62)]
Bucket = Annotated[int, Field(ge=0, le=255)]
Listing = dict[str, str]  # a bucket's people: the digest of each one's record, by id


class UnreadableError(ValueError):
    """A message is forged, damaged, under another key, or not what its topic holds."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@dataclass(frozen=True)
class SiteTopics:
    site_id: str

    def state(self, name: str) -> str:
        return f"edgeface/site/{self.site_id}/state/{name}"

    def bucket(self, bucket: int) -> str:
        return self.state(f"people/{bucket:02x}/+")

    def person(self, bucket: int, person_id: str) -> str:
        return self.state(f"people/{bucket:02x}/{person_id}")

    def report(self, device: str) -> str:
        return f"edgeface/site/{self.site_id}/report/{device}"

    def reply(self, device: str) -> str:
        return f"edgeface/site/{self.site_id}/reply/{device}"


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    def pack(self, tail: bytes = b"") -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode() + b"\n" + tail

    @classmethod
    def unpack(cls, content: bytes) -> tuple[Self, bytes]:
        line, _, tail = content.partition(b"\n")
        try:
            return cls.model_validate_json(line), tail
        except ValidationError:
            raise UnreadableError from None


class Heading(Message):
    """The start of all that the source signs. In a manifest, the sealed `Contents` follow."""

    revision: Count
    format: Count
    version: Version
    time: float
    erased: str = ""  # the newest erasures, sealed for a source that is restored without them


class Contents(Message):
    """Followed by one hash for each bucket of people."""

    people: Count
    vector_key: str
    changed: dict[Id, Digest | None] = {}  # since the revision before, if they are few


class Invitation(Message):
    device: Device
    site_key: str  # sealed for this door


class DoorList(Heading):
    """Numbered apart from the manifest, since it seldom changes."""

    doors: dict[Id, Invitation] = {}
    dropped: list[Id] = []


class Held(Message):
    """The newest manifest and door list that someone has, in hex, for whoever lacks them."""

    manifest: str = ""
    doors: str = ""

    @property
    def mark(self) -> str:
        return digest(f"{self.manifest} {self.doors}".encode())


class Report(Message):
    """From a follower. It counts once it answers a challenge, so a recording of it never does."""

    conversation: Id
    number: Count
    challenge: Id | None
    version: Version
    format: Count
    mark: Digest  # of what it holds
    revision: Count | None  # that its gallery is at
    unusable: bool = False  # the source's vectors are not for its model
    failing: bool = False
    asked: Annotated[list[Bucket], Field(max_length=MAX_BUCKETS_ASKED)] = []
    rows: Annotated[list[dict[str, Any]], Field(max_length=MAX_ROWS)] = []
    held: Held | None = None  # if the source may have forgotten it


class Reply(Message):
    """From the source. It names the report, which shows that the source is there now."""

    conversation: Id
    number: Count
    mark: Digest
    challenge: Id | None = None  # if the report did not count
    logged: str | None = None  # the last of this door's decisions that the source has
    listings: dict[Bucket, dict[Id, Digest]] = {}
    held: Held | None = None


class PersonRecord(Message):
    """One person. The vectors follow, in the order of `faces`."""

    person: dict[str, Any]
    faces: dict[str, tuple[str, Count] | None]  # the key and the length of each one's vector
