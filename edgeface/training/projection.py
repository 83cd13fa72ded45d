"""PCA: from a face space to the features whose differences the SVM sees."""

from dataclasses import dataclass, replace

import numpy as np

from edgeface.arrays import Floats
from edgeface.errors import EdgefaceError
from edgeface.model.scoring import unit
from edgeface.training.faces import FaceSet
from edgeface.training.options import TrainingOptions
from edgeface.vision.spaces import face_space


@dataclass(frozen=True)
class Projection:
    mean: Floats  # [D] float32
    axes: Floats  # [D,K] float32, the largest variance first
    scale: Floats  # [K] float32
    unit_vectors: bool  # brought to length 1 before PCA
    unit_features: bool  # and after it, as are templates

    def eigenfeatures(self, vectors: Floats) -> Floats:
        """Plain PCA, which is what the baselines compare."""
        return ((unit(vectors) if self.unit_vectors else vectors) - self.mean) @ self.axes

    def project(self, vectors: Floats) -> Floats:
        features = self.eigenfeatures(vectors) * self.scale
        return unit(features) if self.unit_features else features


def fit_projection(faces: FaceSet, options: TrainingOptions) -> Projection:
    """Keeps `options.components` axes, or as many as the face space and the photos allow."""
    assert options.components is not None
    if not np.ptp(faces.vectors, axis=0).any():
        raise EdgefaceError("All the training photos are the same. Use different photos.")
    directional = face_space(options.face_space).directional
    if directional:
        mean, axes = _directional_axes(faces, options.components)
    else:
        mean, axes = _principal_axes(faces, options.components, options.seed)
    mean, axes = mean.astype(np.float32), np.ascontiguousarray(axes, np.float32)
    plain = Projection(mean, axes, np.ones(axes.shape[1]), directional, options.length == "unit")
    return replace(plain, scale=_scale(plain.eigenfeatures(faces.vectors), options))


def _directional_axes(faces: FaceSet, components: int) -> tuple[Floats, Floats]:
    # Subtracting one mean would leave all grey faces, or all dark ones, with a shared offset.
    # So the axes avoid the direction of every condition's mean.
    means = np.array([unit(each).mean(axis=0) for each in (faces.vectors, *faces.copies.values())])
    rest = np.linalg.svd(means)[2][len(means) :].T
    # Unlike scikit-learn's PCA, eigh gives a full set of axes however few the photos are.
    _, axes = np.linalg.eigh(np.cov(unit(faces.vectors) @ rest, rowvar=False))
    return means[0], (rest @ axes)[:, ::-1][:, :components]


def _principal_axes(faces: FaceSet, components: int, seed: int) -> tuple[Floats, Floats]:
    from sklearn.decomposition import PCA  # slow to import, and adapting does without it

    count = min(components, len(faces.vectors) - 1, faces.vectors.shape[1])
    pca = PCA(count, random_state=seed).fit(faces.vectors)
    return pca.mean_, pca.components_.T


def _scale(eigenfeatures: Floats, options: TrainingOptions) -> Floats:
    """Factors that scale each feature as asked, and bring the mean squared length to 1."""
    spread = {
        "standard": eigenfeatures.std(axis=0),
        "range": np.ptp(eigenfeatures, axis=0),
    }.get(str(options.scaling), np.ones(eigenfeatures.shape[1]))
    # An axis that the training photos do not span has no spread to divide by.
    spread = np.maximum(spread, spread[spread > 1e-3 * spread.max()].min())
    length = np.sqrt(np.square(eigenfeatures / spread).sum(axis=1).mean())
    return (1 / (spread * length)).astype(np.float32)
