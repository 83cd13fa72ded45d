from edgeface.recognizer.guidance import Check as Check  # MOVED
