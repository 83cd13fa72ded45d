"""`python -m benchmarks.liveness`: the tables of docs/scenes.md, from single looks.

The constants of edgeface/vision were chosen on LFW, FairFace, ORL, Georgia Tech's first ten people
and the three pictures in `liveness/` that are not close-ups. Only those three appear here.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.conditions import COLD, GREEN, SCENES, night, smeared, tinted
from benchmarks.sets import DATA
from benchmarks.tables import print_markdown
from edgeface.decision.verdict import LIVE_FROM
from edgeface.recognizer.api import Recognizer
from edgeface.recognizer.engine import Engine, open_engine
from edgeface.settings import load_settings
from edgeface.vision.face import Face, Image
from edgeface.vision.finder import find_faces, find_upright
from edgeface.vision.images import read_image
from edgeface.vision.liveness import LivenessCheck
from edgeface.vision.quality import measure
from edgeface.vision.tracking import Still, Tracker
from edgeface.vision.video import video_frames

Shown = tuple[Image, Face]
Rows = Iterator[Sequence[str]]
PEOPLE = sorted(DATA.glob("gatech/*"))[10:]
PLAIN: dict[str, Callable[[Image, Face], Image]] = {"plain": lambda image, _: image}
LIGHTS = PLAIN | {
    "warm light": SCENES["warm light"],
    "cold light": lambda image, _: tinted(image, COLD),
    "night": SCENES["night"],
    "purple night": SCENES["purple night"],
    "green night": lambda image, _: tinted(night(image), GREEN),
    "tilted 45°": SCENES["tilted 45°"],
}


def with_faces(engine: Engine, images: Iterable[Image]) -> list[Shown]:
    detector = engine.extractor.detector
    return [(image, face) for image in images for face in find_faces(detector, image)[:1]]


def frames(pattern: str, every: int) -> Iterator[Image]:
    for clip in sorted(DATA.glob(pattern)):
        yield from (image for _, image in islice(video_frames(clip), 0, None, every))


def tracked(engine: Engine, image: Image) -> Face | None:
    """As the door finds it in a first frame."""
    tracker = Tracker(engine.extractor.detector, engine.networks.options.min_face_px)
    return next((track.face for track in tracker.follow(Still(image), 0)[0]), None)


def liveness(engine: Engine, photos: list[Shown]) -> Rows:
    check = LivenessCheck(engine.networks)
    sources = {
        "Georgia Tech, 10 people": photos,
        "GRID, 10 people": with_faces(engine, frames("grid/*/*", 10)),
        "Signers, 3 people": with_faces(engine, frames("video/signer-*", 8)),
    }
    for file in sorted(DATA.glob("liveness/*"), key=lambda file: ("attack" in file.name, file)):
        sources[f"`{file.name}`"] = with_faces(engine, [read_image(file)])
    for name, shown in sources.items():
        cells = []
        for scene in LIGHTS.values():
            images = (scene(*each) for each in shown)
            scores = [check(i, face) or 0 if (face := tracked(engine, i)) else 0 for i in images]
            live = sum(score >= LIVE_FROM for score in scores)
            single = f"**{scores[0]:.2f}**" if live else f"{scores[0]:.2f}"
            cells.append(f"{live} / {len(scores)}" if len(scores) > 1 else single)
        yield name, *cells


def door(engine: Engine, photos: list[Shown], owners: list[str]) -> Rows:
    check, rates = LivenessCheck(engine.networks), engine.operating_point.per_attempt

    def outcome(image: Image, owner: str) -> str:
        if not (face := tracked(engine, image)):
            return "no_face"
        quality = measure(image, face)
        if flaw := quality.flaw(engine.networks.options.min_face_px):
            return flaw.reason
        if (check(image, face) or 0) < LIVE_FROM:
            return "not_live"
        vector = engine.extractor.vector(image, face)
        match = engine.templates.matcher.evidence(vector, rates, owner).claimed
        if match and match.margin >= 0:
            return "match"
        return quality.handicap.reason if quality.handicap else "no_match"

    for name, scene in (PLAIN | SCENES).items():
        counts = Counter(map(outcome, (scene(*each) for each in photos), owners))
        matched = f"{counts.pop('match', 0)} / {len(photos)}"
        yield name, matched, ", ".join(f"{n} `{reason}`" for reason, n in counts.most_common())


def enrolment(engine: Engine, photos: list[Shown]) -> Rows:
    def outcome(image: Image, quarters: int) -> str:
        found = find_upright(engine.extractor.detector, image)
        if not found.faces or measure(found.image, found.faces[0]).enrolment_flaw(0):
            return "refused"
        return "upright" if found.quarters == quarters else "wrong"

    ways: dict[str, tuple[Callable[[Image], Image], int]] = {"plain": (np.asarray, 0)}
    for quarters, name in enumerate(("on its left", "upside down", "on its right"), 1):
        ways[name] = partial(np.rot90, k=quarters), quarters
    for length, degrees in (19, 0), (19, 45), (19, 90), (31, 20), (61, 70):
        ways[f"shaken by {length} px at {degrees}°"] = (
            partial(smeared, length_px=length, degrees=degrees),
            0,
        )
    for name, (spoil, quarters) in ways.items():
        counts = Counter(outcome(np.ascontiguousarray(spoil(i)), quarters) for i, _ in photos)
        yield name, *(str(counts[each]) for each in ("upright", "wrong", "refused"))


def main(scratch: Path) -> None:
    settings = load_settings(state_dir=scratch)
    recognizer, engine = Recognizer(settings), open_engine(settings)
    photos, owners = [], []
    for person in PEOPLE:
        files = sorted(person.iterdir())
        recognizer.enroll(person.name, files[:3])
        photos += (shown := with_faces(engine, map(read_image, files[3:])))
        owners += [engine.gallery.roster().by_name(person.name).id] * len(shown)
    engine.templates.catch_up()
    print_markdown(
        "At the door", "Scene|Match and pass as live|The others", door(engine, photos, owners)
    )
    print_markdown("Liveness", "|".join(["Pictures", *LIGHTS]), liveness(engine, photos))
    print_markdown(
        "At enrolment",
        "Photo|Taken upright|Taken the wrong way up|Refused",
        enrolment(engine, photos[::2]),
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
