"""One thing that the doctor found."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Finding:
    """Plain text, without secrets. Only a damaged face is told by name. Only an `ok` has no fix."""

    topic: str
    level: Level
    text: str
    fix: str | None = None
