"""How many single looks at real faces, and at the two attacks, pass the liveness check."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from benchmarks.sets import DATA
from edgeface.decision.verdict import LIVE_FROM
from edgeface.model.file import Model
from edgeface.recognizer.extractor import FeatureExtractor
from edgeface.settings import load_settings
from edgeface.vision.face import Image
from edgeface.vision.images import read_image
from edgeface.vision.liveness import LivenessCheck
from edgeface.vision.networks import Networks
from edgeface.vision.video import video_frames


def liveness(model: Model, precision: str) -> Iterator[Sequence[str]]:
    networks = Networks(load_settings(precision=precision))
    reader, check = FeatureExtractor(model, networks), LivenessCheck(networks)
    clips = map(video_frames, sorted(DATA.glob("video/signer-*")))
    sources: dict[str, Iterable[Image]] = {
        "gatech photos": map(read_image, DATA.glob("gatech/*/*")),
        "Signers' frames": (image for clip in clips for _, image in islice(clip, 0, None, 3)),
        "Attacks": map(read_image, DATA.glob("liveness/attack-*")),
    }
    for name, images in sources.items():
        usable = (each for each in map(reader.sight, images) if each and not each.flaw)
        scores = [check(each.image, each.face) for each in usable]
        yield name, f"{sum(score >= LIVE_FROM for score in scores)} / {len(scores)}"
