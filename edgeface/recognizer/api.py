"""The public API: enrol, verify and identify."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from edgeface.arrays import Floats
from edgeface.decision.issuer import Issuer
from edgeface.decision.records import Decision, Evidence, Mode, Reason
from edgeface.decision.verdict import Verdict, admit, judge
from edgeface.errors import EdgefaceError
from edgeface.gallery.clock import clock_is_set
from edgeface.gallery.people import Person, Roster, clean_name, name_key
from edgeface.gallery.store import Damage
from edgeface.recognizer.batches import in_parallel
from edgeface.recognizer.engine import open_engine
from edgeface.recognizer.enrolment import Enrolment, Outcome
from edgeface.recognizer.extractor import Photo, Sighting, open_photo
from edgeface.recognizer.guidance import Check
from edgeface.recognizer.offers import (
    Frames,
    Guide,
    Offer,
    Unusable,
    offers_from,
    offers_from_camera,
    offers_from_photos,
)
from edgeface.settings import Settings, load_settings
from edgeface.vision.align import Placement
from edgeface.vision.face import Box, Face
from edgeface.vision.finder import find_upright
from edgeface.vision.images import (
    ImageError,
    Skipped,
    Survey,
    find_photos,
    survey_people,
    survey_person,
)

MOST_IN_A_COMMIT = 100
Allowed = Collection[Check | str]


@dataclass(frozen=True, kw_only=True)
class PhotoDecision(Decision):
    candidates: list[dict[str, Any]] | None = None  # `person` and `score`, the best first
    detail: str | None = None  # what was measured on a poor face, and what to change


@dataclass(frozen=True, eq=False)
class PhotoFace:
    box: Box  # x, y, width, height, in the pixels of the photo as a viewer shows it
    landmarks: Floats  # 5 x (x, y): eyes, nose tip, mouth corners
    vector: Floats


class Recognizer:
    """A model and a gallery. Safe to share between threads.

    A photo is a path, an open binary file, or a height x width x 3 array of BGR bytes.
    `origin` is what the gallery's history calls whoever makes these changes.
    """

    def __init__(
        self, settings: Settings | None = None, download: bool = True, *, origin: str = "python"
    ) -> None:
        settings = settings or load_settings()
        engine = open_engine(settings, download, origin=origin)
        self.gallery = engine.gallery
        self._extractor, self._enroller = engine.extractor, engine.enroller
        self._templates, self._operating_point = engine.templates, engine.operating_point
        self._issuer = Issuer("photo", engine.model.id, valid_s=settings.decision_valid_s)
        self._door = settings.device

    def enroll(
        self,
        name: str,
        photos: Photo | Sequence[Photo],
        *,
        aligned: bool = False,
        allow: Allowed = (),
        replace_odd: bool = False,
    ) -> Enrolment:
        """Add a person, or more faces of one. `photos` may also be videos and folders."""
        checks = self._prepare(allow, name)
        if isinstance(photos, str) or not isinstance(photos, Sequence):
            photos = [photos]
        files: list[Photo] = []
        skipped: Skipped = []
        for photo in photos:
            if isinstance(photo, str | Path):
                found, passed_over = survey_person(Path(photo))
                files += found
                skipped += passed_over
            else:
                files.append(photo)
        if not files:
            raise EdgefaceError(f"There are no photos to enrol.{_first_of(skipped)}")
        offers = offers_from_photos(self._extractor, files, aligned)
        offers += [Unusable(str(path), why) for path, why in skipped]
        return self._store([(name, offers)], checks, replace_odd)[0]

    def enroll_folder(
        self,
        folder: str | Path,
        *,
        aligned: bool = False,
        allow: Allowed = (),
        replace_odd: bool = False,
    ) -> Iterator[Enrolment]:
        """Enrol each subfolder and loose photo under its name, and yield it once stored."""
        checks, survey = self._prepare(allow), survey_people(Path(folder))
        if not survey.people:
            raise EdgefaceError(
                f"{folder} needs a subfolder of photos for each person, or photos named after "
                f"them, such as 'Ada King.jpg'.{_first_of(survey.skipped)}"
            )
        return self._enroll_all(survey, aligned, checks, replace_odd)

    def enroll_frames(
        self,
        name: str,
        frames: Frames,
        guide: Guide = lambda done, advice: None,
        *,
        allow: Allowed = (),
        replace_odd: bool = False,
    ) -> Enrolment:
        """Follow one face through a camera's frames, and keep a few good and varied ones."""
        checks = self._prepare(allow, name)
        offers = offers_from_camera(self._extractor, frames, guide)
        return self._store([(name, offers)], checks, replace_odd)[0]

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

    def faces(self, photo: Photo) -> list[PhotoFace]:
        """Every face of a photo, the most prominent first."""
        image, reduction = open_photo(photo)
        found = find_upright(self._extractor.detector, image, every=True)
        turn = 1j**found.quarters / reduction
        middle, turned_middle = (complex(*each.shape[1::-1]) / 2 for each in (image, found.image))
        place = Placement(turn, turned_middle - turn * middle * reduction)
        return [
            _placed(face, place, self._extractor.vector(found.image, face)) for face in found.faces
        ]

    def problems(self) -> list[str]:
        """What keeps a member from being accepted, whatever the photo."""
        self._templates.catch_up()
        damaged = self._templates.damaged
        roster = self.gallery.people(damaged.values())
        problems = [
            str(Damage(person, face_id, lost=True))
            for face_id, person_id in damaged.items()
            if (person := roster.by_id(person_id))
        ]
        problems += [str(self._templates.problem)] if self._templates.foreign else []
        try:
            self._operating_point.require()
        except EdgefaceError as error:
            problems.append(str(error))
        return problems

    def _prepare(self, allow: Allowed, name: str | None = None) -> set[Check]:
        """Raises what can be known before any photo is read."""
        if name is not None:
            clean_name(name)
        self.gallery.require_editable()
        names = [allow] if isinstance(allow, str) else allow
        if unknown := {*names} - {*Check}:
            raise EdgefaceError(f"There is no check {unknown.pop()!r}, only {', '.join(Check)}.")
        return {*map(Check, names)}

    def _store(
        self, people: Iterable[tuple[str, Sequence[Offer]]], checks: set[Check], replace_odd: bool
    ) -> list[Enrolment]:
        drafts = [self._enroller.draft_for(*each).overruling_all(checks) for each in people]
        return self._enroller.store_all(drafts, replace_odd)

    def _enroll_all(
        self, survey: Survey, aligned: bool, checks: set[Check], replace_odd: bool
    ) -> Iterator[Enrolment]:
        people: dict[str, tuple[str, list[Path]]] = {}
        refused = [_none_enrolled(path.name, [path], why) for path, why in survey.skipped]
        for name, files in survey.people.items():
            try:
                people.setdefault(name_key(clean_name(name)), (name, []))[1].extend(files)
            except EdgefaceError as error:
                refused.append(_none_enrolled(name, files, str(error)))
        every = (file for _, files in people.values() for file in files)
        read = in_parallel(
            lambda file: offers_from(self._extractor, file, aligned), every, ahead=MOST_IN_A_COMMIT
        )
        offered = (
            (name, [offer for offers in islice(read, len(files)) for offer in offers])
            for name, files in people.values()
        )
        done = 0
        while done < len(people):
            # A commit waits for the disk, so a long run puts more and more people in each.
            count = min(1 + done // 8, MOST_IN_A_COMMIT)
            yield from self._store(islice(offered, count), checks, replace_odd)
            done += count
        yield from refused

    def _decide(self, photo: Photo, aligned: bool, name: str | None, top: int) -> PhotoDecision:
        started = time.monotonic()
        mode: Mode = "identify" if name is None else "verify"
        sighting, evidence = self._extractor.sight(open_photo(photo)[0], aligned), None
        matcher = self._templates.catch_up()
        claimed = None if name is None else self.gallery.by_name(name)
        if sighting:
            vector = self._extractor.vector(sighting.image, sighting.face)
            rates = self._operating_point.per_photo
            evidence = matcher.evidence(vector, rates, claimed.id if claimed else None, top)
        ranked = evidence.ranked if evidence else ()
        roster = Roster([claimed]) if claimed else self.gallery.people(m.person_id for m in ranked)
        now = datetime.now(UTC)
        verdict, detail = self._verdict(mode, claimed, sighting, evidence)
        decision = self._issuer.decision(
            mode,
            admit(verdict, roster, now, clock_is_set(), self._door),
            now,
            claimed=claimed.name if claimed else None,
            faces=sighting.faces if sighting else 0,
            latency_s=time.monotonic() - started,
        )
        candidates = _candidates(evidence, roster, top) if name is None else None
        return PhotoDecision(**vars(decision), candidates=candidates, detail=detail)

    def _verdict(
        self,
        mode: Mode,
        claimed: Person | None,
        sighting: Sighting | None,
        evidence: Evidence | None,
    ) -> tuple[Verdict, str | None]:
        if mode == "verify" and not claimed:
            return Verdict(Reason.NOT_ENROLLED), None
        if not sighting or not evidence:
            return Verdict(Reason.NO_FACE), None
        flaw, handicap = sighting.flaw, sighting.quality.handicap
        verdict = judge(mode, [replace(evidence, handicap=handicap.reason if handicap else None)])
        if verdict.reason is Reason.ERROR:
            return verdict, "the model gave a score that is not a number: run `edgeface doctor`"
        if claimed and not evidence.claimed:
            return verdict, f"{claimed.name!r} has no usable face in the gallery"
        if handicap and verdict.reason is handicap.reason:
            flaw = flaw or handicap
        if verdict.match and not self._operating_point.kept:
            verdict = Verdict(Reason.UNCALIBRATED, verdict.match, frames=1)
        elif verdict.match and flaw:
            verdict = Verdict(flaw.reason, verdict.match, frames=1)
        return verdict, flaw.detail if flaw else None


def _placed(face: Face, place: Placement, vector: Floats) -> PhotoFace:
    """`place` leads from the photo to the image in which the face was found."""
    x, y, width, height = face.box
    corners = np.sort(place.undo(np.array([(x, y), (x + width, y + height)])), axis=0)
    (left, top), (right, bottom) = corners.tolist()
    return PhotoFace((left, top, right - left, bottom - top), place.undo(face.landmarks), vector)


def _candidates(evidence: Evidence | None, roster: Roster, top: int) -> list[dict[str, Any]]:
    return [
        {"person": person.name, "score": round(match.score, 4)}
        for match in (evidence.ranked[:top] if evidence else ())
        if (person := roster.by_id(match.person_id))
    ]


def _first_of(skipped: Skipped) -> str:
    return "".join(f" Passed over {path.name!r}: {why}." for path, why in skipped[:1])


def _none_enrolled(name: str, files: Iterable[Path], why: str) -> Enrolment:
    return Enrolment(name, None, tuple(Outcome(str(file), "refused", why) for file in files))
