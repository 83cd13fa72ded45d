"""A built wheel and a git URL each run the daemon. Needs the package index: `make test-install`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.daemon.stage import framed, write_video

ROOT = Path(__file__).parents[2]


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_base_install_enrols_and_runs(package, start, faces, tmp_path):
    def run(program, *arguments):
        command = [tmp_path / "venv/bin" / program, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    installed = run("pip", "install", "--no-compile", package(tmp_path / "dist"))
    assert installed.returncode == 0, installed.stderr
    assert run("python", "-c", "import sklearn").returncode == 1
    export = "edgeface", "export", faces["Ada"][0].parents[1], "-o", "model.onnx"
    assert "'train' extra" in run(*export, "--from-scratch").stderr
    assert "adapted from" in (adapted := run(*export)).stdout, adapted.stderr
    assert run("edgeface", "enroll", "Ada", *faces["Ada"][:3]).returncode == 0

    shots = [(framed(faces[name][3]), 2) for name in ("Ada", "Eve")]
    video = write_video(tmp_path / "door.avi", shots)
    command = [tmp_path / "venv/bin/edgeface"]
    daemon = start(video, command=command, liveness="off", cache_dir=tmp_path / "cache")
    assert [decision["person"] for decision in daemon.finish()][:2] == ["Ada", None]
