"""A folder of people as face-space vectors, cached between runs."""

import hashlib
import logging
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from edgeface.arrays import Floats
from edgeface.errors import EdgefaceError
from edgeface.training.conditions import CONDITIONS
from edgeface.vision.align import tight_face
from edgeface.vision.finder import find_faces, open_detector
from edgeface.vision.images import ImageError, find_people, read_image
from edgeface.vision.networks import Networks
from edgeface.vision.options import VisionOptions
from edgeface.vision.spaces import open_face_space
from edgeface.vision.weights import cache_folder, weights_for

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class FaceSet:
    vectors: Floats  # N x D
    quality: Floats  # N
    people: Floats  # N indexes into `names`
    names: list[str]
    files: list[Path]
    missed: list[tuple[Path, str]] = field(default_factory=list)
    copies: dict[str, "FaceSet"] = field(default_factory=dict)  # the same rows, by condition

    def subset(self, which: Any) -> "FaceSet":
        """The rows that a mask or indexes pick. `names` stays whole, for `people` to index."""
        rows = np.arange(len(self.files))[which]
        return replace(
            self,
            vectors=self.vectors[rows],
            quality=self.quality[rows],
            people=self.people[rows],
            files=[self.files[row] for row in rows],
            copies={name: copy.subset(rows) for name, copy in self.copies.items()},
        )


def read_faces(
    folder: Path,
    face_space: str,
    detector: str,
    aligned: bool,
    options: VisionOptions,
    copies: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> FaceSet:
    """The most prominent face of each photo. `progress` hears the count done and the total."""
    people = find_people(folder)
    photos = [(person, file) for person, files in enumerate(people.values()) for file in files]
    networks = Networks(options)
    networks.prepare(weights_for(face_space, None if aligned else detector))
    space = open_face_space(face_space, networks)
    finder = None if aligned else open_detector(detector, networks)
    conditions = CONDITIONS if copies else {}
    cache = _VectorCache(options, f"{folder.resolve()} {space.key} {aligned or detector}")

    def vectors_of(file: Path) -> Floats | str:
        """Conditions x D, or why there are none."""
        known = cache.get(file)
        if known is not None and len(known) > len(conditions):
            return known[: len(conditions) + 1]
        try:
            image = read_image(file)
        except ImageError as error:
            return str(error)
        faces = find_faces(finder, image) if finder else [tight_face(image)]
        if not faces:
            return "no face found"
        face = space.align(image, faces[0])
        versions = [face, *(degrade(face) for degrade in conditions.values())]
        return cache.put(file, np.stack([space.embed(each) for each in versions]))

    # Threads are enough, as the networks release the interpreter lock.
    results = Parallel(-1, prefer="threads", return_as="generator")(
        delayed(vectors_of)(file) for _, file in photos
    )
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
    owners, files, rows = zip(*found, strict=True)
    plain, *degraded = (
        FaceSet(v, space.quality(v), np.array(owners), [*people], [*files])
        for v in np.stack(rows, axis=1)
    )
    return replace(plain, missed=missed, copies=dict(zip(conditions, degraded, strict=True)))


class _VectorCache:
    """One owner-only file per folder and face space. Rows are keyed by path, size and time."""

    def __init__(self, options: VisionOptions, name: str) -> None:
        self._path = cache_folder(options) / "features" / f"{_digest(name)}.npz"
        self._used: dict[str, Floats] = {}
        self._changed = False
        try:
            with np.load(self._path) as saved:
                rows = np.split(saved["vectors"], saved["ends"][:-1])
                self._known = dict(zip(saved["keys"].tolist(), rows, strict=True))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            self._known = {}

    def get(self, file: Path) -> Floats | None:
        try:
            key = self._key(file)
            return self._used.setdefault(key, self._known[key])
        except (KeyError, OSError):
            return None

    def put(self, file: Path, vectors: Floats) -> Floats:
        self._used[self._key(file)], self._changed = vectors, True
        return vectors

    def save(self) -> None:
        if not self._changed:
            return
        rows = list(self._used.values())
        ends = np.cumsum([len(row) for row in rows])
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with NamedTemporaryFile(dir=self._path.parent, delete=False) as file:
                np.savez(file, keys=list(self._used), ends=ends, vectors=np.concatenate(rows))
            Path(file.name).replace(self._path)
        except OSError as error:
            log.warning("Features are not cached: %s", error)

    @staticmethod
    def _key(file: Path) -> str:
        status = file.stat()
        return _digest(f"{file.resolve()} {status.st_size} {status.st_mtime_ns}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:24]
