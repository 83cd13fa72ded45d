"""One frame, and one search of the gallery."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
from sklearn.svm import SVC

from benchmarks.sets import DATA
from benchmarks.speed.rig import Rig, Row, alternately
from edgeface.model.graph import RBF_OUTPUTS
from edgeface.recognizer.templates import load_enrolled
from edgeface.recognizer.watcher import Watcher
from edgeface.training.shipped import RECIPE
from edgeface.vision.face import Image
from edgeface.vision.images import read_image


def new_face(rig: Rig) -> Iterator[Row]:
    recognizer = rig.recognizer(100, liveness="off")
    small = [read_image(file) for file in sorted(DATA.glob("gatech/*/1[0-4].jpg"))]
    large = [
        cv2.copyMakeBorder(cv2.resize(image, (1440, 1080)), 0, 0, 240, 240, cv2.BORDER_REPLICATE)
        for image in small
    ]
    gallery = np.random.default_rng(0).normal(size=(300, 128)).astype(np.float32)

    def watching(images: list[Image]) -> Callable[[int], None]:
        watcher = Watcher(recognizer)

        def look(turn: int) -> None:  # a minute apart, so that nothing is known of the face
            scene = watcher.look(images[turn % len(images)], 60.0 * turn, wants=lambda _: True)
            assert scene.faces[0].evidence

        return look

    stock, daemon, photo, daemon_large, photo_large = alternately(
        [
            lambda turn: (gallery @ rig.stock.vector(small[turn % len(small)])).argmax(),
            watching(small),
            lambda turn: recognizer.identify(small[turn % len(small)]),
            watching(large),
            lambda turn: recognizer.identify(large[turn % len(large)]),
        ],
        rounds=300,
    )
    for where, ours, big in (("daemon", daemon, daemon_large), ("`identify`", photo, photo_large)):
        measured = f"{stock / ours:.2f}× ({ours * 1e3:.1f} ms against {stock * 1e3:.1f} ms)"
        yield f"New face at 640×480, {where}", "3× stock", measured
        measured = f"{big / ours:.2f}× ({big * 1e3:.1f} ms)"
        yield f"The same at 1920×1080, {where}", "at most 1.5× the above", measured


def large_gallery(rig: Rig) -> Iterator[Row]:
    recognizer = rig.recognizer(10_000)
    model, matcher = recognizer.model, recognizer.snapshot.matcher
    enrolled = load_enrolled(
        recognizer.gallery, recognizer.extractor, {p.id for p in recognizer.roster}
    )
    templates, probes = enrolled.templates(model), enrolled.vectors[:: len(enrolled.vectors) // 9]
    # An SVM's support vectors alone give the same SVM again.
    support, coefficients, _, gamma = model._run(RBF_OUTPUTS)
    estimator = SVC(C=RECIPE.cost, gamma=float(gamma)).fit(support, coefficients > 0)
    ours, theirs = [], []

    def search(turn: int) -> None:
        ours.append(
            matcher.evidence(probes[turn], recognizer.operating_point.per_photo).ranked[0].person_id
        )

    def scikit_learn(turn: int) -> None:
        scores = estimator.decision_function(templates - model.project(probes[turn][None]))
        theirs.append(enrolled.ids[scores.argmax()])

    fast, slow = alternately([search, scikit_learn], rounds=9)
    answer = "the same answers" if ours == theirs else "OTHER ANSWERS"
    measured = f"{slow / fast:.0f}× ({fast * 1e3:.1f} ms), {answer}"
    yield "Identify among 10,000 people", "50× scikit-learn, under 5 ms", measured
