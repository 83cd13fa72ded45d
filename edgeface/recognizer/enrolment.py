"""The second step of an enrolment: checking faces for the mistakes that would let the wrong
person in, and storing those that pass."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal

import numpy as np

from edgeface.arrays import Floats, Indices
from edgeface.errors import EdgefaceError
from edgeface.gallery.faces import StoredFace
from edgeface.gallery.people import Person, clean_name
from edgeface.gallery.store import Addition, Gallery, in_batches
from edgeface.recognizer import crops
from edgeface.recognizer.extractor import FeatureExtractor
from edgeface.recognizer.guidance import Check
from edgeface.recognizer.matcher import (
    DUPLICATE_RATE,
    LOOK_ALIKE_RATE,
    Matcher,
    References,
    same_person,
)
from edgeface.recognizer.offers import Candidate, Offer
from edgeface.recognizer.templates import TemplateReader

MOST_FACES = 200


@dataclass(frozen=True)
class Draft:
    """Faces that wait to be stored: for the person with `person_id`, or else a new one."""

    offers: Sequence[Offer]
    person_id: str | None = None
    name: str = ""
    overruled: Mapping[Offer, frozenset[Check]] = field(default_factory=dict)
    replaced: frozenset[str] = frozenset()  # enrolled faces to drop
    must_be_new: bool = True  # without an id, a name that is taken is an error

    def overruling(self, index: int, check: Check) -> "Draft":
        offer = self.offers[index]
        return replace(self, overruled={**self.overruled, offer: self.allowed(offer) | {check}})

    def overruling_all(self, checks: Collection[Check]) -> "Draft":
        return replace(self, overruled=dict.fromkeys(self.offers, frozenset(checks)))

    def without(self, index: int) -> "Draft":
        return replace(self, offers=[*self.offers[:index], *self.offers[index + 1 :]])

    def replacing(self, face_ids: Collection[str]) -> "Draft":
        return replace(self, replaced=self.replaced | {*face_ids})

    def allowed(self, offer: Offer) -> frozenset[Check]:
        return self.overruled.get(offer, frozenset())


@dataclass(frozen=True)
class Outcome:
    source: str
    status: Literal["added", "unchanged", "refused"]
    detail: str | None = None
    check: Check | None = None  # the one that refused it, which can be overruled
    face: StoredFace | None = field(default=None, repr=False)

    @property
    def thumbnail(self) -> bytes | None:
        return crops.thumbnail(self.face) if self.face else None


@dataclass(frozen=True)
class OddFace:
    """An enrolled face that does not match the greater number of its person's faces."""

    id: str
    thumbnail: bytes | None = field(repr=False)  # None if its picture is damaged


@dataclass(frozen=True)
class Enrolment:
    name: str
    person: Person | None  # None for a new person of whom nothing is stored
    outcomes: tuple[Outcome, ...]
    look_alikes: tuple[str, ...] = ()
    odd_faces: tuple[OddFace, ...] = ()
    replaced: tuple[str, ...] = ()

    @property
    def complete(self) -> bool:
        return all(outcome.status != "refused" for outcome in self.outcomes)


class _Likenesses:
    """Whom each face of some drafts could be mistaken for. All are compared in one go."""

    def __init__(self, gallery: Gallery, matcher: Matcher, drafts: Sequence[Draft]) -> None:
        self._gallery = gallery
        self._taken: dict[str, str] = {}  # the name under which each offered face is to be stored
        faces = [each for draft in drafts for each in draft.offers if isinstance(each, Candidate)]
        self._ids = {face: f"offer {number}" for number, face in enumerate(faces)}
        self._hits: dict[tuple[Candidate, float], list[str]] = {}
        people = len(matcher) + len(drafts) - 1
        if not people or not matcher.model.general:
            return
        if len(drafts) > 1:
            matcher = matcher.changed({self._ids[f]: References(f.vector[None]) for f in faces})
        for some, rate in product(in_batches(faces, 64), (DUPLICATE_RATE, LOOK_ALIKE_RATE)):
            found = matcher.compare(np.array([face.vector for face in some]), rate / people)
            for face, scores, hits in zip(some, found.scores, found.accepted, strict=True):
                columns = sorted(np.flatnonzero(hits), key=scores.__getitem__, reverse=True)
                self._hits[face, rate] = [matcher.ids[column] for column in columns]

    def take(self, faces: Iterable[Candidate], name: str) -> None:
        self._taken |= {self._ids[face]: name for face in faces}

    def names(self, faces: Iterable[Candidate], rate: float, but: str | None) -> tuple[str, ...]:
        """The others whom these faces match more than strangers do at `rate`, the nearest first."""
        ids = [each for face in faces for each in self._hits.get((face, rate), ()) if each != but]
        stored = [each for each in ids if not each.startswith("offer ")]
        known = (
            {person.id: person.name for person in self._gallery.people(stored)} if stored else {}
        )
        return tuple(dict.fromkeys(filter(None, (known.get(i, self._taken.get(i)) for i in ids))))


class Enroller:
    """A model that knows only one site's faces, as with `pixels`, compares none at enrolment."""

    def __init__(
        self, gallery: Gallery, extractor: FeatureExtractor, templates: TemplateReader
    ) -> None:
        self._gallery, self._extractor, self._templates = gallery, extractor, templates

    def draft_for(self, name: str, offers: Sequence[Offer]) -> Draft:
        """For whoever has this name now, or else for a new person."""
        person = self._gallery.by_name(name)
        return Draft(offers, person.id if person else None, name, must_be_new=False)

    def review(self, draft: Draft) -> Enrolment:
        """What `store` would do."""
        return self._review(draft, self._compare([draft]))[0]

    def store(self, draft: Draft) -> Enrolment:
        """Store the faces that pass the checks now."""
        return self.store_all([draft])[0]

    def store_all(self, drafts: Sequence[Draft], replace_odd: bool = False) -> list[Enrolment]:
        """In one transaction. Each draft is another person's, and is checked against the others."""
        others, enrolments, additions = self._compare(drafts), [], {}
        for place, draft in enumerate(drafts):
            enrolment, added = self._review(draft, others)
            if replace_odd and enrolment.odd_faces:
                odd = [face.id for face in enrolment.odd_faces]
                enrolment, added = self._review(draft.replacing(odd), others)
            enrolments.append(enrolment)
            if added or enrolment.replaced:
                additions[place] = Addition(
                    [each.face for each in added],
                    {each.face.digest: each.vector.tobytes() for each in added},
                    enrolment.name,
                    draft.person_id,
                    draft.must_be_new and not draft.person_id,
                    enrolment.replaced,
                )
            others.take(added, enrolment.name)
        stored = self._gallery.add(additions.values(), self._extractor.key) if additions else []
        for place, person in zip(additions, stored, strict=True):
            enrolments[place] = replace(enrolments[place], person=person)
        return enrolments

    def _compare(self, drafts: Sequence[Draft]) -> _Likenesses:
        self._gallery.require_editable()
        return _Likenesses(self._gallery, self._templates.catch_up(), drafts)

    def _review(self, draft: Draft, others: _Likenesses) -> tuple[Enrolment, list[Candidate]]:
        person = self._gallery.person(draft.person_id) if draft.person_id else None
        name = person.name if person else clean_name(draft.name)
        if not person and draft.must_be_new and (other := self._gallery.by_name(name)):
            raise EdgefaceError(
                f"There is already someone called {other.name!r}. "
                "Add the faces to them, or choose another name."
            )
        known = self._templates.enrolled(person.id) if person else {}
        replaced = tuple(face_id for face_id in known if face_id in draft.replaced)
        known = {face_id: known[face_id] for face_id in known if face_id not in replaced}
        outcomes, fresh = self._one_by_one(draft, others, len(replaced))
        strays, odd = self._disagreements(known, fresh)
        for index, detail in strays.items():
            if Check.MISMATCH not in draft.allowed(fresh[index]):
                digest = fresh.pop(index).face.digest
                for place, offer in enumerate(draft.offers):  # the photo may be there twice
                    if isinstance(offer, Candidate) and offer.face.digest == digest:
                        outcomes[place] = _refused(offer, detail, Check.MISMATCH)
        enrolment = Enrolment(
            name,
            person,
            tuple(outcomes),
            others.names(fresh.values(), LOOK_ALIKE_RATE, draft.person_id),
            tuple(map(self._odd_face, odd)),
            replaced if known or fresh else (),  # never a person's last face
        )
        return enrolment, [*fresh.values()]

    def _one_by_one(
        self, draft: Draft, others: _Likenesses, replaced: int
    ) -> tuple[list[Outcome], dict[int, Candidate]]:
        """Each offer's outcome by the checks that need no other offer, and those that passed."""
        digests = self._gallery.digests(draft.person_id) if draft.person_id else set()
        outcomes: list[Outcome] = []
        fresh: dict[int, Candidate] = {}
        for index, offer in enumerate(draft.offers):
            if not isinstance(offer, Candidate):
                outcome = Outcome(offer.source, "refused", offer.advice)
            elif offer.face.digest in digests:
                outcome = Outcome(offer.source, "unchanged", "already enrolled", face=offer.face)
            elif refusal := self._refusal(offer, draft, others):
                outcome = refusal
            elif len(digests) - replaced >= MOST_FACES:
                detail = f"a person can have {MOST_FACES} faces, and three to five are enough"
                outcome = _refused(offer, detail)
            else:
                digests.add(offer.face.digest)
                fresh[index] = offer
                outcome = Outcome(offer.source, "added", offer.note, face=offer.face)
            outcomes.append(outcome)
        return outcomes, fresh

    def _refusal(self, offer: Candidate, draft: Draft, others: _Likenesses) -> Outcome | None:
        allowed = draft.allowed(offer)
        if offer.contested and Check.MULTIPLE_FACES not in allowed:
            return _refused(offer, offer.advice, Check.MULTIPLE_FACES)
        if offer.flaw and Check.QUALITY not in allowed:
            return _refused(offer, offer.flaw.detail, Check.QUALITY)
        if Check.DUPLICATE not in allowed:
            for other in others.names([offer], DUPLICATE_RATE, draft.person_id):
                detail = f"this face is already enrolled as {other!r}"
                return _refused(offer, detail, Check.DUPLICATE)
        return None

    def _disagreements(
        self, known: Mapping[str, Floats], fresh: Mapping[int, Candidate]
    ) -> tuple[dict[int, str], list[str]]:
        """The new faces that nothing links to the person, with why, and the odd enrolled ones."""
        vectors = np.array([*known.values(), *(each.vector for each in fresh.values())])
        if len(vectors) < 2 or not self._extractor.model.general:
            return {}, []
        groups = _groups(same_person(self._extractor.model, vectors))
        sizes = np.bincount(groups)
        largest = sizes.argmax() if (sizes == sizes.max()).sum() == 1 else None
        old, new = groups[: len(known)], groups[len(known) :]
        odd = [each for each, group in zip(known, old, strict=True) if largest not in (None, group)]
        strays = {}
        for index, group in zip(fresh, new, strict=True):
            if group not in old and group != largest:
                strays[index] = "it does not match this person's other photos"
            elif group not in old and known:
                strays[index] = "it matches the other new photos, but not what is enrolled"
        return strays, odd

    def _odd_face(self, face_id: str) -> OddFace:
        try:
            return OddFace(face_id, crops.thumbnail(self._gallery.face(face_id)))
        except EdgefaceError:
            return OddFace(face_id, None)


def _refused(offer: Candidate, detail: str | None, check: Check | None = None) -> Outcome:
    return Outcome(offer.source, "refused", detail, check, offer.face)


def _groups(linked: Floats) -> Indices:
    """For each face, the first of those to which a chain of likeness links it."""
    for _ in range(len(linked).bit_length()):
        linked = linked @ linked
    return np.asarray(linked.argmax(axis=1))
