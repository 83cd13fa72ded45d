"""Whether a face is good enough to judge, and if not, what was measured and what to change."""

from dataclasses import dataclass

import cv2
import numpy as np

from edgeface.arrays import Floats
from edgeface.decision.records import Reason
from edgeface.vision.align import align_portrait
from edgeface.vision.face import Face, Image

MIN_LIGHT = 20
MIN_SHARPNESS = 0.44
MAX_TURN = 0.45


@dataclass(frozen=True)
class Flaw:
    reason: Reason
    detail: str


@dataclass(frozen=True, eq=False)
class Quality:
    width_px: float
    light: float  # 0 to 255, of the brighter parts, so that dark skin is not taken for dark light
    sharpness: float  # fine detail against coarse, whatever the contrast
    turn: float  # the nose's distance from the face's middle line, in half face heights
    thumbnail: Floats  # enough to notice that the face looks different

    def flaw(self, min_width_px: float) -> Flaw | None:
        if self.width_px < min_width_px:
            return Flaw(
                Reason.TOO_SMALL,
                f"the face is {self.width_px:.0f} px wide and needs {min_width_px:.0f}: "
                "come closer, or raise the resolution",
            )
        if self.light < MIN_LIGHT:
            return Flaw(
                Reason.TOO_DARK,
                f"the face's brightness is {self.light:.0f} of 255 and needs {MIN_LIGHT}: "
                "add light from the front, or raise the exposure",
            )
        if self.turn > MAX_TURN:
            return Flaw(
                Reason.TURNED_AWAY,
                f"the head's turn is {self.turn:.2f} and may be {MAX_TURN}: look at the camera",
            )
        if self.sharpness < MIN_SHARPNESS:
            return Flaw(
                Reason.BLURRED,
                f"the face's sharpness is {self.sharpness:.2f} and needs {MIN_SHARPNESS:.2f}: "
                "hold still, or check the focus",
            )
        return None

    @property
    def handicap(self) -> Flaw | None:
        """What to change if the face does not match. It is judged all the same."""
        return None

    def enrolment_flaw(self, min_width_px: float) -> Flaw | None:
        """A reference is compared for years, so more is asked of it than of a probe."""
        return self.flaw(min_width_px) or self.handicap


def measure(image: Image, face: Face) -> Quality:
    inner = middle_of(align_portrait(image, face))
    fine, middle, coarse = scales(inner)
    left_eye, right_eye, nose, left_lip, right_lip = face.landmarks @ (1, 1j)
    eyes, mouth = (left_eye + right_eye) / 2, (left_lip + right_lip) / 2
    return Quality(
        width_px=face.box[2],
        light=float(np.partition(inner.ravel(), -inner.size // 10)[-inner.size // 10]),
        sharpness=sharpness(fine, middle, coarse),
        turn=float(abs(((nose - eyes) / (mouth - eyes)).imag)),
        thumbnail=(fine - coarse)[::3, ::3].copy(),
    )


def middle_of(portrait: Image) -> Floats:
    """From the brows to the mouth, in grey."""
    return cv2.cvtColor(portrait[40:100, 30:82], cv2.COLOR_BGR2GRAY).astype(np.float32)


def scales(grey: Floats) -> list[Floats]:
    return [cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (1, 2, 4)]


def sharpness(fine: Floats, middle: Floats, coarse: Floats) -> float:
    return cv2.norm(fine, middle) / max(cv2.norm(middle, coarse), 1e-6)
