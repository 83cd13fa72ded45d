"""Adding faces to the gallery, and catching the mistakes that would let the wrong person in."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgeface.arrays import Floats
from edgeface.gallery.people import Person, clean_name, name_key
from edgeface.gallery.store import Gallery
from edgeface.model.file import Model
from edgeface.recognizer.candidates import Candidate, Offer
from edgeface.recognizer.checks import Check
from edgeface.recognizer.extractor import FeatureExtractor
from edgeface.recognizer.templates import load_enrolled

MOST_FACES = 200
DUPLICATE_RATE = 1e-4  # of two different people being called one, for a whole gallery
LOOK_ALIKE_RATE = 1e-2
NEAREST = 3


@dataclass(frozen=True)
class Outcome:
    source: str
    status: Literal["added", "unchanged", "refused"]
    detail: str | None = None
    check: Check | None = None  # the one that refused it, which can be overruled


@dataclass(frozen=True)
class Enrolment:
    name: str
    person: Person | None  # None if they were new and every face was refused
    outcomes: tuple[Outcome, ...]
    look_alikes: tuple[str, ...] = ()

    @property
    def complete(self) -> bool:
        return all(outcome.status != "refused" for outcome in self.outcomes)


class Enroller:
    """One batch of enrolments. It keeps up with its own additions without reading them back.

    `judge` compares faces. Without one, as with `pixels`, the checks that need it are skipped.
    """

    def __init__(self, gallery: Gallery, extractor: FeatureExtractor, judge: Model | None) -> None:
        self._gallery, self._extractor, self._judge = gallery, extractor, judge
        self._people = {name_key(person.name): person for person in gallery.roster()}
        keys = {person.id: key for key, person in self._people.items()}
        enrolled = load_enrolled(gallery, extractor, keys)
        order = np.argsort(enrolled.owners, kind="stable")
        groups = np.split(enrolled.vectors[order], np.bincount(enrolled.owners).cumsum())
        self._vectors = {keys[i]: group for i, group in zip(enrolled.ids, groups, strict=False)}
        self._rows = {key: row for row, key in enumerate(self._vectors)}
        self._keys = [*self._rows]
        if judge:
            self._templates = enrolled.templates(judge)

    def enroll(self, name: str, offers: Sequence[Offer], allow: Collection[Check]) -> Enrolment:
        name, key = clean_name(name), name_key(name)
        person = self._people.get(key)
        digests = self._gallery.digests(person.id) if person else set()
        outcomes: dict[int, Outcome] = {}
        fresh: dict[int, Candidate] = {}
        for index, offer in enumerate(offers):
            if not isinstance(offer, Candidate):
                outcomes[index] = Outcome(offer.source, "refused", offer.advice)
            elif offer.face.digest in digests:
                outcomes[index] = Outcome(offer.source, "unchanged", "already enrolled")
            elif refusal := self._refusal(key, offer, allow):
                outcomes[index] = refusal
            elif len(digests) >= MOST_FACES:
                detail = f"a person can have {MOST_FACES} faces, and three to five are enough"
                outcomes[index] = Outcome(offer.source, "refused", detail)
            else:
                digests.add(offer.face.digest)
                fresh[index] = offer
        for index in [] if Check.MISMATCH in allow else self._strays(key, fresh):
            detail = "it does not match this person's other photos"
            outcomes[index] = Outcome(fresh.pop(index).source, "refused", detail, Check.MISMATCH)
        outcomes |= {index: Outcome(each.source, "added") for index, each in fresh.items()}
        look_alikes = self._add(name, key, [*fresh.values()]) if fresh else ()
        ordered = tuple(outcomes[index] for index in sorted(outcomes))
        return Enrolment(name, self._people.get(key), ordered, look_alikes)

    def _refusal(self, key: str, face: Candidate, allow: Collection[Check]) -> Outcome | None:
        if face.contested and Check.MULTIPLE_FACES not in allow:
            return Outcome(face.source, "refused", face.advice, Check.MULTIPLE_FACES)
        if face.flaw and Check.QUALITY not in allow:
            return Outcome(face.source, "refused", face.flaw.detail, Check.QUALITY)
        if Check.DUPLICATE not in allow:
            for other in self._resembling(key, face.vector[None], DUPLICATE_RATE):
                detail = f"this face is already enrolled as {other!r}"
                return Outcome(face.source, "refused", detail, Check.DUPLICATE)
        return None

    def _strays(self, key: str, fresh: dict[int, Candidate]) -> list[int]:
        """The faces that no chain of likeness links to the person."""
        if not self._judge or not fresh:
            return []
        known = [*self._vectors.get(key, ())]
        vectors = np.array([*known, *(each.vector for each in fresh.values())])
        faces = self._judge.project(vectors)
        linked = self._judge.scorer(faces)(faces) >= self._judge.calibration.same_face
        linked |= np.eye(len(faces), dtype=bool)
        for _ in range(len(faces).bit_length()):
            linked = linked @ linked
        if known:
            theirs = np.asarray(linked[: len(known)].any(axis=0))
        else:  # the largest group is the person. Of two equal ones, nobody can tell.
            sizes = linked.sum(axis=0)
            theirs = (sizes == sizes.max()) & ((sizes == sizes.max()).sum() == sizes.max())
        return [index for index, ok in zip(fresh, theirs[len(known) :], strict=True) if not ok]

    def _resembling(self, key: str, vectors: Floats, rate: float) -> tuple[str, ...]:
        """The names of others whom these faces match more than strangers do at `rate`."""
        if not self._judge or not self._keys:
            return ()
        probe = _template(self._judge, vectors)
        nearness = self._templates[: len(self._keys)] @ probe[0]
        rows = np.argsort(-nearness)[:NEAREST]
        quality = self._extractor.space.quality
        names = []
        for row, score in zip(rows, self._judge.score(self._templates[rows], probe), strict=True):
            theirs = self._vectors[other := self._keys[row]]
            about = len(theirs) * len(vectors), quality(vectors).mean(), quality(theirs).mean()
            threshold = self._judge.calibration.threshold(rate / len(self._keys), *about)
            if other != key and score >= threshold:
                names.append(self._people[other].name)
        return tuple(names)

    def _add(self, name: str, key: str, faces: list[Candidate]) -> tuple[str, ...]:
        """Returns the person's look-alikes."""
        cached = {each.face.digest: each.vector.tobytes() for each in faces}
        stored = [each.face for each in faces]
        self._people[key] = self._gallery.add_faces(name, stored, cached, self._extractor.key)
        if not self._judge:
            return ()
        vectors = np.array([*self._vectors.get(key, ()), *(each.vector for each in faces)])
        look_alikes = self._resembling(key, vectors, LOOK_ALIKE_RATE)
        self._vectors[key] = vectors
        row = self._rows.setdefault(key, len(self._keys))
        self._keys[row : row + 1] = [key]
        if row == len(self._templates):
            self._templates = np.pad(self._templates, ((0, row + 1), (0, 0)))
        self._templates[row] = _template(self._judge, vectors)[0]
        return look_alikes


def _template(model: Model, vectors: Floats) -> Floats:
    return model.fuse(model.project(vectors), np.zeros(len(vectors), int))
