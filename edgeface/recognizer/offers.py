"""The first step of an enrolment: faces from photos, videos or a camera. Nothing is stored."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np

from edgeface.arrays import Floats
from edgeface.errors import EdgefaceError
from edgeface.gallery.faces import StoredFace
from edgeface.model.scoring import unit
from edgeface.recognizer import crops
from edgeface.recognizer.batches import in_parallel
from edgeface.recognizer.extractor import FeatureExtractor, Photo, Sighting, name_of, open_photo
from edgeface.recognizer.matcher import same_face, same_person
from edgeface.vision.face import Image
from edgeface.vision.quality import Flaw
from edgeface.vision.video import is_video, video_frames

KEPT_FRAMES = 5
ENOUGH_FRAMES = 24
FEWEST_CAMERA_FRAMES = 3  # a passer-by gives fewer
FRAME_SPACING_S = 0.25
LONGEST_VIDEO_S = 120
GONE_AFTER_S = 5
CONTESTED = "two faces are about equally prominent: show only this person"

Frames = Iterable[tuple[float, Image]]  # each with its time in seconds
Guide = Callable[[float, str | None], None]  # hears the share done, and what to change


@dataclass(frozen=True, eq=False)
class Candidate:
    source: str
    face: StoredFace
    vector: Floats
    contested: bool = False
    flaw: Flaw | None = None
    note: str | None = None  # what was done to the photo, or what makes it a weak one

    @property
    def advice(self) -> str | None:
        """What stands in the way of enrolling it, if anything."""
        if self.contested:
            return CONTESTED
        return self.flaw.detail if self.flaw else None


@dataclass(frozen=True)
class Unusable:
    source: str
    advice: str


Offer = Candidate | Unusable


def offers_from_photos(
    extractor: FeatureExtractor,
    photos: Iterable[Photo],
    aligned: bool = False,
    workers: int | None = None,
) -> list[Offer]:
    """`workers` photos are read at a time: by default, one for each core."""
    read = in_parallel(lambda photo: offers_from(extractor, photo, aligned), photos, workers)
    return [offer for offers in read for offer in offers]


def offers_from(extractor: FeatureExtractor, photo: Photo, aligned: bool) -> list[Offer]:
    """One for a photo, a few for a video."""
    source = name_of(photo)
    try:
        if isinstance(photo, str | Path) and is_video(Path(photo)):
            return _from_video(extractor, Path(photo), aligned)
        return [_offer(extractor, source, open_photo(photo)[0], aligned)]
    except EdgefaceError as error:
        return [Unusable(source, str(error).removeprefix(source).strip())]


def offers_from_camera(
    extractor: FeatureExtractor, frames: Frames, guide: Guide = lambda done, advice: None
) -> list[Offer]:
    """Follows the first clear face, until it has enough frames of it or that face has gone."""
    seen: list[Offer] = []
    good: list[Candidate] = []
    last_seen = 0.0
    for seconds, offer in _spaced(extractor, "camera", frames):
        if good and isinstance(offer, Candidate):
            followed = np.array([each.vector for each in (good[0], *good[1:][-2:])])
            if not same_face(extractor.model, followed, offer.vector):
                offer = Unusable(offer.source, offer.advice or "this is not the face that began")
        if isinstance(offer, Candidate):
            last_seen = seconds
            good += [] if offer.advice else [offer]
        seen.append(offer)
        guide(len(good) / ENOUGH_FRAMES, offer.advice)
        if len(good) == ENOUGH_FRAMES or (good and seconds - last_seen > GONE_AFTER_S):
            break
    if 0 < len(good) < FEWEST_CAMERA_FRAMES:
        return [Unusable("camera", "the face left too soon: stay in view for a few seconds")]
    return _chosen(extractor, "camera", good) if good else [_least_bad(extractor, "camera", seen)]


def candidate(
    extractor: FeatureExtractor, source: str, sighting: Sighting, face: StoredFace
) -> Candidate:
    """A sighting under enrolment's stricter measure of quality."""
    flaw, handicap = sighting.quality.enrolment_flaw(sighting.min_px), sighting.quality.handicap
    notes = ["turned upright"] if sighting.quarters else []
    notes += [f"a weak photo, as {handicap.detail}"] if handicap and not flaw else []
    vector = extractor.vector(sighting.image, sighting.face)
    return Candidate(source, face, vector, sighting.contested, flaw, "; ".join(notes) or None)


def _offer(extractor: FeatureExtractor, source: str, image: Image, aligned: bool) -> Offer:
    sighting = extractor.sight(image, aligned)
    if sighting is None:
        return Unusable(source, "no face found: show the whole face, well lit")
    face = crops.cut_out(sighting.image, sighting.face, sighting.detector, crops.digest(image))
    return candidate(extractor, source, sighting, face)


def _from_video(extractor: FeatureExtractor, video: Path, aligned: bool) -> list[Offer]:
    frames = takewhile(lambda frame: frame[0] < LONGEST_VIDEO_S, video_frames(video))
    seen: list[Offer] = []
    good: list[Candidate] = []
    for _, offer in _spaced(extractor, str(video), frames, aligned):
        if isinstance(offer, Candidate) and not offer.advice:
            good.append(offer)
        else:
            seen = [_least_bad(extractor, str(video), [*seen, offer])]
        if len(good) == ENOUGH_FRAMES:
            break
    if not good:
        return [_least_bad(extractor, str(video), seen)]
    return _chosen(extractor, str(video), good)


def _spaced(
    extractor: FeatureExtractor, source: str, frames: Frames, aligned: bool = False
) -> Iterator[tuple[float, Offer]]:
    due = 0.0
    for seconds, image in frames:
        if seconds >= due:
            due = seconds + FRAME_SPACING_S
            yield seconds, _offer(extractor, f"{source} at {seconds:.1f} s", image, aligned)


def _least_bad(extractor: FeatureExtractor, source: str, seen: Sequence[Offer]) -> Offer:
    if faces := [offer for offer in seen if isinstance(offer, Candidate)]:
        return max(faces, key=lambda each: float(extractor.space.quality(each.vector)))
    return Unusable(source, seen[-1].advice or "" if seen else "no pictures came")


def _chosen(extractor: FeatureExtractor, source: str, good: list[Candidate]) -> list[Offer]:
    """Varied frames of the one person whom most frames show."""
    left_out: list[Offer] = []
    if extractor.model.judge.general:
        linked = same_person(extractor.model, np.array([each.vector for each in good]))
        usual = linked.mean(axis=1) > 0.5
        if not usual.any():
            return [Unusable(source, "it shows several people: show only this person")]
        others = [good[index] for index in np.flatnonzero(~linked[usual].any(axis=0))]
        left_out += [Unusable(each.source, "it shows someone else") for each in others[:1]]
        good = [good[index] for index in np.flatnonzero(usual)]
    return [*sorted(_varied(extractor, good), key=good.index), *left_out]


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
