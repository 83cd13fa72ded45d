"""Settings for finding faces."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from edgeface.options import Options

FaceSpaceName = Literal["sface", "pixels"]
Precision = Literal["float32", "int8"]
DetectorName = Literal["yunet", "cascade"]


class VisionOptions(Options):
    weights_dir: Path | None = Field(
        None, description="A folder that holds the weights, used instead of downloading them."
    )
    cache_dir: Path | None = Field(
        None, description="Where prepared weights are kept. Default: the user's cache folder."
    )
    threads: int = Field(
        0,
        ge=0,
        le=64,
        description="Threads for each network. With 0 the daemon spreads the face network over "
        "as many cores as `edgeface prepare` found fastest.",
    )
    precision: Literal["auto", "float32", "int8"] = Field(
        "auto",
        description="The form of the face network. "
        "`auto` is what `edgeface prepare` found fastest, and `int8` before that.",
    )
    min_face_px: int = Field(
        40, ge=24, le=1000, description="Narrower faces are `too_small`. In frame pixels."
    )
    liveness: Literal["on", "colour-only", "off"] = Field(
        "on",
        description="The daemon's check against prints and screens. "
        "`colour-only` skips it for grey frames, which lets prints in at night.",
    )
