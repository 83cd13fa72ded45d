"""The SVM against PCA with L2 in the pixels face space: the tables of docs/training.md.

EDGEFACE_DATA_DIR=... python -m benchmarks.paper [SET...]
"""

import os
import sys
from pathlib import Path

from edgeface.evaluation.options import EvaluationOptions
from edgeface.evaluation.request import Request, carry_out
from edgeface.evaluation.result import Evaluation
from edgeface.settings import load_settings
from edgeface.training.options import TrainingOptions

FRONTAL_LIGHT = "*A+000E+00*"
RUNS = [
    ("yale-b", "splits", {}),
    ("yale-b", "splits", {"scaling": "none", "length": "free"}),
    ("yale-b", "paper", {}),
    ("orl", "splits", {}),
    ("gatech", "splits", {}),
    ("lfw", "splits", {}),
]
METHODS = ("svm", "pca_l2", "scaled_l2")


def run(name: str, protocol: str, choices: dict[str, str]) -> Evaluation:
    yale = name == "yale-b"
    options = EvaluationOptions(protocol=protocol, gallery=FRONTAL_LIGHT if yale else "*")
    training = TrainingOptions(face_space="pixels", components=30, **choices)
    folder = Path(os.environ["EDGEFACE_DATA_DIR"], name)
    return carry_out(Request(folder, options, training, load_settings(), aligned=yale))


def show(result: Evaluation) -> None:
    closed = result.tables["identification"]
    equal_error = [result.tables["gallery"].figures[method]["eer"] for method in METHODS]
    rank_1 = [closed.figures[method]["rank_1"] for method in METHODS]
    print(f"  {closed.counts}, {result.splits} splits")
    for title, figures, ratio in (
        ("EER", equal_error, equal_error[0].value / equal_error[1].value),
        ("rank 1", rank_1, (1 - rank_1[0].value) / (1 - rank_1[1].value)),
    ):
        cells = (
            f"{method} {each.value:.1%} ({each.low:.1%} to {each.high:.1%})"
            for method, each in zip(METHODS, figures, strict=True)
        )
        print(f"  {title}: {', '.join(cells)}; error ratio {ratio:.2f}", flush=True)


if __name__ == "__main__":
    for name, protocol, choices in RUNS:
        if name in (sys.argv[1:] or [name]):
            print(name, protocol, choices or "")
            show(run(name, protocol, choices))
