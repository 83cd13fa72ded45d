"""The two ways to run the demo, and the defaults that each has to relax."""

from dataclasses import dataclass

from edgeface.errors import EdgefaceError
from edgeface.model.file import Model
from edgeface.settings import Settings
from edgeface.vision.cascade import cascade_available
from edgeface.vision.spaces import face_space
from edgeface.vision.weights import WeightsError, obtain


@dataclass(frozen=True)
class Variant:
    title: str
    export_flags: tuple[str, ...]
    relaxed: dict[str, str]  # setting: value
    why: str
    members: tuple[str, ...] = ("s5", "s6", "s31")
    strangers: tuple[str, ...] = ("s11", "s16", "s34")


STANDARD = Variant(
    title="SFace features, PCA and an RBF-SVM on face differences, with a fixed cast.",
    export_flags=(),
    relaxed={"liveness": "off"},
    why="these are small grey photos, not live faces",
)
CLASSIC = Variant(
    title="The classic set-up: pixels, PCA and an RBF-SVM on face differences. "
    "It is too weak for a lock, and this cast was chosen as one that it gets right.",
    export_flags=("--face-space", "pixels", "--detector", "cascade"),
    relaxed={
        "liveness": "off",
        "allow_unsafe_rates": "true",
        "verify_false_accept_rate": "0.1",
        "identify_false_accept_rate": "0.3",
    },
    why="these are grey photos, and at safe rates it would refuse most members",
)


def choose_setup(settings: Settings, classic: bool) -> Variant:
    """The standard set-up if its weights can be had."""
    if classic:
        return CLASSIC
    model = Model()
    try:
        obtain(face_space(model.face_space).needs(model.detector), settings)
    except WeightsError as error:
        if not cascade_available():
            raise EdgefaceError(
                f"{error}\nOr see the classic set-up, which needs no weights but OpenCV 4: "
                "pip install 'opencv-python-headless<5'"
            ) from None
        print("The face networks' weights could not be had, so this shows the classic set-up.")
        return CLASSIC
    return STANDARD
