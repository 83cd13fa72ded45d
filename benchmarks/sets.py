"""The public face sets, as good and as poor cameras would have seen them."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from joblib import Memory

from benchmarks.stock import Stock
from edgeface.arrays import Floats
from edgeface.model.file import Model
from edgeface.recognizer.batches import in_parallel
from edgeface.recognizer.extractor import FeatureExtractor
from edgeface.settings import load_settings
from edgeface.training.conditions import dark, grey
from edgeface.training.shipped import lfw_part
from edgeface.vision.align import tight_face
from edgeface.vision.face import Image
from edgeface.vision.images import find_people, read_image
from edgeface.vision.networks import REVISION, Networks
from edgeface.vision.weights import cache_folder

DATA = Path(os.environ.get("EDGEFACE_DATA_DIR", "data"))
FACE_WIDTH_PX = {"lfw": 93, "gatech": 120, "orl": 73, "yale-b": 84}  # the medians
LOW_RESOLUTION_PX = 46


def _low_resolution(image: Image, face_px: int) -> Image:
    factor = LOW_RESOLUTION_PX / face_px
    small = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    packed = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))


# On the whole photo, so that finding the face suffers too.
CONDITIONS: dict[str, Callable[[Image, int], Image]] = {
    "plain": lambda image, _: image,
    "grey": lambda image, _: grey(image),
    "dark": lambda image, _: dark(image),
    "blurred": lambda image, face_px: cv2.GaussianBlur(image, (0, 0), face_px / 50),
    "low-res": _low_resolution,
}


@dataclass(frozen=True, eq=False)
class Photos:
    names: Any  # N, each photo's person
    files: Any  # N
    vectors: Floats  # N x 128
    usable: Any  # N; False where no face was found, or it was refused as poor

    def __getitem__(self, rows: Any) -> "Photos":
        return Photos(self.names[rows], self.files[rows], self.vectors[rows], self.usable[rows])


def photos_of(name: str, condition: str = "plain", pipeline: str = "int8") -> Photos:
    """`pipeline` is a precision or `stock`. `lfw` is its test people, and `lfw-rest` the others."""
    memory = Memory(cache_folder(load_settings()) / "benchmarks", verbose=0)
    if name == "yale-b frontal":
        photos = photos_of("yale-b", condition, pipeline)
        return photos[np.array([_light_angle(file) <= 25.01 for file in photos.files])]
    return memory.cache(_read)(
        DATA, name, condition, pipeline, 0 if pipeline == "stock" else REVISION
    )


def doubtful_pairs() -> list[list[str]]:
    """Names that may be one person. They count as neither the same nor different."""
    path = DATA / "lfw-doubtful-pairs.txt"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def _read(data: Path, name: str, condition: str, pipeline: str, revision: int) -> Photos:
    folder = name.removesuffix("-rest")
    parts = {"lfw": {"test"}, "lfw-rest": {"train", "calibrate"}}.get(name)
    people = find_people(data / folder)
    listed = [
        (person, file)
        for person, files in people.items()
        for file in files
        if parts is None or lfw_part(person) in parts
    ]
    describe = _stock(folder) if pipeline == "stock" else _edgeface(folder, pipeline)

    def vector_of(entry: tuple[str, Path]) -> Floats | None:
        return describe(CONDITIONS[condition](read_image(entry[1]), FACE_WIDTH_PX[folder]))

    found = list((map if pipeline == "stock" else in_parallel)(vector_of, listed))
    names, files = (np.array(column) for column in zip(*listed, strict=True))
    vectors = np.array([np.ones(128) if each is None else each for each in found], np.float32)
    return Photos(names, files, vectors, np.array([each is not None for each in found]))


def _edgeface(folder: str, precision: str) -> Callable[[Image], Floats | None]:
    reader = FeatureExtractor(Model(), Networks(load_settings(precision=precision)))

    def describe(image: Image) -> Floats | None:
        sighting = reader.sight(image, aligned=folder == "yale-b")
        return reader.vector(image, sighting.face) if sighting and not sighting.flaw else None

    return describe


def _stock(folder: str) -> Callable[[Image], Floats | None]:
    stock = Stock(*Stock.files(load_settings()))

    def tight(image: Image) -> Floats:
        face = tight_face(image)
        return stock.describe(image, np.array([*face.box, *face.landmarks.ravel(), 1], np.float32))

    return tight if folder == "yale-b" else stock.vector


def _light_angle(file: Path) -> float:
    angles = np.radians([int(each) for each in re.findall(r"[AE]([-+]\d+)", file.name)])
    return float(np.degrees(np.arccos(np.cos(angles).prod())))
