"""The report's curves and histograms."""

from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from edgeface.arrays import Floats
from edgeface.evaluation.measure import CURVE_RATES
from edgeface.evaluation.trials import Trials
from edgeface.evaluation.wording import METHODS
from edgeface.training.projection import Projection

SAME, DIFFERENT = "#0072b2", "#d55e00"
STYLES: dict[str, dict[str, Any]] = {
    "svm": {"color": SAME, "linewidth": 2.2, "zorder": 3},
    "pca_l2": {"color": DIFFERENT, "linestyle": "--"},
    "scaled_l2": {"color": "#009e73", "linestyle": "-."},
    "per_person_svm": {"color": "#cc79a7", "linestyle": ":"},
    "one_versus_one": {"color": "#555555", "linestyle": (0, (1, 3))},
}
DET_TICKS = np.array([1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95])


def canvas(x: str, y: str, **axes_options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(5.6, 4.2), layout="constrained")
    axes = figure.add_subplot(xlabel=x, ylabel=y, **axes_options)
    axes.grid(alpha=0.25)
    return figure, axes


def roc_plot(curves: Mapping[str, Floats]) -> Figure:
    figure, axes = canvas("False-accept rate", "Genuine pairs accepted", xscale="log")
    _lines(axes, CURVE_RATES, {method: 1 - rejects for method, rejects in curves.items()})
    axes.legend(loc="lower right")
    lowest = min(1 - float(np.nanmax([*curves.values()])), 0.99)
    axes.set_ylim(lowest - 0.05 * (1 - lowest), 1 + 0.02 * (1 - lowest))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def det_plot(curves: Mapping[str, Floats], genuine_pairs: int) -> Figure:
    """No false reject at all has no place on these axes, so it is drawn on a line of its own."""
    figure, axes = canvas("False-accept rate (%)", "False-reject rate (%)")
    none = 0.5 / max(genuine_pairs, 10)
    ticks = DET_TICKS[2 * none < DET_TICKS]
    axes.set_xticks(_probit(DET_TICKS), [f"{100 * tick:g}" for tick in DET_TICKS], fontsize=8)
    labels = ["None", *(f"{100 * tick:g}" for tick in ticks)]
    axes.set_yticks(_probit(np.append(none, ticks)), labels, fontsize=8)
    drawn = {method: _probit(np.maximum(rejects, none)) for method, rejects in curves.items()}
    _lines(axes, _probit(CURVE_RATES), drawn)
    first = CURVE_RATES[np.isfinite(curves["svm"])][0]
    worst = max(0.2, float(np.nanmax([*curves.values()])))
    axes.set_xlim(_probit(np.array([min(first, 0.05), 0.8])))
    axes.set_ylim(_probit(np.array([none / 1.5, min(worst + 0.02, 0.99)])))
    return figure


def histograms(trials: Trials) -> Figure:
    figure, axes = canvas("SVM score", "Share of that kind of pair", yscale="log")
    edges = np.histogram_bin_edges(trials.scores.astype(np.float64), 60)
    for name, colour, kind in (
        ("Different people", DIFFERENT, ~trials.same),
        ("Same person", SAME, trials.same),
    ):
        shares = np.histogram(trials.scores[kind], edges)[0] / kind.sum()
        axes.stairs(shares, edges, fill=True, alpha=0.55, color=colour, label=name)
    axes.legend()
    return figure


def rank_plot(curves: Mapping[str, Floats], people: int) -> Figure:
    shown = {method: shares[:people] for method, shares in curves.items()}
    return _identified("Rank", np.arange(1, len(shown["svm"]) + 1), shown)


def components_plot(points: Mapping[int, Mapping[str, float]]) -> Figure:
    methods = next(iter(points.values()))
    curves = {method: np.array([point[method] for point in points.values()]) for method in methods}
    return _identified("Number of eigenfeatures", np.array(list(points)), curves)


def eigenfaces(projection: Projection, as_picture: Callable[[Floats], Floats]) -> Figure:
    figure = Figure(figsize=(5.6, 4.2), layout="constrained")
    pictures = {"Mean": projection.mean}
    pictures |= {str(n): axis for n, axis in enumerate(projection.axes.T[:14], 1)}
    for place, (title, vector) in enumerate(pictures.items(), 1):
        axes = figure.add_subplot(3, 5, place)
        axes.imshow(as_picture(vector), cmap="gray")
        axes.set_title(title, fontsize=9)
        axes.set_axis_off()
    return figure


def spectrum(eigenfeatures: Floats) -> Figure:
    figure, axes = canvas("Eigenfeature", "Share of the variance in the test photos")
    variances = eigenfeatures.var(axis=0)
    axes.bar(np.arange(1, len(variances) + 1), variances / variances.sum(), 1, color=SAME)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _identified(across: str, x: Any, curves: Mapping[str, Floats]) -> Figure:
    figure, axes = canvas(across, "Probes identified")
    _lines(axes, x, curves, marker=".")
    axes.legend(loc="lower right")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.005))
    return figure


def _lines(axes: Any, x: Any, curves: Mapping[str, Floats], **style: Any) -> None:
    for method, y in curves.items():
        axes.plot(x, y, label=METHODS[method], **STYLES[method], **style)
    axes.legend()


def _probit(shares: Floats) -> Floats:
    inside = np.clip(shares, 1e-9, 1 - 1e-9)
    return np.array([NormalDist().inv_cdf(p) if np.isfinite(p) else np.nan for p in inside])
