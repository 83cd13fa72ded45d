"""Measurements beside the stock OpenCV pipeline. The face sets come from EDGEFACE_DATA_DIR."""
