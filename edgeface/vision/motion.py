"""# MOVED: tracking.MotionGate"""

from edgeface.vision import tracking
from edgeface.vision.face import Image


class MotionGate(tracking.MotionGate):
    def opens(self, image: Image, now: float) -> bool:
        return bool(self.changes(image).any())
