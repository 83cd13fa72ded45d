"""People, their names and their badges."""

import re
import secrets
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

from edgeface.decision.access import Access
from edgeface.errors import EdgefaceError

MAX_TEXT_CHARS = 200
MAX_BADGES = 100
MAX_DOORS = 200
ID = re.compile("[0-9a-f]{16}")  # of a person, a face or a change

# These come along with pasted text, show nothing, and some reverse the text after them.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
# Keyboards curl apostrophes and lengthen hyphens by themselves, and often leave joiners out.
_PLAINER = str.maketrans("‘’ʼ“”‐‑–—", "'''\"\"----", "\u200c\u200d\ufe0f")
_UNACCENTED = str.maketrans(dict(zip("øłđıð", "oldid", strict=True)) | {"æ": "ae", "'": ""})
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffd]")


class NotEnrolledError(EdgefaceError):
    """Nobody in the gallery has that name."""


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    badges: tuple[str, ...] = ()
    access: Access = field(default_factory=Access)
    faces: int = 0  # enrolled ones, not learned
    member_id: str | None = None


def new_id() -> str:
    return secrets.token_hex(8)


def new_person(name: str) -> Person:
    return Person(id=new_id(), name=clean_name(name))


def name_key(name: str) -> str:
    """The same for spellings that differ only in case, spacing, typography or Unicode form."""
    if name.isascii():
        return " ".join(name.lower().split())
    folded = unicodedata.normalize("NFKD", _tidy(name)).casefold().translate(_PLAINER)
    return _tidy(unicodedata.normalize("NFKC", folded).casefold())


def clean_name(name: str) -> str:
    """A name as it is stored and shown."""
    return _checked(name, "name")


def clean_badges(badges: Iterable[str]) -> tuple[str, ...]:
    cleaned = {_checked(badge, "badge") for badge in badges}
    if len(cleaned) > MAX_BADGES:
        raise EdgefaceError(f"A person can have at most {MAX_BADGES} badges.")
    return tuple(sorted(cleaned))


def clean_member_id(member_id: str | None) -> str | None:
    return _checked(member_id, "member id") if member_id and member_id.strip() else None


def clean_doors(doors: Iterable[str]) -> tuple[str, ...]:
    cleaned = sorted({sys.intern(door.strip().lower()) for door in doors})
    if len(cleaned) > MAX_DOORS:
        raise EdgefaceError(f"A person can have at most {MAX_DOORS} doors.")
    for door in cleaned:
        if not re.fullmatch("[a-z0-9_-]{1,64}", door):
            raise EdgefaceError(
                f"{door[:80]!r} is not a door's id. Give each door's `device` setting, "
                "like front-door,back-door."
            )
    return tuple(cleaned)


def _searchable(text: str) -> str:
    key = name_key(text)
    if key.isascii():
        return key.replace("'", "")
    letters = unicodedata.normalize("NFKD", key).translate(_UNACCENTED)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _tidy(text: str) -> str:
    if text.isascii():
        return " ".join(text.split())
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", text).split()))


def _checked(text: str, kind: str) -> str:
    text = _tidy(text)
    if len(text) > MAX_TEXT_CHARS:
        raise EdgefaceError(
            f"The {kind} {text[:20]!r}... is too long. Use at most {MAX_TEXT_CHARS} characters."
        )
    if not name_key(text):
        raise EdgefaceError(f"A {kind} cannot be empty.")
    if _UNPRINTABLE.search(text):
        raise EdgefaceError(
            f"The {kind} {text!r} holds a control character or is not UTF-8. Type it again."
        )
    return text


class Roster:
    """Everyone in the gallery at one moment."""

    def __init__(self, people: Iterable[Person] = ()) -> None:
        self._ids = {person.id: person for person in people}

    def __iter__(self) -> Iterator[Person]:
        return iter(self._ids.values())

    def __len__(self) -> int:
        return len(self._ids)

    def by_id(self, person_id: str) -> Person | None:
        return self._ids.get(person_id)

    def by_name(self, name: str) -> Person | None:
        return self._names.get(name_key(name))

    def by_badge(self, badge: str) -> Person | None:
        return self._badges.get(_tidy(badge))

    def by_member_id(self, member_id: str) -> Person | None:
        return self._member_ids.get(_tidy(member_id))

    def search(self, query: str) -> list[Person]:
        """Those whose name, badges and member id hold all the words, in any order and case."""
        words = _searchable(query[:MAX_TEXT_CHARS]).replace(",", " ").split()
        return [person for person, text in self._texts if all(word in text for word in words)]

    def get(self, name: str) -> Person:
        """Like `by_name`, but a missing person is an error that suggests a near name."""
        if person := self.by_name(name):
            return person
        near = get_close_matches(name_key(name)[:MAX_TEXT_CHARS], self._names, n=1, cutoff=0.7)
        advice = (
            f"Did you mean {self._names[near[0]].name!r}?"
            if near
            else "`edgeface gallery list` shows who is."
        )
        raise NotEnrolledError(f"{name[:MAX_TEXT_CHARS]!r} is not enrolled. {advice}")

    def clashes(self) -> Iterator[str]:
        """Every name, member id or badge that two people share."""
        for person in self:
            if (other := self._names[name_key(person.name)]) is not person:
                yield f"There is already someone called {other.name!r}. Choose another name."
            if person.member_id and (other := self._member_ids[person.member_id]) is not person:
                yield (
                    f"Member id {person.member_id!r} cannot belong to both {person.name!r} and "
                    f"{other.name!r}. Take it from one of them."
                )
            for badge in person.badges:
                if (other := self._badges[badge]) is not person:
                    yield (
                        f"Badge {badge!r} cannot belong to both {person.name!r} and "
                        f"{other.name!r}. Take it from one of them."
                    )

    @cached_property
    def _names(self) -> dict[str, Person]:
        return {name_key(person.name): person for person in self}

    @cached_property
    def _badges(self) -> dict[str, Person]:
        return {badge: person for person in self for badge in person.badges}

    @cached_property
    def _member_ids(self) -> dict[str, Person]:
        return {person.member_id: person for person in self if person.member_id}

    @cached_property
    def _texts(self) -> list[tuple[Person, str]]:
        return [
            (person, _searchable(" ".join([person.name, *person.badges, person.member_id or ""])))
            for person in self
        ]
