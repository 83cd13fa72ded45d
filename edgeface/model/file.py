"""A model file: its graph, and the metadata that says how to use it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from edgeface.arrays import Floats, Indices
from edgeface.errors import EdgefaceError
from edgeface.model.calibration import Calibration
from edgeface.model.graph import Graph
from edgeface.model.templates import Templates

FORMAT_VERSION = 2
DEFAULT_PATH = Path(__file__).with_name("default.onnx")
BLANK_CHECKSUM = "0" * 64
MAX_BYTES = 256 * 2**20
REMEDY = "Copy it again, or make a new one with `edgeface export`."


class Model(Graph):
    """Opens `path`, or the model that ships with edgeface. `content` stands in for the file."""

    def __init__(self, path: Path | None = None, content: bytes | None = None) -> None:
        self.path = Path(path or DEFAULT_PATH)
        content = content or _read(self.path)
        try:
            super().__init__(content)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise EdgefaceError(f"{self.path} is damaged or not an ONNX model. {REMEDY}") from error
        version = self._check(content)
        try:
            self.id = self.metadata["checksum"][:12]
            self.face_space: str = self.metadata["face_space"]
            self.detector: str = self.metadata["detector"]
            self.weights: dict[str, str] = json.loads(self.metadata["weights"])
            self.calibration = Calibration.from_json(self.metadata["calibration"], version)
        except (KeyError, TypeError, ValueError) as error:
            raise EdgefaceError(
                f"{self.path} has metadata that cannot be read. {REMEDY}"
            ) from error

    @cached_property
    def guard(self) -> "Model | None":
        """The shipped model, where this one knows too few people to keep a rate by itself."""
        if self.centres is None and shipped_model().face_space == self.face_space:
            return shipped_model()
        return None

    @property
    def judge(self) -> "Model":
        """The model to ask whether two faces are one person."""
        return self.guard or self

    @property
    def general(self) -> bool:
        """Whether its thresholds hold for people in general, not only for those of one site."""
        return self.judge.centres is not None

    def require_weights(self, published: Mapping[str, Sequence[str]]) -> None:
        """`published` has the digests of each network that will make this model's vectors."""
        for file in sorted({*published, *self.weights}):
            if self.weights.get(file) not in published.get(file, ()):
                raise EdgefaceError(
                    f"{self.path} was made with other weights than this edgeface uses ({file}), "
                    "so its thresholds would not hold. Make a new one with `edgeface export`."
                )

    def templates(self, vectors: Floats, owners: Indices | None = None) -> Templates:
        guarded = self.guard.templates(vectors, owners) if self.guard else None
        return replace(super().templates(vectors, owners), guarded=guarded)

    def thresholds(
        self, rate: float, probes: Templates, templates: Templates, scores: Floats
    ) -> Floats:
        """[M,P]: what each of these scores must reach, for `rate` in each comparison."""
        if not (self.guard and probes.guarded and templates.guarded):
            return self.calibration.thresholds(rate, probes, templates)
        margins = self.guard.margins(rate, probes.guarded, templates.guarded)
        # The two SVMs have their own scales. This makes a clear lead in one a clear lead in both.
        margins *= max(self.calibration.clear_lead, 1e-3) / self.guard.calibration.clear_lead
        own = self.calibration.level(max(rate, self.calibration.strictest_rate))
        # Whichever model is nearer to refusing sets the margin.
        return np.maximum(own, scores - margins)

    def margins(self, rate: float, probes: Templates, templates: Templates) -> Floats:
        """[M,P]: how far each score is above its threshold."""
        scores = self.scorer(templates.features)(probes.features)
        return scores - self.thresholds(rate, probes, templates, scores)

    def _check(self, content: bytes) -> int:
        """Returns the format's version."""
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
        return version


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
