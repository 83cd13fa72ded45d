"""Scores two photos with ONNX Runtime, OpenCV and numpy alone. It imports nothing of edgeface.

    python score_two_photos.py DETECTOR.onnx FACE_NETWORK.onnx MODEL.onnx A.jpg B.jpg

`edgeface prepare` prints where the first two files are. docs/python.md has the rest.
"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it must be set before the import

import cv2
import numpy as np
from onnxruntime import InferenceSession

SEARCH_PX = 320  # a multiple of 32
# Where the face network expects the eyes, the nose's tip and the mouth's corners, of 112 x 112.
PLACES = np.array([(38.3, 51.7), (73.5, 51.5), (56.0, 71.7), (41.5, 92.4), (70.7, 92.2)])


def landmarks(detector, photo):
    """The five points of the most certain face."""
    scale = min(SEARCH_PX / max(photo.shape[:2]), 1)
    small = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    image = np.zeros((1, SEARCH_PX, SEARCH_PX, 3), np.uint8)
    image[0, : small.shape[0], : small.shape[1]] = small
    is_face, is_object, points = detector.run(["cls", "obj", "kps"], {"image": image})
    confidence = np.sqrt(is_face * is_object).ravel()
    if confidence.max() < 0.7:
        sys.exit("One of the photos shows no face.")
    # There is a row for each cell of three grids, with its points counted in cells from its corner.
    cells = [
        (column, row, stride)
        for stride in (8, 16, 32)
        for row, column in np.ndindex(SEARCH_PX // stride, SEARCH_PX // stride)
    ]
    *corner, stride = cells[confidence.argmax()]
    return (points[0, confidence.argmax()].reshape(5, 2) + corner) * stride / scale


def vector(detector, network, file):
    photo = cv2.imread(file)
    if photo is None:
        sys.exit(f"{file} cannot be read as a photo.")
    matrix, _ = cv2.estimateAffinePartial2D(
        landmarks(detector, photo), PLACES, ransacReprojThreshold=100
    )
    face = cv2.warpAffine(photo, matrix, (112, 112))
    if network.get_inputs()[0].shape[-1] == 4:  # the int8 form
        face = cv2.cvtColor(face, cv2.COLOR_BGR2BGRA)
    return network.run(["vector"], {"image": face[None]})[0][0]


def score(model, vectors):
    """The model has two halves. ONNX Runtime wants every input, so the idle one gets no rows."""
    idle = {port.name: np.zeros((0, port.shape[1]), np.float32) for port in model.get_inputs()}
    (features,) = model.run(["features"], idle | {"vectors": np.array(vectors)})
    (scores,) = model.run(["scores"], idle | {"differences": features[:1] - features[1:]})
    return scores[0]


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    detector, network, model = (
        InferenceSession(file, providers=["CPUExecutionProvider"]) for file in sys.argv[1:4]
    )
    print(f"{score(model, [vector(detector, network, file) for file in sys.argv[4:]]):.3f}")
