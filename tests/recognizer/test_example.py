import subprocess
import sys
from pathlib import Path

import pytest

from edgeface import load_settings
from edgeface.model.file import DEFAULT_PATH
from edgeface.vision.networks import Networks
from edgeface.vision.weights import SFACE, YUNET

EXAMPLE = Path(__file__).parents[2] / "examples/score_two_photos.py"
WITHOUT_EDGEFACE = (
    "import runpy, sys; sys.modules['edgeface'] = None; sys.argv.pop(0); "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_plain_onnx_runtime_gives_nearly_our_score(recognizer, people, precision):
    networks = Networks(load_settings(precision=precision))
    networks.prepare([YUNET, SFACE])
    files = [EXAMPLE, networks.path(YUNET), networks.path(SFACE), DEFAULT_PATH, people[0][0]]
    recognizer.enroll("Ada", people[0][0])
    for photo, same in ((people[0][1], True), (people[1][0], False)):
        printed = subprocess.check_output([sys.executable, "-c", WITHOUT_EDGEFACE, *files, photo])
        ours = recognizer.verify("Ada", photo)
        assert (float(printed) > ours.threshold) == ours.accepted == same
        assert float(printed) == pytest.approx(ours.score, abs=0.5)
