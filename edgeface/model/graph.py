"""Runs a model's ONNX graph: `vectors` to `features`, and `differences` to `scores`."""

from functools import cached_property

import numpy as np
import onnxruntime

from edgeface.arrays import Floats, Indices
from edgeface.model.rbf import Rbf
from edgeface.model.scoring import Scorer, fuse, pairwise_scorer
from edgeface.model.templates import Templates, crowding

RBF_OUTPUTS = ["support_vectors", "coefficients", "intercept", "gamma"]


class Graph:
    """The arithmetic of a model, without its calibration. Safe to share between threads."""

    def __init__(self, content: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(
            content, options, providers=["CPUExecutionProvider"]
        )
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        # ONNX Runtime wants every input, so the half of the graph that is not needed gets no rows.
        self._blanks = {
            port.name: np.zeros((0, port.shape[-1]), np.float32)
            for port in self._session.get_inputs()
        }
        self._outputs = {output.name for output in self._session.get_outputs()}
        # The general population's neighbourhoods [C,K], if the model was calibrated on it.
        self.centres = self.constant("centres") if "centres" in self._outputs else None

    def constant(self, name: str) -> Floats:
        return self._run([name])[0]

    def project(self, vectors: Floats) -> Floats:
        """Face-space vectors [N,D] to features [N,K]."""
        return self._run(["features"], vectors=vectors)[0]

    def fuse(self, features: Floats, owners: Indices) -> Floats:
        """Features [N,K] to templates [P,K]: a row for each distinct owner, in rising order."""
        return fuse(features, owners, self.metadata["fusion"] == "unit-mean")

    def templates(self, vectors: Floats, owners: Indices | None = None) -> Templates:
        """Vectors [N,D] to a row for each of the owners 0, 1, ..., or else for each vector."""
        features, quality = self.project(vectors), np.linalg.norm(vectors, axis=1)
        photos: Floats = np.ones(len(vectors))
        if owners is not None:
            features, photos = self.fuse(features, owners), np.bincount(owners)
            quality = np.bincount(owners, quality) / photos
        crowded = 0 * photos if self.centres is None else crowding(features, self.centres)
        return Templates(features, photos, quality, crowded)

    def score(self, templates: Floats, probes: Floats) -> Floats:
        """Row against row: [N,K] and [N,K] to [N]."""
        differences = templates - probes
        if len(differences) == 0:
            return np.empty(0, np.float32)
        scores = self._run(["scores"], differences=differences)[0]
        # A saturating kernel would turn an infinite feature into a finite score.
        return np.where(np.isfinite(differences).all(axis=1), scores, np.float32("nan"))

    def scorer(self, templates: Floats) -> Scorer:
        """A function from probes [M,K] to scores [M,P]. Build it once for a gallery [P,K]."""
        return self._rbf.scorer(templates) if self._rbf else pairwise_scorer(self.score, templates)

    @cached_property
    def _rbf(self) -> Rbf | None:
        if not self._outputs.issuperset(RBF_OUTPUTS):
            return None
        support_vectors, coefficients, intercept, gamma = self._run(RBF_OUTPUTS)
        return Rbf(support_vectors, coefficients, float(intercept), float(gamma))

    def _run(self, outputs: list[str], **given: Floats) -> list[Floats]:
        feed = self._blanks | {name: np.asarray(rows, np.float32) for name, rows in given.items()}
        return self._session.run(outputs, feed)
