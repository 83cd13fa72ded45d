# MOVED to camera.py
from edgeface.camera.camera import frames_for

__all__ = ["frames_for"]
