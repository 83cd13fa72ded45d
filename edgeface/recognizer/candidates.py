"""Faces that are offered for enrolment, from photos, videos or a camera."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np

from edgeface.arrays import Floats
from edgeface.errors import EdgefaceError
from edgeface.gallery.store import StoredFace
from edgeface.model.scoring import unit
from edgeface.recognizer import crops
from edgeface.recognizer.extractor import FeatureExtractor, Photo, name_of, open_photo
from edgeface.vision.face import Image
from edgeface.vision.quality import Flaw
from edgeface.vision.video import is_video, video_frames

KEPT_FRAMES = 5
ENOUGH_FRAMES = 24
FRAME_SPACING_S = 0.25
LONGEST_VIDEO_S = 120


@dataclass(frozen=True, eq=False)
class Candidate:
    source: str
    face: StoredFace
    vector: Floats
    contested: bool
    flaw: Flaw | None

    @property
    def advice(self) -> str | None:
        """What stands in the way of enrolling it, if anything."""
        if self.contested:
            return "two faces are about equally prominent: show only this person"
        return self.flaw.detail if self.flaw else None


@dataclass(frozen=True)
class Unusable:
    source: str
    advice: str


Offer = Candidate | Unusable


def offers_from(extractor: FeatureExtractor, photo: Photo, aligned: bool) -> list[Offer]:
    """One for a photo, a few for a video."""
    source = name_of(photo)
    try:
        if isinstance(photo, str | Path) and is_video(Path(photo)):
            frames = takewhile(lambda frame: frame[0] < LONGEST_VIDEO_S, video_frames(Path(photo)))
            return offers_from_frames(extractor, source, frames, aligned)
        return [offer(extractor, source, open_photo(photo), aligned)]
    except EdgefaceError as error:
        return [Unusable(source, str(error).removeprefix(source).strip())]


def offer(extractor: FeatureExtractor, source: str, image: Image, aligned: bool) -> Offer:
    sighting = extractor.sight(image, aligned)
    if sighting is None:
        return Unusable(source, "no face found: show the whole face, upright and lit")
    crop, face = crops.cut_out(sighting)
    stored = crops.stored_face(crop, face, sighting.detector, crops.digest(image))
    return Candidate(
        source, stored, extractor.vector(crop, face), sighting.contested, sighting.flaw
    )


def offers_from_frames(
    extractor: FeatureExtractor,
    source: str,
    frames: Iterable[tuple[float, Image]],
    aligned: bool = False,
    guide: Callable[[float, str | None], None] = lambda done, advice: None,
) -> list[Offer]:
    """A few good and varied frames. `guide` hears the share done and what to change."""
    good: list[Candidate] = []
    best_bad: Offer = Unusable(source, "no pictures came")
    for seconds, image in _spaced(frames):
        seen = offer(extractor, f"{source} at {seconds:.1f} s", image, aligned)
        if isinstance(seen, Candidate) and not seen.advice:
            good.append(seen)
        elif not isinstance(best_bad, Candidate):
            best_bad = seen
        guide(len(good) / ENOUGH_FRAMES, seen.advice)
        if len(good) == ENOUGH_FRAMES:
            break
    return [*_varied(extractor, good)] or [best_bad]


def _spaced(frames: Iterable[tuple[float, Image]]) -> Iterator[tuple[float, Image]]:
    due = 0.0
    for seconds, image in frames:
        if seconds >= due:
            due = seconds + FRAME_SPACING_S
            yield seconds, image


def _varied(extractor: FeatureExtractor, good: list[Candidate]) -> list[Candidate]:
    """The best, then again and again the least like those kept, from the better two thirds."""
    good = list({each.face.digest: each for each in good}.values())
    good.sort(key=lambda each: -float(extractor.space.quality(each.vector)))
    good = good[: max(2 * len(good) // 3, KEPT_FRAMES)]
    if len(good) <= KEPT_FRAMES:
        return good
    directions = unit(np.array([each.vector for each in good]))
    alike, kept = directions @ directions.T, [0]
    np.fill_diagonal(alike, np.inf)
    while len(kept) < KEPT_FRAMES:
        kept.append(int(alike[:, kept].max(axis=1).argmin()))
    return [good[index] for index in kept]
