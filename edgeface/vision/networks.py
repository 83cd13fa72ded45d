"""The networks, prepared once and opened in ONNX Runtime."""

import logging
import os
import platform
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import onnxruntime

from edgeface.arrays import Floats
from edgeface.vision.face import Image
from edgeface.vision.options import VisionOptions
from edgeface.vision.weights import SFACE, YUNET, Weights, cache_folder, obtain

# Raise this whenever a prepared graph or an alignment changes: caches are keyed by it.
REVISION = 6
RANGES = Path(__file__).with_name("sface_ranges.txt")

log = logging.getLogger(__name__)


def precision(options: VisionOptions) -> str:
    """int8 where the CPU has wide integer multiplies: AVX2, or Arm's dot product (Pi 5)."""
    if options.precision != "auto":
        return options.precision
    if platform.system() != "Linux":
        return "int8"
    features = Path("/proc/cpuinfo").read_text().split()
    return "int8" if "avx2" in features or "asimddp" in features else "float32"


@dataclass(frozen=True)
class Networks:
    options: VisionOptions
    download: bool = True

    def path(self, weights: Weights) -> Path:
        form = precision(self.options) if weights is SFACE else "float32"
        name = f"{weights.digests[0][:12]}-{form}-{REVISION}.onnx"
        return cache_folder(self.options) / "prepared" / name

    def prepare(self, wanted: Iterable[Weights]) -> dict[Weights, bytes]:
        """Fill the cache. Returns the graphs that could not be written to it."""
        missing = [weights for weights in wanted if not os.access(self.path(weights), os.R_OK)]
        unsaved = {}
        for weights, source in zip(
            missing, obtain(missing, self.options, self.download), strict=True
        ):
            graph = self._build(weights, source)
            try:
                _write(self.path(weights), graph)
            except OSError as error:
                log.warning("Prepared weights are not kept, so every start is slow: %s", error)
                unsaved[weights] = graph
        return unsaved

    def open(self, weights: Weights) -> "Network":
        graph = self.prepare([weights]).get(weights, str(self.path(weights)))
        try:
            return Network(graph, self.options.threads)
        except Exception:  # ONNX Runtime's errors share no base class
            log.warning("%s is damaged. Preparing it again.", self.path(weights))
            self.path(weights).unlink()
            graph = self.prepare([weights]).get(weights, str(self.path(weights)))
            return Network(graph, self.options.threads)

    def _build(self, weights: Weights, source: Path) -> bytes:
        from edgeface.vision import graphs, sface_graph

        if weights is YUNET:
            return graphs.detector_graph(source)
        if weights is not SFACE:
            return graphs.liveness_graph(source)
        layers = sface_graph.read_layers(source)
        if precision(self.options) == "float32":
            return sface_graph.float_graph(layers)
        lines = RANGES.read_text().splitlines()
        return sface_graph.int8_graph(layers, [np.array(line.split(), float) for line in lines])


class Network:
    def __init__(self, graph: str | bytes, threads: int = 1) -> None:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads
        # These would keep buffers for each size of image, for 15 MB and no gain in speed.
        settings.enable_cpu_mem_arena = settings.enable_mem_pattern = False
        settings.log_severity_level = 3
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(graph, settings, ["CPUExecutionProvider"])

    def __call__(self, image: Image) -> list[Floats]:
        return [output[0] for output in self._session.run(None, {"image": image[None]})]


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent, delete=False) as file:
        written = Path(file.name)
        try:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            written.chmod(0o644)
            written.replace(path)
        finally:
            written.unlink(missing_ok=True)
