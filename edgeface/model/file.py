"""A model file: its graph, and the metadata that says how to use it."""

import hashlib
import json
from pathlib import Path
from typing import Literal, cast

from edgeface.errors import EdgefaceError
from edgeface.model.calibration import Calibration
from edgeface.model.graph import Graph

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
