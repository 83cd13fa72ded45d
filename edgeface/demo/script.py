"""Who steps in front of the camera when, and the pictures that show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgeface.vision.face import Image
from edgeface.vision.images import read_image

HOLD_S = 0.5
EMPTY_HOLDS = 2
PERSON_HOLDS = 3
ACT_S = (PERSON_HOLDS + EMPTY_HOLDS) * HOLD_S
ENROLMENT_PHOTOS = 3

People = Mapping[str, Sequence[Path]]


@dataclass(frozen=True)
class Act:
    person: str
    member: bool
    claims: str | None = None

    @property
    def caption(self) -> str:
        who = f"{self.person}, a {'member' if self.member else 'stranger'},"
        return f"{who} claims to be {self.claims}" if self.claims else f"{who} walks up"

    @property
    def rightly_accepted(self) -> set[tuple[str, str]]:
        """The mode and the name of each accept that this act should get."""
        modes = ["identify", "verify"] if self.claims == self.person else ["identify"]
        return {(mode, self.person) for mode in modes if self.member}


def write_script(members: Sequence[str], strangers: Sequence[str]) -> list[Act]:
    acts = [
        act
        for member, stranger in zip(members, strangers, strict=True)
        for act in (Act(member, True), Act(stranger, False))
    ]
    return [*acts, Act(members[0], True, members[0]), Act(strangers[0], False, members[0])]


def film(acts: Sequence[Act], people: People, folder: Path) -> None:
    """Write a folder to replay. Each act shows a photo that was not enrolled, then nobody."""
    folder.mkdir()
    pictures = []
    for act in acts:
        photo = people[act.person][ENROLMENT_PHOTOS]
        pictures += [staged(photo)] * PERSON_HOLDS + [staged(None)] * EMPTY_HOLDS
    for number, picture in enumerate(pictures):
        (folder / f"{number:03}.png").write_bytes(cv2.imencode(".png", picture)[1].tobytes())


def staged(photo: Path | None) -> Image:
    """An ORL photo in the middle of a camera frame as dark as its background."""
    frame = np.full((240, 320, 3), 45, np.uint8)
    if photo:
        frame[64:176, 114:206] = read_image(photo)
    return frame
