"""A hurdle for prints and screens, from Minivision's MiniFASNetV2."""

import cv2
import numpy as np

from edgeface.vision.face import Face, Image
from edgeface.vision.networks import Networks
from edgeface.vision.weights import MINIFASNET

SIDE = 80
CONTEXT = 2.7  # the network looks for a frame or an edge around the face
LIVE = 1
GREY_CHROMA = 4


class LivenessCheck:
    def __init__(self, networks: Networks) -> None:
        self._network = networks.open(MINIFASNET)
        self._skips_grey = networks.options.liveness == "colour-only"

    def __call__(self, image: Image, face: Face) -> float | None:
        """The probability that the face is live, or None for a frame that is not checked."""
        if self._skips_grey and is_grey(image):
            return None
        height, width = image.shape[:2]
        side = max(int(min(face.size * CONTEXT, width, height)), 1)
        x, y = (
            int(min(max(middle - side / 2, 0), limit - side))
            for middle, limit in zip(face.centre, (width, height), strict=True)
        )
        logits = self._network(cv2.resize(image[y : y + side, x : x + side], (SIDE, SIDE)))[0]
        odds = np.exp(logits - logits.max())
        return float(odds[LIVE] / odds.sum())


def is_grey(image: Image) -> bool:
    """Of the whole frame, so that a grey print held up in a colour scene is still checked."""
    sample = cv2.resize(image, (64, 48), interpolation=cv2.INTER_NEAREST)
    return bool((np.ptp(sample, axis=2) > GREY_CHROMA).mean() < 0.01)
