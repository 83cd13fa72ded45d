"""The newest frame and what was seen in it, for other threads."""

from dataclasses import dataclass

from edgeface.camera.frame import Frame
from edgeface.decision.records import Scene


@dataclass(frozen=True)
class Sight:
    frame: Frame
    scene: Scene


class Latest:
    """The frame loop replaces `sight` whole, so readers need no lock."""

    def __init__(self) -> None:
        self.sight: Sight | None = None  # it outlives a camera fault: mind `frame.captured`
        self.frames = 0

    def show(self, sight: Sight) -> None:
        self.sight = sight
        self.frames += 1
