"""One self-contained HTML page. It names photos, and shows none."""

import base64
import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from edgeface.errors import EdgefaceError
from edgeface.evaluation import margins, plots
from edgeface.evaluation.options import EvaluationOptions
from edgeface.evaluation.protocols import disjoint_split
from edgeface.evaluation.result import Evaluation, Example, label
from edgeface.evaluation.study import SWEEP_PAIRS, fit_plane, rank_1_by_components
from edgeface.evaluation.wording import TITLES, introduction, sheets
from edgeface.vision.spaces import face_space

WORST = 10
MISSED_SHOWN = 50


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    png: str  # base64


def render(result: Evaluation, options: EvaluationOptions) -> str:
    pictures, notes = list(_results(result)), list(result.notes)
    try:
        for picture in _studies(result.example, options):
            pictures.append(picture)
    except EdgefaceError as error:
        notes.append(f"Some pictures need training of their own, and are left out. {error}")
    pages = Environment(
        loader=PackageLoader("edgeface.evaluation", "."), autoescape=True, undefined=StrictUndefined
    )
    return pages.get_template("report.html").render(
        name=result.folder.resolve().name,
        introduction=introduction(result),
        notes=notes,
        sheets=list(sheets(result)),
        pictures=pictures,
        worst={
            "Different people with the highest scores": _worst(result, same=False),
            "Same person with the lowest scores": _worst(result, same=True),
        },
        missed=[(label(file, result.folder), why) for file, why in result.missed[:MISSED_SHOWN]],
        more_missed=max(0, len(result.missed) - MISSED_SHOWN),
    )


def _results(result: Evaluation) -> Iterator[Plot]:
    widest = "all_pairs" if "all_pairs" in result.tables else "gallery"
    curves, closed = result.tables[widest].curves, result.tables["identification"]
    example, source = result.example, f"{TITLES[widest]}."
    yield _picture("ROC", f"{source} Higher is better.", plots.roc_plot(curves))
    genuine = result.tables[widest].counts["same_person_pairs"] * result.splits
    yield _picture("DET", f"{source} Lower is better.", plots.det_plot(curves, genuine))
    yield _picture("Score histograms", source, plots.histograms(example.trials))
    yield _picture(
        "Rank curve",
        "How often the right person is among the best so many.",
        plots.rank_plot(closed.curves, closed.counts["people"]),
    )
    if as_picture := face_space(example.options.face_space).picture:
        caption = "The mean face and the leading axes of PCA."
        yield _picture("Eigenfaces", caption, plots.eigenfaces(example.projection, as_picture))
    else:
        features = example.projection.eigenfeatures(example.split.test.vectors)
        caption = "Eigenfaces are pictures only in the pixels face space. These are their sizes."
        yield _picture("Eigenfeatures", caption, plots.spectrum(features))


def _studies(example: Example, options: EvaluationOptions) -> Iterator[Plot]:
    split, trained_on = example.split, "the first split"
    if split.training is None:
        split = disjoint_split(split.test, options, example.options.seed)
        trained_on = "half of these people, with the model's options"
    if points := rank_1_by_components(split, example.options):
        yield _picture(
            "Identification against the number of eigenfeatures",
            f"Rank 1. Each point is trained anew on {trained_on}, "
            f"from at most {SWEEP_PAIRS:,} pairs of each kind.",
            plots.components_plot(points),
        )
    plane = fit_plane(split, example.options)
    yield _picture(
        "Boundary and margins",
        "An illustration: the same kind of SVM, trained on just two standardised features. "
        "Free support vectors lie on a margin, and bounded ones inside it or on the wrong side.",
        margins.boundary_plot(plane),
    )
    caption = "The score of that SVM, with its boundary and margins. Higher means more alike."
    yield _picture("Score surface", caption, margins.surface_plot(plane))


def _worst(result: Evaluation, same: bool) -> list[tuple[str, str, float]]:
    trials, files = result.example.trials, result.example.split.test.files
    rows = np.flatnonzero(trials.same == same)
    worst = trials.subset(rows[np.argsort(trials.scores[rows] * (1 if same else -1))[:WORST]])
    return [
        (label(files[first], result.folder), label(files[second], result.folder), float(score))
        for first, second, score in zip(worst.first, worst.second, worst.scores, strict=True)
    ]


def _picture(title: str, caption: str, figure: Figure) -> Plot:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
    return Plot(title, caption, base64.b64encode(png.getvalue()).decode())
