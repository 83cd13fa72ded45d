"""The peer: OpenCV's own detector and recogniser, on the same weights in float32."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np

from edgeface.arrays import Floats
from edgeface.camera.feed import silence_opencv
from edgeface.vision.face import Image
from edgeface.vision.options import VisionOptions
from edgeface.vision.weights import SFACE, YUNET, Weights, cache_folder, obtain

THRESHOLD = 0.363  # OpenCV's own, on the cosine


def float_weights(weights: Weights, options: VisionOptions) -> Path:
    """The published network with its weights as float32, and otherwise untouched."""
    path = cache_folder(options) / "stock" / weights.file
    if not path.exists():
        import onnx

        from edgeface.vision.graphs import unpack

        graph, nodes, constants = unpack(*obtain([weights], options))
        used = {name for node in nodes for name in node.input}
        tensors = [onnx.numpy_helper.from_array(v, n) for n, v in constants.items() if n in used]
        plain = onnx.helper.make_graph(nodes, "stock", graph.input[:1], graph.output, tensors)
        path.parent.mkdir(parents=True, exist_ok=True)
        opset = onnx.helper.make_opsetid("", 13)
        onnx.save(onnx.helper.make_model(plain, opset_imports=[opset], ir_version=7), path)
    return path


class Stock:
    def __init__(self, detector: Path, recogniser: Path) -> None:
        silence_opencv()
        self._detector = cv2.FaceDetectorYN.create(str(detector), "", (320, 320), 0.7)
        self._recogniser = cv2.FaceRecognizerSF.create(str(recogniser), "")

    @staticmethod
    def files(options: VisionOptions) -> tuple[Path, Path]:
        return float_weights(YUNET, options), float_weights(SFACE, options)

    def vector(self, image: Image) -> Floats | None:
        """The unit vector of the face nearest the middle."""
        height, width = image.shape[:2]
        self._detector.setInputSize((width, height))
        faces = self._detector.detect(image)[1]
        if faces is None:
            return None
        off_centre = np.abs(faces[:, :2] + faces[:, 2:4] / 2 - (width / 2, height / 2)).sum(axis=1)
        return self.describe(image, faces[off_centre.argmin()])

    def describe(self, image: Image, row: Floats) -> Floats:
        vector = self._recogniser.feature(self._recogniser.alignCrop(image, row))[0]
        return vector / np.linalg.norm(vector)


@cache
def _worker(detector: Path, recogniser: Path) -> Stock:
    cv2.setNumThreads(1)
    return Stock(detector, recogniser)


def _read(job: tuple[Path, Path, Path]) -> Floats | None:
    return _worker(*job[:2]).vector(np.asarray(cv2.imread(str(job[2]))))


if __name__ == "__main__":  # DETECTOR RECOGNISER FOLDER: every photo, on every core
    first, second, folder = map(Path, sys.argv[1:])
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        jobs = [(first, second, photo) for photo in sorted(folder.glob("*/*"))]
        print(sum(vector is not None for vector in pool.map(_read, jobs, chunksize=16)))
