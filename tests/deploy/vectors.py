"""Do both forms of the face network give the same vectors on two machines? See arm.sh."""

import platform
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import onnxruntime

from edgeface.demo.orl import orl_people
from edgeface.settings import load_settings
from edgeface.vision.align import align_portrait, tight_face
from edgeface.vision.images import read_image
from edgeface.vision.networks import Networks, precision
from edgeface.vision.spaces import SFace

LEAST_COSINE = {"float32": 0.99999, "int8": 0.999}


def portraits():
    """Faces, then noise, which drives the integer kernels to their limits."""
    photos = [read_image(files[0]) for files in list(orl_people().values())[:5]]
    faces = [align_portrait(photo, tight_face(photo)) for photo in photos]
    noise = np.random.default_rng(0).integers(0, 256, faces[0].shape, np.uint8)
    return np.stack([*faces, noise])


def vectors(images, form):
    """The graph is prepared afresh, as it would be on a device."""
    with TemporaryDirectory() as cache:
        space = SFace(Networks(load_settings(precision=form, cache_dir=cache), download=False))
        return np.stack([space.embed(image) for image in images])


def write(file):
    images = portraits()
    np.savez(file, images=images, **{form: vectors(images, form) for form in LEAST_COSINE})


def compare(file):
    print(
        f"{platform.machine()}, numpy {np.__version__}, OpenCV {cv2.__version__}, "
        f"ONNX Runtime {onnxruntime.__version__}; auto means {precision(load_settings())}"
    )
    written = np.load(file)
    for form, least in LEAST_COSINE.items():
        here, there = vectors(written["images"], form), written[form]
        lengths = np.linalg.norm(here, axis=1) / np.linalg.norm(there, axis=1)
        cosines = (here * there).sum(axis=1) / (there * there).sum(axis=1) / lengths
        largest = np.abs(here - there).max()
        print(f"{form}: lowest cosine {cosines.min():.6f}, largest difference {largest:.2g}")
        assert cosines.min() >= least and np.abs(lengths - 1).max() < 0.01


if __name__ == "__main__":
    {"write": write, "compare": compare}[sys.argv[1]](Path(sys.argv[2]))
