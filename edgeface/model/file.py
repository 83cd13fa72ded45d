"""A model file: its graph, and the metadata that says how to use it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, cast

import numpy as np

from edgeface.arrays import Floats, Indices
from edgeface.errors import EdgefaceError
from edgeface.model.calibration import Calibration
from edgeface.model.graph import Graph
from edgeface.model.templates import Templates

FORMAT_VERSION = 1
DEFAULT_PATH = Path(__file__).with_name("default.onnx")
BLANK_CHECKSUM = "0" * 64
MAX_BYTES = 256 * 2**20
REMEDY = "Copy it again, or make a new one with `edgeface export`."


class Model(Graph):
    """Opens `path`, or the model that ships with edgeface."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = Path(path or DEFAULT_PATH)
        content = _read(self.path)
        try:
            super().__init__(content)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise EdgefaceError(f"{self.path} is damaged or not an ONNX model. {REMEDY}") from error
        self._check(content)
        try:
            self.id = self.metadata["checksum"][:12]
            self.face_space = cast(Literal["sface", "pixels"], self.metadata["face_space"])
            self.detector = cast(Literal["yunet", "cascade"], self.metadata["detector"])
            self.weights: dict[str, str] = json.loads(self.metadata["weights"])
            self.calibration = Calibration.from_json(self.metadata["calibration"])
        except (KeyError, TypeError, ValueError) as error:
            raise EdgefaceError(
                f"{self.path} has metadata that cannot be read. {REMEDY}"
            ) from error

    @cached_property
    def guard(self) -> "Model | None":
        """The shipped model, where this one knows too few people to keep a rate by itself."""
        shipped = shipped_model()
        return shipped if shipped.face_space == self.face_space and shipped.id != self.id else None

    @property
    def judge(self) -> "Model":
        """The model to ask whether two faces are one person."""
        return self.guard or self

    @property
    def general(self) -> bool:
        """Whether its thresholds hold for people in general, not only for those of one site."""
        return self.face_space == shipped_model().face_space

    def require_weights(self, published: Mapping[str, Sequence[str]]) -> None:
        """`published` has the digests of each network that will make this model's vectors."""
        for file in sorted({*published, *self.weights}):
            if self.weights.get(file) not in published.get(file, ()):
                raise EdgefaceError(
                    f"{self.path} was made with other weights than this edgeface uses ({file}), "
                    "so its thresholds would not hold. Make a new one with `edgeface export`."
                )

    def templates(self, vectors: Floats, owners: Indices | None = None) -> Templates:
        """Vectors [N,D] to a row for each of the owners 0, 1, ..., or else for each vector."""
        features, quality = self.project(vectors), np.linalg.norm(vectors, axis=1)
        photos = np.ones(len(vectors))
        if owners is not None:
            features, photos = self.fuse(features, owners), np.bincount(owners)
            quality = np.bincount(owners, quality) / photos
        guarded = self.guard and self.guard.templates(vectors, owners)
        return Templates(features, photos, quality, np.zeros(len(photos)), guarded)

    def thresholds(
        self, rate: float, probes: Templates, templates: Templates, scores: Floats
    ) -> Floats:
        """[M,P]: what each of these scores must reach, for `rate` in each comparison."""
        about = templates.photos, probes.quality[:, None], templates.quality
        if not (self.guard and probes.guarded and templates.guarded):
            return self.calibration.threshold(rate, *about)
        theirs = self.guard.scorer(templates.guarded.features)(probes.guarded.features)
        margins = theirs - self.guard.thresholds(rate, probes.guarded, templates.guarded, theirs)
        own = self.calibration.threshold(max(rate, self.calibration.strictest_rate), *about)
        # Whichever model is nearer to refusing sets the margin.
        return np.maximum(own, scores - margins)

    def _check(self, content: bytes) -> None:
        try:
            version = int(self.metadata["format_version"])
        except (KeyError, ValueError):
            raise EdgefaceError(f"{self.path} is not an edgeface model. {REMEDY}") from None
        if version > FORMAT_VERSION:
            raise EdgefaceError(
                f"{self.path} has model format {version}, which is newer than this edgeface "
                f"reads ({FORMAT_VERSION}). Upgrade edgeface, or export the model again."
            )
        stated = self.metadata.get("checksum", BLANK_CHECKSUM)
        if checksum(content.replace(stated.encode(), BLANK_CHECKSUM.encode(), 1)) != stated:
            raise EdgefaceError(f"{self.path} is damaged: its checksum is wrong. {REMEDY}")


@cache
def shipped_model() -> Model:
    return Model()


def checksum(blank_content: bytes) -> str:
    """The digest of a model file whose own checksum is still `BLANK_CHECKSUM`."""
    return hashlib.sha256(blank_content).hexdigest()


def _read(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise EdgefaceError(f"There is no model file at {path}. Check --model.")
        if path.stat().st_size > MAX_BYTES:
            raise EdgefaceError(f"{path} is over {MAX_BYTES >> 20} MB, too large for a model.")
        return path.read_bytes()
    except OSError as error:
        raise EdgefaceError(f"Cannot read the model {path}: {error.strerror}.") from error
