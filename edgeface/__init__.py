"""Face verification for a door, with a stated false-accept rate."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# ONNX Runtime reads this once, when it is imported, and otherwise uploads usage data.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from edgeface.errors import EdgefaceError
    from edgeface.mqtt.signing import is_signed
    from edgeface.recognizer.api import Recognizer
    from edgeface.settings import Settings, load_settings

__version__ = "0.2.0"
__all__ = ["EdgefaceError", "Recognizer", "Settings", "is_signed", "load_settings"]

_HOMES = {
    "EdgefaceError": "errors",
    "Recognizer": "recognizer.api",
    "Settings": "settings",
    "is_signed": "mqtt.signing",
    "load_settings": "settings",
}


def __getattr__(name: str) -> Any:
    # Imported on demand, so that light commands never pay for numpy or ONNX Runtime.
    if name not in _HOMES:
        raise AttributeError(f"module 'edgeface' has no attribute {name!r}")
    return getattr(import_module(f"edgeface.{_HOMES[name]}"), name)
