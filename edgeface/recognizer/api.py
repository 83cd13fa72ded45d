"""Enrol, verify and identify."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

from edgeface.decision.issuer import Issuer
from edgeface.decision.records import Decision, Evidence, Mode, Reason
from edgeface.decision.verdict import Verdict, admit, judge
from edgeface.errors import EdgefaceError
from edgeface.gallery.clock import clock_is_set
from edgeface.gallery.people import Person, Roster, clean_name
from edgeface.gallery.store import Gallery
from edgeface.model.file import Model
from edgeface.recognizer.batches import in_parallel
from edgeface.recognizer.candidates import offers_from, offers_from_frames
from edgeface.recognizer.checks import Check
from edgeface.recognizer.enrolment import Enroller, Enrolment, Outcome
from edgeface.recognizer.extractor import FeatureExtractor, Photo, Sighting, open_photo
from edgeface.recognizer.matcher import Matcher
from edgeface.recognizer.operating_point import OperatingPoint
from edgeface.recognizer.templates import load_enrolled
from edgeface.settings import Settings, load_settings
from edgeface.vision.face import Image
from edgeface.vision.images import ImageError, find_people, find_photos
from edgeface.vision.networks import Networks
from edgeface.vision.weights import weights_for


@dataclass(frozen=True, kw_only=True)
class PhotoDecision(Decision):
    candidates: list[dict[str, Any]] | None = None  # `person` and `score`, the best first
    detail: str | None = None  # what was measured on a poor face, and what to change


@dataclass(frozen=True)
class Snapshot:
    revision: int
    roster: Roster
    matcher: Matcher


class Recognizer:
    """A model and a gallery. Safe to share between threads.

    A photo is a path, an open binary file, or a height x width x 3 array of BGR bytes.
    """

    def __init__(self, settings: Settings | None = None, download: bool = True) -> None:
        self.settings = settings or load_settings()
        self.model = Model(self.settings.model)
        self.operating_point = OperatingPoint(self.model, self.settings)
        networks = Networks(self.settings, download)
        networks.prepare(weights_for(self.model.face_space, self.model.detector))
        self.extractor = FeatureExtractor(self.model, networks)
        self.gallery = Gallery(self.settings.state_dir)
        self._issuer = Issuer("photo", self.model.id, valid_s=self.settings.decision_valid_s)
        self._snapshot: Snapshot | None = None
        self._refreshing = Lock()

    def enroll(
        self,
        name: str,
        photos: Photo | Sequence[Photo],
        *,
        aligned: bool = False,
        allow: Collection[Check | str] = (),
        workers: int | None = None,
    ) -> Enrolment:
        """Add a person, or more faces of one. `photos` may also be videos and folders.

        `workers` photos are read at a time: by default, one for each core.
        """
        clean_name(name)
        several = (
            photos if isinstance(photos, Sequence) and not isinstance(photos, str) else [photos]
        )
        files = [each for photo in several for each in _expand(photo)]
        if not files:
            raise EdgefaceError("There are no photos to enrol.")
        (enrolment,) = self._enroll_all({name: files}, aligned, allow, workers)
        return enrolment

    def enroll_folder(
        self, folder: str | Path, *, aligned: bool = False, allow: Collection[Check | str] = ()
    ) -> Iterator[Enrolment]:
        """Enrol each subfolder under its name. Each is stored by the time it is yielded."""
        people = find_people(Path(folder))
        if not people:
            raise EdgefaceError(f"{folder} needs a subfolder of photos for each person.")
        return self._enroll_all(people, aligned, allow)

    def enroll_frames(
        self,
        name: str,
        frames: Iterable[tuple[float, Image]],
        guide: Callable[[float, str | None], None] = lambda done, advice: None,
        *,
        allow: Collection[Check | str] = (),
    ) -> Enrolment:
        """Keep a few good, varied frames from a camera. Each comes with its time in seconds."""
        clean_name(name)
        offers = offers_from_frames(self.extractor, "camera", frames, guide=guide)
        return self._enroller().enroll(name, offers, _checks(allow))

    def verify(self, name: str, photo: Photo, *, aligned: bool = False) -> PhotoDecision:
        """Is the photo's most prominent face this person's?"""
        return self._decide(photo, aligned, name, 0)

    def identify(self, photo: Photo, top: int = 5, *, aligned: bool = False) -> PhotoDecision:
        """Whose is the photo's most prominent face, if anybody's?"""
        return self._decide(photo, aligned, None, top)

    def batch(
        self,
        photos: Iterable[str | Path],
        name: str | None = None,
        top: int = 5,
        *,
        aligned: bool = False,
    ) -> Iterator[tuple[Path, PhotoDecision]]:
        """Verify `name`, or else identify, in files and folders. A bad file is an `error`."""

        def decide(file: Path) -> tuple[Path, PhotoDecision]:
            try:
                return file, self._decide(file, aligned, name, top)
            except ImageError as error:
                mode: Mode = "identify" if name is None else "verify"
                failed = self._issuer.decision(mode, Verdict(Reason.ERROR), datetime.now(UTC))
                return file, PhotoDecision(**vars(failed), detail=str(error))

        files = [file for photo in photos for file in find_photos(Path(photo))]
        if not files:
            raise EdgefaceError("There are no photos in that folder.")
        return in_parallel(decide, files)

    def require_calibrated(self) -> None:
        self.operating_point.require()

    @property
    def snapshot(self) -> Snapshot:
        """The gallery as of the last refresh."""
        return self._snapshot or self.refresh()

    @property
    def roster(self) -> Roster:
        return self.snapshot.roster

    def refresh(self) -> Snapshot:
        """Pick up changes to the gallery, from any process. Cheap when there are none."""
        with self._refreshing:
            revision = self.gallery.revision()
            if self._snapshot is None or revision != self._snapshot.revision:
                roster = self.gallery.roster()
                enrolled = load_enrolled(self.gallery, self.extractor, {each.id for each in roster})
                matcher = Matcher(
                    self.model, self.operating_point.guard, self.extractor.space, enrolled
                )
                self._snapshot = Snapshot(revision, roster, matcher)
            return self._snapshot

    def _enroller(self) -> Enroller:
        return Enroller(self.gallery, self.extractor, self.operating_point.shipped)

    def _enroll_all(
        self,
        people: Mapping[str, Sequence[Photo]],
        aligned: bool,
        allow: Collection[Check | str],
        workers: int | None = None,
    ) -> Iterator[Enrolment]:
        enroller, checks = self._enroller(), _checks(allow)
        photos = (photo for theirs in people.values() for photo in theirs)
        read = in_parallel(
            lambda photo: offers_from(self.extractor, photo, aligned), photos, workers
        )
        for name, theirs in people.items():
            offers = [offer for offers in islice(read, len(theirs)) for offer in offers]
            try:
                clean_name(name)
            except EdgefaceError as error:
                refused = (Outcome(offer.source, "refused", str(error)) for offer in offers)
                yield Enrolment(name, None, tuple(refused))
            else:
                yield enroller.enroll(name, offers, checks)

    def _decide(self, photo: Photo, aligned: bool, name: str | None, top: int) -> PhotoDecision:
        started = time.monotonic()
        mode: Mode = "identify" if name is None else "verify"
        image, snapshot = open_photo(photo), self.refresh()
        claimed = None if name is None else snapshot.roster.by_name(name)
        sighting, evidence = self.extractor.sight(image, aligned), None
        if sighting:
            vector = self.extractor.vector(image, sighting.face)
            person_id = claimed.id if claimed else None
            evidence = snapshot.matcher.evidence(
                vector, self.operating_point.per_photo, person_id, top
            )
        now = datetime.now(UTC)
        verdict = self._verdict(mode, claimed, sighting, evidence)
        decision = self._issuer.decision(
            mode,
            admit(verdict, snapshot.roster, now, clock_is_set()),
            now,
            claimed=claimed.name if claimed else None,
            faces=sighting.faces if sighting else 0,
            latency_s=time.monotonic() - started,
        )
        return PhotoDecision(
            **vars(decision),
            candidates=_candidates(evidence, snapshot.roster, top) if name is None else None,
            detail=sighting.flaw.detail if sighting and sighting.flaw else None,
        )

    def _verdict(
        self,
        mode: Mode,
        claimed: Person | None,
        sighting: Sighting | None,
        evidence: Evidence | None,
    ) -> Verdict:
        if mode == "verify" and not claimed:
            return Verdict(Reason.NOT_ENROLLED)
        if not sighting or not evidence:
            return Verdict(Reason.NO_FACE)
        verdict = judge(mode, [evidence])
        if verdict.match and not self.operating_point.kept:
            return Verdict(Reason.UNCALIBRATED, verdict.match, frames=1)
        if verdict.match and sighting.flaw:
            return Verdict(sighting.flaw.reason, verdict.match, frames=1)
        return verdict


def _candidates(evidence: Evidence | None, roster: Roster, top: int) -> list[dict[str, Any]]:
    return [
        {"person": person.name, "score": round(match.score, 4)}
        for match in (evidence.ranked[:top] if evidence else ())
        if (person := roster.by_id(match.person_id))
    ]


def _expand(photo: Photo) -> Sequence[Photo]:
    return find_photos(Path(photo)) if isinstance(photo, str | Path) else [photo]


def _checks(allow: Collection[Check | str]) -> set[Check]:
    return {Check(name) for name in allow}
