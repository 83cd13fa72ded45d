"""The networks, prepared once, checked at every start and opened in ONNX Runtime."""

import logging
import mmap
import os
import zlib
from collections.abc import Iterable
from pathlib import Path

import onnxruntime
from pydantic import Field, ValidationError

from edgeface.arrays import Floats
from edgeface.files import replacing
from edgeface.options import Options
from edgeface.vision.face import Image
from edgeface.vision.options import Precision, VisionOptions
from edgeface.vision.weights import SFACE, YUNET, Weights, cache_folder, obtain

REVISION = 7  # raise it whenever a face's vector changes: stored vectors are keyed by it
BUILD = 8  # raise it whenever a prepared graph changes
RANGES = Path(__file__).with_name("sface_ranges.txt")
MOST_THREADS = 4
# A prepared file ends in its CRC-32, written as the model's doc string so that it is still ONNX.
_SEAL = b"\x32\x08%08x"
_SEAL_BYTES = 10

log = logging.getLogger(__name__)


class Tuning(Options):
    """How the face network runs fastest here. The defaults stand until `prepare` has timed it."""

    precision: Precision = "int8"
    threads: int = Field(default=MOST_THREADS, ge=1, le=MOST_THREADS)


def tuning_path(options: VisionOptions) -> Path:
    return cache_folder(options) / "prepared" / "tuning.json"


def read_tuning(options: VisionOptions) -> Tuning:
    try:
        return Tuning.model_validate_json(tuning_path(options).read_bytes())
    except (OSError, ValidationError):
        return Tuning()


def precision(options: VisionOptions) -> str:
    return read_tuning(options).precision if options.precision == "auto" else options.precision


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Networks:
    """`all_cores` spreads each run of the face network over the cores, for someone who waits.

    Without it a run takes one thread, which suits batches that keep every core busy already.
    """

    def __init__(
        self, options: VisionOptions, download: bool = True, all_cores: bool = False
    ) -> None:
        self.options, self._download = options, download
        self.precision = precision(options)
        spread = min(read_tuning(options).threads, usable_cores()) if all_cores else 1
        self.threads = options.threads or spread
        self._unsaved: dict[Weights, bytes] = {}

    def path(self, weights: Weights) -> Path:
        form = self.precision if weights is SFACE else "float32"
        name = f"{weights.digests[0][:12]}-{form}-{BUILD}.onnx"
        return cache_folder(self.options) / "prepared" / name

    def prepare(self, wanted: Iterable[Weights]) -> list[Path]:
        """Build what is missing or damaged. Returns the files that were damaged."""
        due = [w for w in wanted if w not in self._unsaved and not _is_whole(self.path(w))]
        damaged = [path for path in map(self.path, due) if os.access(path, os.R_OK)]
        for path in damaged:
            log.warning("%s is damaged. Preparing it again.", path)
        for weights, source in zip(due, obtain(due, self.options, self._download), strict=True):
            graph = self._build(weights, source)
            try:
                write_prepared(self.path(weights), graph + _SEAL % zlib.crc32(graph))
            except OSError as error:
                log.warning("Prepared weights are not kept, so every start is slow: %s", error)
                self._unsaved[weights] = graph
        return damaged

    def open(self, weights: Weights) -> "Network":
        self.prepare([weights])
        # The other networks' layers are too small to be worth waking a second core for.
        threads = self.threads if weights is SFACE else self.options.threads or 1
        return Network(self._unsaved.get(weights, str(self.path(weights))), threads)

    def _build(self, weights: Weights, source: Path) -> bytes:
        from edgeface.vision import graphs, sface_graph

        if weights is YUNET:
            return graphs.detector_graph(source)
        if weights is not SFACE:
            return graphs.liveness_graph(source)
        layers = sface_graph.read_layers(source)
        if self.precision == "float32":
            return sface_graph.float_graph(layers)
        return sface_graph.int8_graph(layers, graphs.read_ranges(RANGES))


class Network:
    def __init__(self, graph: str | bytes, threads: int = 1) -> None:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads
        # These would keep buffers for each size of image, for 15 MB and no gain in speed.
        settings.enable_cpu_mem_arena = settings.enable_mem_pattern = False
        settings.log_severity_level = 3
        # The other threads spin between the layers of a run, and sleep as soon as it ends.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(graph, settings, ["CPUExecutionProvider"])

    def __call__(self, image: Image) -> list[Floats]:
        return [output[0] for output in self._session.run(None, {"image": image[None]})]


def write_prepared(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, 0o644) as draft:
        draft.write_bytes(content)


def _is_whole(path: Path) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return content[-_SEAL_BYTES:] == _SEAL % zlib.crc32(memoryview(content)[:-_SEAL_BYTES])
    except (OSError, ValueError):  # the second is for an empty file
        return False
