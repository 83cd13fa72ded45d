"""The activation ranges that SFace's int8 form is built from."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np

from edgeface.training.conditions import CONDITIONS
from edgeface.vision.align import align_portrait
from edgeface.vision.finder import find_faces, open_detector
from edgeface.vision.images import read_image
from edgeface.vision.networks import Network, Networks
from edgeface.vision.options import VisionOptions
from edgeface.vision.sface_graph import float_graph, read_layers
from edgeface.vision.weights import SFACE, obtain

UNCLIPPED = 0.995  # the part of all faces that stays within a channel's range


def measure_ranges(photos: Sequence[Path], options: VisionOptions) -> str:
    """A line per layer, with a number per channel. Half of the faces are seen degraded."""
    layers = read_layers(*obtain([SFACE], options))
    network = Network(float_graph(layers, tuple(f"conv{i}" for i in range(len(layers) - 1))))
    detector = open_detector("yunet", Networks(options))
    treatments = cycle([*CONDITIONS.values(), *[None] * len(CONDITIONS)])
    peaks = []
    for photo, treat in zip(photos, treatments, strict=False):
        image = read_image(photo)
        for face in find_faces(detector, image)[:1]:
            portrait = align_portrait(image, face)
            outputs = network(treat(portrait) if treat else portrait)
            peaks.append([np.abs(output).max(axis=(1, 2)) for output in outputs])
    ranges = (np.quantile(layer, UNCLIPPED, axis=0) for layer in zip(*peaks, strict=True))
    return "".join(" ".join(f"{value:.3g}" for value in layer) + "\n" for layer in ranges)
