"""The matcher, kept up with the gallery's change log person by person."""

import logging
import time
from collections.abc import Sequence
from itertools import chain, takewhile
from threading import RLock

import numpy as np

from edgeface.arrays import Floats
from edgeface.gallery.database import StorageError
from edgeface.gallery.faces import DamagedFaceError, FaceVector, NoFaceError
from edgeface.gallery.store import Gallery, Revision, in_batches
from edgeface.recognizer.batches import in_parallel
from edgeface.recognizer.crops import CropError
from edgeface.recognizer.extractor import FeatureExtractor
from edgeface.recognizer.matcher import MOST_IN_BLOCK, MOST_LEARNED, Matcher, References, may_learn

DERIVE_FOR_S = 0.2  # between two looks at the change log
TELL_EVERY_S = 5
MOST_IDS_TOLD = 3

_Faces = list[tuple[FaceVector, Floats | None]]  # of one person, with each usable vector

logger = logging.getLogger(__name__)


class TemplateReader:
    """Any thread may read its attributes, which are replaced and never changed.

    A change takes effect from cached vectors alone. Whoever lacks one is left out of the matcher
    until it has been derived, so that deriving never holds up another change.
    """

    def __init__(self, gallery: Gallery, extractor: FeatureExtractor) -> None:
        self.matcher = Matcher(extractor.model)
        self.pending: frozenset[str] = frozenset()
        self.foreign: frozenset[str] = frozenset()  # copied people without one usable vector
        self.damaged: dict[str, str] = {}  # face ids, and whose each is
        self._gallery, self._extractor = gallery, extractor
        self._revision: Revision | None = None
        self._missing: dict[str, str] = {}  # like `damaged`
        self._unsaved: dict[str, bytes] = {}  # derived vectors that the disk did not take
        self._face_sets: dict[str, int] = {}  # a hash of each person's enrolled face ids
        self._lock = RLock()

    @property
    def problem(self) -> str | None:
        """For health, so it names nobody."""
        whose = ", ".join(sorted({*self.damaged.values()})[:MOST_IDS_TOLD])
        problems = {
            f"Damaged faces, which are left out: {{}} (person id {whose}). "
            "`edgeface doctor` names each, and says what to do.": self.damaged,
            "People who cannot be matched, as the site's source has another kind of model or "
            "another version of edgeface: {}.": self.foreign,
            "People who are not matched until their templates are ready: {}.": self.pending,
        }
        return " ".join(text.format(len(ids)) for text, ids in problems.items() if ids) or None

    def refresh(self) -> frozenset[str]:
        """Apply the changes, then derive for a moment. Gives those whose enrolled faces changed."""
        with self._lock:
            changed = self._follow()
            self._derive(DERIVE_FOR_S, workers=1)
            return changed

    def catch_up(self) -> Matcher:
        """Refresh, on every core, until nobody is pending."""
        with self._lock:
            self._follow()
            while self._missing:
                self._derive(TELL_EVERY_S)
                if self._missing:
                    logger.warning("Deriving vectors: %d faces to go.", len(self._missing))
                self._follow()
            return self.matcher

    def enrolled(self, person_id: str) -> dict[str, Floats]:
        """The vectors that are ready of a person's enrolled faces, by face id."""
        faces = _of_kind(self._read([person_id])[person_id], learned=False)
        return {face_id: vector for face_id, vector in faces.items() if vector is not None}

    def learn(self, person_id: str, vector: Floats) -> bool:
        """Keep a vector from the door if it clearly matches the enrolled photos and is new."""
        references = _references(self._read([person_id])[person_id])
        if not references or not may_learn(self._extractor.model, references, vector):
            return False
        content = vector.astype("<f4").tobytes()
        return bool(self._gallery.learn(person_id, self._extractor.key, content, MOST_LEARNED))

    def _follow(self) -> frozenset[str]:
        if self._revision is None:
            revision = self._gallery.revision()
            self._load(self._gallery.person_ids())
            self._revision = revision
            return frozenset()
        update = self._gallery.changes_since(self._revision)
        touched = {*update.faces, *(each for each, now in update.people.items() if not now)}
        touched |= self._face_sets.keys() if update.whole else set()
        before = self._face_sets
        if touched:
            self._load([*touched], retry=True)
        self._revision = update.revision
        return frozenset(each for each in touched if self._face_sets.get(each) != before.get(each))

    def _load(self, person_ids: Sequence[str], retry: bool = False) -> None:
        """Read these people again. `retry` gives their damaged faces another try."""
        matcher, asked = self.matcher, {*person_ids}
        missing = {face: each for face, each in self._missing.items() if each not in asked}
        damaged = {face: each for face, each in self.damaged.items() if each not in asked}
        foreign, face_sets = set(self.foreign - asked), self._face_sets.copy()
        for some in in_batches(person_ids, MOST_IN_BLOCK):
            changes: dict[str, References | None] = {}
            for person_id, faces in self._read(some).items():
                changes[person_id] = references = _references(faces)
                face_sets[person_id] = hash(frozenset(_of_kind(faces, learned=False)))
                for face, vector in faces:
                    if vector is not None or face.kind == "learned":
                        continue
                    if face.kind == "enrolled" and (retry or face.face_id not in self.damaged):
                        missing[face.face_id], changes[person_id] = person_id, None
                    elif face.kind == "enrolled" or references:
                        damaged[face.face_id] = person_id
                    else:
                        foreign.add(person_id)
                if not faces:
                    del face_sets[person_id]
            matcher = matcher.changed(changes)
        self.matcher, self._missing, self.pending = matcher, missing, frozenset(missing.values())
        self.damaged, self.foreign, self._face_sets = damaged, frozenset(foreign), face_sets

    def _read(self, person_ids: Sequence[str]) -> dict[str, _Faces]:
        faces = self._gallery.vectors(self._extractor.key, person_ids)
        contents = [self._unsaved.get(face.face_id, face.vector) for face in faces]
        people: dict[str, _Faces] = {person_id: [] for person_id in person_ids}
        for face, vector in zip(faces, self._extractor.decode(contents), strict=True):
            people[face.person_id].append((face, vector))
        return people

    def _derive(self, seconds: float, workers: int | None = None) -> None:
        if not self._missing:
            return
        deadline, (first, *others) = time.monotonic() + seconds, self._missing
        wanted = chain([first], takewhile(lambda _: time.monotonic() < deadline, others))
        tried = dict(in_parallel(lambda each: (each, self._derived(each)), wanted, workers))
        derived = {face_id: vector for face_id, vector in tried.items() if vector}
        self.damaged = self.damaged | {each: self._missing[each] for each in tried.keys() - derived}
        try:
            self._gallery.put_vectors(self._extractor.key, derived)
        except StorageError as error:
            if not self._unsaved:
                logger.warning("Derived vectors are not cached: %s", error)
            self._unsaved |= derived
        self._load([*{self._missing[face_id] for face_id in tried}])

    def _derived(self, face_id: str) -> bytes | None:
        try:
            content = self._extractor.stored_vector(self._gallery.face(face_id)).tobytes()
        except (DamagedFaceError, NoFaceError, CropError):
            return None
        return None if self._extractor.decode([content])[0] is None else content


def _of_kind(faces: _Faces, learned: bool) -> dict[str, Floats | None]:
    return {face.face_id: vector for face, vector in faces if (face.kind == "learned") == learned}


def _references(faces: _Faces) -> References | None:
    enrolled, learned = (
        [vector for vector in _of_kind(faces, kind).values() if vector is not None]
        for kind in (False, True)
    )
    if not enrolled:
        return None
    return References(np.array(enrolled), np.array(learned) if learned else None)
