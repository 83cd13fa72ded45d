"""Whether a face is good enough to judge, and if not, what was measured and what to change."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edgeface.arrays import Floats
from edgeface.decision.records import Reason
from edgeface.vision.align import align_portrait
from edgeface.vision.face import Face, Image

FULL_DETAIL_PX = 70  # a narrower face is enlarged for its portrait, which is no blur


@dataclass(frozen=True)
class Flaw:
    reason: Reason
    detail: str


@dataclass(frozen=True)
class _Limits:
    turn: float
    crispness: float = 0
    eye_light: float = 0


MIN_LIGHT = 20
MIN_SHARPNESS = 0.44
TO_JUDGE = _Limits(turn=0.45)
TO_ENROL = _Limits(turn=0.38, crispness=1.62, eye_light=0.45)
UNHINDERED = _Limits(turn=0.26, crispness=1.7, eye_light=0.55)


@dataclass(frozen=True, eq=False)
class Quality:
    width_px: float
    light: float  # 0 to 255, of the brighter parts, so that dark skin is not taken for dark light
    sharpness: float  # fine detail against coarse, whatever the contrast
    crispness: float  # the same for edges, in the worst direction: a movement smears only one
    turn: float  # the nose's distance from the face's middle line, in half face heights
    eye_light: float  # around the lighter eye, against the cheek and forehead beside it
    thumbnail: Floats  # enough to notice that the face looks different

    def flaw(self, min_width_px: float) -> Flaw | None:
        """Why the face is too poor to judge at all."""
        if self.width_px < min_width_px:
            return Flaw(
                Reason.TOO_SMALL,
                f"the face is {int(self.width_px)} px wide and needs {min_width_px:.0f}: "
                "come closer, or raise the resolution",
            )
        if self.light < MIN_LIGHT:
            return Flaw(
                Reason.TOO_DARK,
                f"the face's brightness is {self.light:.0f} of 255 and needs {MIN_LIGHT}: "
                "add light from the front, or raise the exposure",
            )
        return self._beyond(TO_JUDGE)

    @property
    def handicap(self) -> Flaw | None:
        """What to change if the face does not match. It is judged all the same."""
        return self._beyond(UNHINDERED)

    def enrolment_flaw(self, min_width_px: float) -> Flaw | None:
        """A reference is compared for years, so more is asked of it than of a probe."""
        return self.flaw(min_width_px) or self._beyond(TO_ENROL)

    def _beyond(self, limits: _Limits) -> Flaw | None:
        if self.turn > limits.turn:
            return Flaw(
                Reason.TURNED_AWAY,
                f"the head's turn is {math.ceil(self.turn * 100) / 100} and may be {limits.turn}: "
                "look at the camera",
            )
        if self.sharpness < MIN_SHARPNESS:
            return Flaw(
                Reason.BLURRED,
                f"the face's sharpness is {_down(self.sharpness)} and needs {MIN_SHARPNESS:.2f}: "
                "hold still, or check the focus",
            )
        if self.eye_light < limits.eye_light:
            return Flaw(
                Reason.FACE_COVERED,
                f"the eyes are {_down(self.eye_light):.0%} as bright as the skin and need "
                f"{limits.eye_light:.0%}: take off sunglasses or a cap",
            )
        if self.crispness < limits.crispness:
            return Flaw(
                Reason.BLURRED,
                f"the face is blurred, with a crispness of {_down(self.crispness)} where it needs "
                f"{limits.crispness}: hold the head and the camera still, or check the focus",
            )
        return None


def measure(image: Image, face: Face) -> Quality:
    portrait = align_portrait(image, face)
    grey, inner = cv2.cvtColor(portrait, cv2.COLOR_BGR2GRAY), middle_of(portrait)
    fine, middle, coarse = scales(inner)
    left_eye, right_eye, nose, left_lip, right_lip = face.points
    eyes, mouth = (left_eye + right_eye) / 2, (left_lip + right_lip) / 2
    return Quality(
        width_px=face.box[2],
        light=_quantile(inner, 0.9),
        sharpness=sharpness(fine, middle, coarse),
        crispness=_crispness(grey, math.sqrt(max(FULL_DETAIL_PX / face.box[2], 1))),
        turn=abs(((nose - eyes) / (mouth - eyes)).imag),
        eye_light=max(_eye_light(grey, column) for column in (38, 74)),
        thumbnail=(fine - coarse)[::3, ::3].copy(),
    )


def middle_of(portrait: Image) -> Floats:
    """From the brows to the mouth, in grey."""
    return cv2.cvtColor(portrait[40:100, 30:82], cv2.COLOR_BGR2GRAY).astype(np.float32)


def scales(grey: Floats) -> list[Floats]:
    return [cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (1, 2, 4)]


def sharpness(fine: Floats, middle: Floats, coarse: Floats) -> float:
    return cv2.norm(fine, middle) / max(cv2.norm(middle, coarse), 1e-6)


def _crispness(portrait: Image, coarseness: float) -> float:
    """How much steeper the edges are before a blur than after it. 1 if it changes nothing."""
    grey = portrait[36:104, 26:86].astype(np.float32)
    tensors = []
    for sigma in (coarseness, 3.5 * coarseness):
        smooth = cv2.GaussianBlur(grey, (0, 0), sigma)
        slopes = [cv2.Scharr(smooth, -1, *way)[3:-3, 3:-3].ravel() for way in ((1, 0), (0, 1))]
        tensors.append(np.array([[a @ b for a in slopes] for b in slopes], float) + np.eye(2))
    return math.sqrt(np.linalg.eigvals(np.linalg.solve(tensors[1], tensors[0])).real.min())


def _eye_light(portrait: Image, column: int) -> float:
    strip = portrait[:, column - 8 : column + 8]
    skin = _quantile(np.concatenate([strip[26:36], strip[68:80]]), 0.5)
    return _quantile(portrait[45:61, column - 11 : column + 11], 0.75) / max(skin, 1)


def _down(value: float) -> float:
    """To two places, so that a value under its limit never reads as the limit."""
    return math.floor(value * 100) / 100


def _quantile(values: Floats, share: float) -> float:
    rank = int(values.size * share)
    return float(np.partition(values.ravel(), rank)[rank])
