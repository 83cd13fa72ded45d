"""A hurdle for prints and screens, from Minivision's MiniFASNetV2.

The network leans on colour, so a tint alone can make a print pass, and a grey face fail. It is
therefore never shown the camera's own cast.
"""

import cmath
import math

import cv2
import numpy as np

from edgeface.vision.align import Placement
from edgeface.vision.face import Face, Image
from edgeface.vision.networks import Networks
from edgeface.vision.weights import MINIFASNET

SIDE = 80
CONTEXT = 2.7  # the network looks for a frame or an edge around the face
LIVE = 1
WORTH_STRAIGHTENING = math.radians(20)
STRAY_COLOUR = 1.2  # grey levels that noise and compression add to a grey picture
STRAY_SHARE = 0.07  # and more, as a share of its tint
# A grey picture is judged twice, as it is and in this tint, since the two fail on different faces.
SECOND_TINT = (1.15, 0.85, 1.15)
GREY_BONUS = 0.9  # in log odds, so that one level serves colour and grey


class LivenessCheck:
    def __init__(self, networks: Networks) -> None:
        self._network = networks.open(MINIFASNET)
        self._skips_grey = networks.options.liveness == "colour-only"

    def __call__(self, image: Image, face: Face) -> float | None:
        """The probability that the face is live, or None for a frame that is not checked."""
        if self._skips_grey and _has_no_colour(image):
            return None
        crop = _surroundings(image, face)
        # The whole frame counts, so that a grey print in a colour scene gets no leniency.
        if is_grey(crop) and is_grey(image):
            grey = _stretched(crop)
            tinted = cv2.transform(grey, np.diag(SECOND_TINT))
            odds = (self._log_odds(grey) + self._log_odds(tinted)) / 2 + GREY_BONUS
        else:
            odds = self._log_odds(_balanced(crop))
        return (1 + math.tanh(odds / 2)) / 2

    def _log_odds(self, crop: Image) -> float:
        logits = self._network(crop)[0]
        return float(logits[LIVE] - np.logaddexp.reduce(np.delete(logits, LIVE)))


def is_grey(image: Image) -> bool:
    """Whether each brightness has just one colour, as in a night picture with or without a tint."""
    sample = cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
    cells = cv2.resize(sample, (20, 20), interpolation=cv2.INTER_AREA).reshape(-1, 3).astype(float)
    brightness = cells.mean(axis=1)
    colour, powers = cells - brightness[:, None], np.vander(brightness / 128 - 1, 5)
    tint = powers @ np.linalg.solve(powers.T @ powers + 1e-6 * np.eye(5), powers.T @ colour)
    allowed = STRAY_COLOUR + STRAY_SHARE * np.sqrt(np.square(colour).mean())
    return bool(np.square(colour - tint).mean() < allowed**2)


def _has_no_colour(image: Image) -> bool:
    """Stricter than `is_grey`, which a dim scene in colour can pass."""
    sample = cv2.resize(image, (64, 48), interpolation=cv2.INTER_NEAREST)
    return bool((np.ptp(sample, axis=2) > 4).mean() < 0.01)


def _surroundings(image: Image, face: Face) -> Image:
    """The face upright, with as much around it as the frame allows."""
    height, width = image.shape[:2]
    side = max(min(face.size * CONTEXT, width, height), 1)
    x, y = (
        min(max(middle, side / 2), limit - side / 2) - middle
        for middle, limit in zip(face.centre, (width, height), strict=True)
    )
    tilt = face.tilt if abs(face.tilt) > WORTH_STRAIGHTENING else 0
    turn = cmath.rect(SIDE / side, -tilt)
    target = complex(SIDE - 1, SIDE - 1) / 2 - complex(x, y) * SIDE / side
    place = Placement(turn, target - turn * (complex(*face.centre) - (0.5 + 0.5j)))
    # It was trained on crops that were sampled, not averaged. Corners beyond the frame stay
    # black: filled in, they let a tilted screen pass.
    return cv2.warpAffine(image, place.matrix, (SIDE, SIDE))


def _balanced(crop: Image) -> Image:
    """With edges that are grey on average. Unlike the mean colour, that ignores a painted wall."""
    across, down = cv2.absdiff(crop[:, 1:], crop[:, :-1]), cv2.absdiff(crop[1:], crop[:-1])
    edges = np.add(cv2.mean(across), cv2.mean(down))[:3] + 0.01
    return cv2.transform(crop, np.diag(edges.mean() / edges))


def _stretched(crop: Image) -> Image:
    """Plain grey, from black to white."""
    grey = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)
    dark, light = np.percentile(grey, (1, 99))
    levels = np.clip((grey - dark) * 255 / max(light - dark, 1), 0, 255)
    return cv2.cvtColor(levels.astype(np.uint8), cv2.COLOR_GRAY2BGR)
