"""Rebuilds what ships in the package: `python -m edgeface.training.shipped DATA [--ranges]`.

DATA holds `lfw`, with a subfolder for each person, and `fairface`, with one photo of each.
"""

import hashlib
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import typer

from edgeface.model.file import DEFAULT_PATH
from edgeface.settings import load_settings
from edgeface.training.conditions import CAMERAS
from edgeface.training.faces import FaceSet, read_faces
from edgeface.training.options import TrainingOptions
from edgeface.training.population import train_general_model
from edgeface.vision.align import align_portrait
from edgeface.vision.finder import find_faces, open_detector
from edgeface.vision.images import find_people, find_photos, read_image
from edgeface.vision.networks import RANGES, Network, Networks
from edgeface.vision.options import VisionOptions
from edgeface.vision.sface_graph import float_graph, read_layers
from edgeface.vision.weights import SFACE, obtain

# Few same-person pairs make few support vectors, which a gallery of 10,000 needs. More of them
# did not lower the error rates.
RECIPE = TrainingOptions(gamma=0.25, cost=4, same_pairs=100)
PARTS = ("train", "train", "calibrate", "test")
DEGRADED_EVERY = 3  # people: enough to find the principal axes, and each condition's mean face
RANGE_PHOTOS = 800
UNCLIPPED = 0.995  # the part of all faces that stays within a channel's range


def part_of(name: str) -> str:
    """The fixed part of a person, by their folder's name, or of a FairFace photo, by its own."""
    return PARTS[hashlib.sha256(name.encode()).digest()[1] % len(PARTS)]


def people_of(folder: Path, part: str) -> dict[str, list[Path]]:
    """One part of `fairface` or `lfw`. Half of LFW is left alone."""
    if folder.name == "fairface":
        people = {file.name: [file] for file in find_photos(folder)}
    else:
        people = {
            name: files
            for name, files in find_people(folder).items()
            if hashlib.sha256(name.encode()).digest()[0] % 2 == 0
        }
    return {name: files for name, files in people.items() if part_of(name) == part}


def rebuild(data: Path, ranges: bool = False) -> None:
    """Write the default model, or with --ranges the int8 activation ranges."""
    settings = load_settings(precision="int8")  # whatever this machine would choose
    if ranges:
        photos = [files[0] for files in people_of(data / "lfw", "train").values()]
        RANGES.write_text(measure_ranges(photos[:RANGE_PHOTOS], settings))
        print("Now raise REVISION in vision/networks.py, and rebuild the model.")
        return
    training, held_out = (
        people_of(data / "lfw", part) | people_of(data / "fairface", part)
        for part in ("train", "calibrate")
    )
    few = {name: files[:1] for name, files in [*training.items()][::DEGRADED_EVERY]}

    def read(part: str, people: dict[str, list[Path]], copies: bool = False) -> FaceSet:
        print(f"Reading {len(people):,} people: {part}.")
        space, detector = RECIPE.face_space, RECIPE.detector
        return read_faces(data, space, detector, False, settings, copies, None, people, part)

    sets = read("train", training), read("degrade", few, True), read("calibrate", held_out)
    DEFAULT_PATH.write_bytes(train_general_model(*sets, RECIPE, print))


def measure_ranges(photos: Sequence[Path], options: VisionOptions) -> str:
    """A line per layer, with a number per channel. Half of the faces are seen degraded."""
    layers = read_layers(*obtain([SFACE], options))
    network = Network(float_graph(layers, tuple(f"conv{i}" for i in range(len(layers) - 1))))
    detector = open_detector("yunet", Networks(options))
    treatments = cycle([*CAMERAS.values(), *[None] * len(CAMERAS)])
    peaks = []
    for photo, treat in zip(photos, treatments, strict=False):
        image = read_image(photo)
        for face in find_faces(detector, image)[:1]:
            portrait = align_portrait(image, face)
            outputs = network(treat(portrait) if treat else portrait)
            peaks.append([np.abs(output).max(axis=(1, 2)) for output in outputs])
    ranges = (np.quantile(layer, UNCLIPPED, axis=0) for layer in zip(*peaks, strict=True))
    return "".join(" ".join(f"{value:.3g}" for value in layer) + "\n" for layer in ranges)


if __name__ == "__main__":
    typer.run(rebuild)
