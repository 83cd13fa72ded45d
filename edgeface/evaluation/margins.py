"""Pictures of an SVM in two dimensions: its boundary, margins, support vectors and score."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from edgeface.arrays import Floats
from edgeface.evaluation.plots import DIFFERENT, SAME, canvas
from edgeface.evaluation.study import Plane
from edgeface.training.svm import Svm

AXES = ("Difference in one feature", "Difference in another")
LEVELS = {-1: ":", 0: "-", 1: "--"}


def boundary_plot(plane: Plane) -> Figure:
    figure, axes = canvas(*AXES)
    points, same = plane.svm.inputs(plane.differences), plane.same
    if plane.svm.options.differences == "signed":
        points, same = np.concatenate([points, -points]), np.tile(same, 2)
    axes.scatter(*points[same].T, 12, SAME, marker="+", linewidths=0.8, label="Same person")
    axes.scatter(*points[~same].T, 10, DIFFERENT, marker="x", linewidths=0.8, label="Different")
    at_bound, ring = bounded(plane.svm), {"facecolors": "none", "linewidths": 0.7}
    support = plane.svm.support_vectors
    axes.scatter(*support[~at_bound].T, 70, edgecolors="k", label="Free support vector", **ring)
    axes.scatter(
        *support[at_bound].T,
        30,
        marker="s",
        edgecolors="0.6",
        label="Bounded support vector",
        **ring,
    )
    for level, style in _contours(axes, *_surface(plane)).items():
        axes.plot([], [], "k", linestyle=style, label=f"Margin {level:+}" if level else "Boundary")
    figure.legend(loc="outside lower center", ncols=4, fontsize=7, frameon=False)
    return figure


def surface_plot(plane: Plane) -> Figure:
    figure, axes = canvas(*AXES, projection="3d", zlabel="Score", computed_zorder=False)
    x, y, scores = _surface(plane)
    axes.plot_surface(x, y, scores, cmap="RdYlBu", linewidth=0, rcount=80, ccount=80)
    _contours(axes, x, y, scores)
    axes.view_init(elev=38)
    axes.set_box_aspect(None, zoom=0.88)
    return figure


def bounded(svm: Svm) -> np.ndarray:
    """Which support vectors have the largest weight allowed: those inside the margin, or wrong."""
    signed, options = svm.estimator.dual_coef_[0], svm.options
    if options.svm == "c":
        limit = svm.estimator.C * np.where(signed > 0, svm.estimator.class_weight_[1], 1)
    else:  # libsvm rescales a nu-SVC's weights, so its limit shows only as their largest
        limit = 1 if options.svm == "one-class" else np.abs(signed).max()
    return np.abs(signed) >= limit * (1 - 1e-6)


def _surface(plane: Plane) -> tuple[Floats, Floats, Floats]:
    reach = 1.1 * np.abs(plane.differences).max()
    start = 0 if plane.svm.options.differences == "absolute" else -reach
    x, y = np.meshgrid(*[np.linspace(start, reach, 160)] * 2)
    return x, y, plane.svm.decide(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)


def _contours(axes: Any, x: Floats, y: Floats, scores: Floats) -> dict[int, str]:
    """Draws the levels that the score reaches, and returns their line styles."""
    reached = {z: style for z, style in LEVELS.items() if scores.min() < z < scores.max()}
    for level, style in reached.items():
        width = 0.9 if level else 1.8
        axes.contour(x, y, scores, [level], colors="k", linestyles=[style], linewidths=width)
    return reached
