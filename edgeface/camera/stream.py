# MOVED to feed.py
from edgeface.camera.feed import silence_opencv

__all__ = ["silence_opencv"]
