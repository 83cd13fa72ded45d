"""Models other than the shipped one, from `export` to a decision on the broker."""

import shutil
from contextlib import closing

import pytest

from edgeface.model.file import Model
from edgeface.recognizer.api import Recognizer
from edgeface.settings import load_settings
from edgeface.training.export import export
from edgeface.training.options import TrainingOptions
from tests.daemon.running import Daemon
from tests.daemon.stage import Stage

KINDS = [{}, {"svm": "nu", "kernel": "polynomial"}, {"svm": "one-class", "kernel": "gaussian"}]


@pytest.fixture(scope="module")
def others(orl_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("others") / "faces"
    return shutil.copytree(orl_dir, folder, ignore=lambda *_: ["s5", "s11"])


@pytest.mark.parametrize("choices", KINDS)
def test_the_daemon_runs_it(choices, others, orl_dir, weights_dir, broker, tmp_path):
    model, member = tmp_path / "model.onnx", sorted((orl_dir / "s5").iterdir())
    export(others, model, TrainingOptions(**choices), load_settings())
    recognizer = Recognizer(load_settings(model=model))
    recognizer.enroll("Ada", member[:3])
    with (
        closing(Stage((320, 240))) as stage,
        closing(Daemon(broker, tmp_path, stage.url, "--model", model, liveness="off")) as daemon,
    ):
        daemon.ready()
        stage.show(member[3])
        answer = daemon.claim(person="Ada")
        assert (answer["decision"], answer["model"]) == ("accept", Model(model).id)
        stage.show(min((orl_dir / "s11").iterdir()))
        daemon.identified(reason="no_match")
        assert daemon.claim(person="Ada")["reason"] == "no_match"
