"""Settings for the gallery and the log."""

from pathlib import Path

from pydantic import Field

from edgeface.options import Options

MAX_PICTURE_DAYS = 365


def _default_state_dir() -> Path:
    from platformdirs import user_state_path

    return user_state_path("edgeface")


class GalleryOptions(Options):
    state_dir: Path = Field(
        default_factory=_default_state_dir,
        description="The folder for the gallery and the log. "
        "Default: `~/.local/state/edgeface` on Linux.",
    )
    log_max_days: int = Field(
        default=90, ge=1, le=36_500, description="Older decisions are deleted from the log."
    )
    log_max_rows: int = Field(
        default=200_000,
        ge=100,
        le=10_000_000,
        description="The most decisions that the log keeps, the newest first. A fifth of the room "
        "is set aside for rejects that judged no face, which cannot push out the others.",
    )
    visit_pictures_days: int = Field(
        default=0,
        ge=0,
        le=MAX_PICTURE_DAYS,
        description="Keep one face crop of each visit, also a stranger's, for this many days. "
        "With 0, none is kept. While this is not set, the console's Visits page can choose it.",
    )
    visit_pictures_max_mb: int = Field(
        default=200, ge=1, le=10_000, description="Beyond this, the oldest of those crops go."
    )
