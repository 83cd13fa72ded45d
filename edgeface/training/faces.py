"""People's photos as face-space vectors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from edgeface.arrays import Floats, Indices
from edgeface.errors import EdgefaceError
from edgeface.recognizer.batches import in_parallel
from edgeface.training.cache import SealedCache
from edgeface.training.conditions import CONDITIONS
from edgeface.training.options import Say, TrainingOptions
from edgeface.vision import spaces
from edgeface.vision.align import tight_face
from edgeface.vision.finder import find_upright, open_detector
from edgeface.vision.images import ImageError, find_people, read_image
from edgeface.vision.networks import Networks
from edgeface.vision.options import VisionOptions
from edgeface.vision.quality import measure
from edgeface.vision.weights import cache_folder

MISSES_NAMED = 10


@dataclass(frozen=True, eq=False)
class FaceSet:
    vectors: Floats  # [N,D]
    usable: Floats  # [N] False where the door would refuse the face as too poor to judge
    people: Indices  # [N] into `names`
    names: list[str]
    files: list[Path]  # [N], or none for a gallery's faces
    missed: list[tuple[Path, str]] = field(default_factory=list)
    copies: dict[str, Floats] = field(default_factory=dict)  # `vectors` in each poor condition

    def subset(self, which: Any) -> "FaceSet":
        """The rows that a mask or indexes pick. `names` stays whole, for `people` to index."""
        rows = np.arange(len(self.vectors))[which]
        return replace(
            self,
            vectors=self.vectors[rows],
            usable=self.usable[rows],
            people=self.people[rows],
            files=self.files and [self.files[row] for row in rows],
            copies={name: copy[rows] for name, copy in self.copies.items()},
        )


def read_faces(
    folder: Path,
    face_space: str,
    detector: str,
    aligned: bool,
    options: VisionOptions,
    copies: bool = False,
    progress: Callable[[int, int], None] | None = None,
    people: Mapping[str, Sequence[Path]] | None = None,
    part: str = "",
) -> FaceSet:
    """The most prominent face of each photo. `progress` hears the count done and the total.

    `people` are read in place of the folder's subfolders, and cached under the name `part`.
    """
    people = find_people(folder) if people is None else people
    photos = [(person, file) for person, files in enumerate(people.values()) for file in files]
    space, networks = spaces.face_space(face_space), Networks(options)
    networks.prepare(space.needs(None if aligned else detector))
    embedder = space.open(networks)
    finder = None if aligned else open_detector(detector, networks)
    conditions = CONDITIONS if copies else {}
    record = np.dtype([("vectors", "<f4", (1 + len(conditions), space.width)), ("usable", "?")])
    purpose = folder.resolve(), part, embedder.key, aligned or detector, options.min_face_px, record
    cache = SealedCache(cache_folder(options), repr(purpose), record.itemsize)

    def derive(file: Path) -> bytes:
        image = read_image(file)
        if finder:
            upright = find_upright(finder, image)
            image, faces = upright.image, upright.faces
        else:
            faces = [tight_face(image)]
        if not faces:
            raise ImageError("no face found")
        face = space.align(image, faces[0])
        versions = [face, *(degrade(face) for degrade in conditions.values())]
        usable = measure(image, faces[0]).flaw(options.min_face_px) is None
        return np.array(([embedder.embed(each) for each in versions], usable), record).tobytes()

    def read(file: Path) -> bytes | str:
        try:
            return cache.get(file, derive)
        except ImageError as error:
            return str(error)
        except OSError as error:
            return f"Cannot read {file}: {error.strerror}."

    results = in_parallel(read, (file for _, file in photos))
    found, missed = [], []
    for done, ((person, file), result) in enumerate(zip(photos, results, strict=True), 1):
        if isinstance(result, str):
            missed.append((file, result))
        else:
            found.append((person, file, result))
        if progress:
            progress(done, len(photos))
    cache.save()
    if not found:
        raise EdgefaceError(
            f"No face was found in {folder}. It needs one subfolder of photos per person. "
            "For tight crops, add --aligned."
        )
    owners, files, contents = zip(*found, strict=True)
    records = np.frombuffer(b"".join(contents), record)
    plain, *degraded = records["vectors"].swapaxes(0, 1).copy()
    by_condition = dict(zip(conditions, degraded, strict=True))
    usable = records["usable"].copy()
    return FaceSet(plain, usable, np.array(owners), [*people], [*files], missed, by_condition)


def read_with_progress(
    folder: Path, options: TrainingOptions, aligned: bool, vision: VisionOptions, say: Say
) -> FaceSet:
    def progress(done: int, total: int) -> None:
        if done == total or done % max(100, total // 1000 * 100) == 0:
            say(f"Read {done:,} of {total:,} photos.")

    say(f"Reading the photos in {folder}.")
    space, detector = options.face_space, options.detector
    faces = read_faces(folder, space, detector, aligned, vision, progress=progress)
    for file, why in faces.missed[:MISSES_NAMED]:
        say(f"Skipped: {why}" if str(file) in why else f"Skipped {file}: {why}.")
    if len(faces.missed) > MISSES_NAMED:
        say(f"Skipped {len(faces.missed) - MISSES_NAMED:,} more photos.")
    return faces
