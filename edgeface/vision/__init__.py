"""Images to faces: read, detect, track, align, judge and embed."""
