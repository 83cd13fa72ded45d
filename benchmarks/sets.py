"""The public face sets, as good and as poor cameras would have seen them.

Every set is split by a hash of the name. Constants are chosen on one part, and the docs report the
other. BENCHMARK_PART=choose measures the first, for whoever works on the model.
"""

import csv
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from joblib import Memory

from benchmarks.conditions import SCENES
from benchmarks.stock import Stock
from edgeface.arrays import Floats
from edgeface.model.file import shipped_model
from edgeface.recognizer.batches import in_parallel
from edgeface.recognizer.extractor import FeatureExtractor
from edgeface.settings import load_settings
from edgeface.training.conditions import dark, grey
from edgeface.training.shipped import part_of, people_of
from edgeface.vision.align import tight_face
from edgeface.vision.face import Image
from edgeface.vision.images import find_people, read_image
from edgeface.vision.networks import REVISION, Networks
from edgeface.vision.weights import cache_folder

DATA = Path(os.environ.get("EDGEFACE_DATA_DIR", "data"))
CHOOSING = os.environ.get("BENCHMARK_PART") == "choose"
TITLES = {
    "lfw": "LFW",
    "gatech": "Georgia Tech",
    "orl": "ORL",
    "yale-b": "Yale B",
    "yale-b frontal": "Yale B, frontal light",
}
FACE_WIDTH_PX = {"lfw": 93, "gatech": 120, "orl": 73, "yale-b": 84}  # the medians
LOW_RESOLUTION_PX = 46


def _low_resolution(image: Image, face_px: int) -> Image:
    factor = LOW_RESOLUTION_PX / face_px
    small = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    packed = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))


# On the whole photo, so that finding the face suffers too.
CAMERAS: dict[str, Callable[[Image, int], Image]] = {
    "grey": lambda image, _: grey(image),
    "dark": lambda image, _: dark(image),
    "blurred": lambda image, face_px: cv2.GaussianBlur(image, (0, 0), face_px / 50),
    "low-res": _low_resolution,
}


def conditions_of(name: str) -> list[str]:
    """A scene needs the room around a face, which tight crops lack."""
    return ["plain", *CAMERAS, *(SCENES if name in ("lfw", "gatech") else ())]


@dataclass(frozen=True, eq=False)
class Photos:
    names: Any  # N, each photo's person
    files: Any  # N
    vectors: Floats  # N x 128
    usable: Any  # N; False where no face was found, or it was refused as poor

    def __getitem__(self, rows: Any) -> "Photos":
        return Photos(self.names[rows], self.files[rows], self.vectors[rows], self.usable[rows])


@cache
def photos_of(name: str, condition: str = "plain", pipeline: str = "int8") -> Photos:
    """`pipeline` is a precision or `stock`."""
    if name == "yale-b frontal":
        photos = photos_of("yale-b", condition, pipeline)
        return photos[np.array([_light_angle(file) <= 25.01 for file in photos.files])]
    memory = Memory(cache_folder(load_settings()) / "benchmarks", verbose=0)
    revision = 0 if pipeline == "stock" else REVISION
    return memory.cache(_read)(DATA / name, CHOOSING, condition, pipeline, revision)


def groups_of(pipeline: str) -> dict[str, Photos]:
    """FairFace by its annotators' labels: each age, and each gender with each race."""
    with (DATA / "fairface" / "labels.csv").open() as file:
        rows = {row["file"]: row for row in csv.DictReader(file)}
    photos, groups = photos_of("fairface", "plain", pipeline), {}
    ages = [rows[name]["age"] for name in photos.names]
    kinds = [
        f"{rows[n]['race'].replace('_', '/')}, {rows[n]['gender'].lower()}" for n in photos.names
    ]
    for age in sorted(set(ages), key=lambda age: int(re.split("[-+]", age)[0])):
        groups[f"Age {age}"] = photos[np.array(ages) == age]
    return groups | {kind: photos[np.array(kinds) == kind] for kind in sorted(set(kinds))}


@cache
def doubtful_pairs() -> list[list[str]]:
    """Names that may be one person. They count as neither the same nor different."""
    path = DATA / "lfw-doubtful-pairs.txt"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def _read(folder: Path, choosing: bool, condition: str, pipeline: str, revision: int) -> Photos:
    if folder.name in ("lfw", "fairface"):
        people = people_of(folder, "calibrate" if choosing else "test")
    else:  # these train nothing, so each side has half
        everyone = find_people(folder).items()
        people = {name: each for name, each in everyone if (part_of(name) == "train") == choosing}
    listed = [(person, file) for person, files in people.items() for file in files]
    if pipeline == "stock":
        found = list(map(_stock(folder.name), (file for _, file in listed)))
    else:
        describe = _edgeface(folder.name, condition, pipeline)
        found = list(in_parallel(describe, (file for _, file in listed)))
    names, files = (np.array(column) for column in zip(*listed, strict=True))
    vectors = np.array([np.ones(128) if each is None else each for each in found], np.float32)
    return Photos(names, files, vectors, np.array([each is not None for each in found]))


def _edgeface(name: str, condition: str, precision: str) -> Callable[[Path], Floats | None]:
    extractor = FeatureExtractor(shipped_model(), Networks(load_settings(precision=precision)))

    def describe(file: Path) -> Floats | None:
        image = read_image(file)
        if condition in CAMERAS:
            image = CAMERAS[condition](image, FACE_WIDTH_PX[name])
        elif condition in SCENES and (plain := extractor.sight(image)):
            image = SCENES[condition](plain.image, plain.face)
        seen = extractor.sight(image, aligned=name == "yale-b")
        return extractor.vector(seen.image, seen.face) if seen and not seen.flaw else None

    return describe


def _stock(name: str) -> Callable[[Path], Floats | None]:
    stock = Stock(*Stock.files(load_settings()))

    def describe(file: Path) -> Floats | None:
        image = read_image(file)
        if name == "yale-b":
            face = tight_face(image)
            return stock.describe(image, np.float32([*face.box, *face.landmarks.ravel(), 1]))
        if name == "fairface":  # its detector misses many a face that fills the photo
            image = cv2.copyMakeBorder(image, *[len(image) // 4] * 4, cv2.BORDER_CONSTANT)
        return stock.vector(image)

    return describe


def _light_angle(file: Path) -> float:
    angles = np.radians([int(each) for each in re.findall(r"[AE]([-+]\d+)", file.name)])
    return float(np.degrees(np.arccos(np.cos(angles).prod())))
