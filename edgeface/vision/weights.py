"""The third-party networks: where they are published, and getting checked copies."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from edgeface.errors import EdgefaceError
from edgeface.vision.options import VisionOptions

DOWNLOAD_TIMEOUT_S = 20


class WeightsError(EdgefaceError):
    """Weights are missing or are not the published ones."""


@dataclass(frozen=True)
class Weights:
    url: str
    digests: tuple[str, ...]  # SHA-256: of the file at `url`, then of equivalent exports
    revision: str | None = None  # a commit to try before the branch in `url`, which may change

    @property
    def addresses(self) -> list[str]:
        pinned = [self.url.replace("/main/", f"/{self.revision}/")] if self.revision else []
        return [*pinned, self.url]

    @property
    def file(self) -> str:
        return self.url.rpartition("/")[2]


YUNET = Weights(
    "https://huggingface.co/opencv/face_detection_yunet/resolve/main/"
    "face_detection_yunet_2023mar_int8bq.onnx",
    ("49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",),
    revision="3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
)
SFACE = Weights(
    "https://huggingface.co/opencv/face_recognition_sface/resolve/main/"
    "face_recognition_sface_2021dec_int8bq.onnx",
    ("fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",),
    revision="3d7082438a6e4551e840c9b2bb60b71e8da4b524",
)
MINIFASNET = Weights(
    "https://github.com/yakhyo/face-anti-spoofing/releases/download/weights/MiniFASNetV2.onnx",
    (
        "b32929adc2d9c34b9486f8c4c7bc97c1b69bc0ea9befefc380e4faae4e463907",
        "4eed38f0bde33c9b805942a5f25e42ce1161e2bda545254be622be957727794e",
    ),
)


def cache_folder(options: VisionOptions) -> Path:
    return options.cache_dir or user_cache_path("edgeface")


def weights_path(weights: Weights, options: VisionOptions) -> Path:
    return (options.weights_dir or cache_folder(options) / "weights") / weights.file


def obtain(wanted: Sequence[Weights], options: VisionOptions, download: bool = True) -> list[Path]:
    """Checked copies of the weights. One error names all that could not be had."""
    paths = [weights_path(weights, options) for weights in wanted]
    problems = []
    for weights, path in zip(wanted, paths, strict=True):
        problem = _fault(weights, path)
        for address in weights.addresses if download and options.weights_dir is None else ():
            problem = problem and _download(address, weights.digests[0], path)
        if problem:
            problems.append(f"  {weights.file} ({problem})\n    {weights.url}")
    if problems:
        fetch = "" if download or options.weights_dir else "Run `edgeface prepare`, or do this. "
        raise WeightsError(
            "\n".join(["These weights are needed:", *problems])
            + f"\n{fetch}Download them into {paths[0].parent}, "
            "or into another folder that EDGEFACE_WEIGHTS_DIR names."
        )
    return paths


def _fault(weights: Weights, path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return "missing"
    except OSError as error:
        return error.strerror
    return None if digest in weights.digests else "not the published file: its SHA-256 differs"


def _download(address: str, digest: str, path: Path) -> str | None:
    import pooch

    try:
        pooch.retrieve(
            address,
            f"sha256:{digest}",
            fname=path.name,
            path=path.parent,
            downloader=pooch.HTTPDownloader(timeout=DOWNLOAD_TIMEOUT_S),
        )
    except ValueError:
        return "the download has the wrong SHA-256"
    except OSError as error:
        return f"the download failed: {type(error).__name__}"
    return None
