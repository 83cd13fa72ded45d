"""Raw scores as CSV: a row for each comparison and a column for each method."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from edgeface.evaluation.result import label
from edgeface.evaluation.trials import Trials

METHODS = ("svm", "pca_l2", "scaled_l2", "per_person_svm")
ROWS_PER_BLOCK = 100_000


class ScoresFile:
    def __init__(self, file: TextIO, folder: Path) -> None:
        self._writer, self._folder = csv.writer(file), folder
        self._writer.writerow(["split", "table", "first", "second", "same", *METHODS])

    def write(
        self, split: int, table: str, trials: Mapping[str, Trials], files: Sequence[Path]
    ) -> None:
        """Every method's trials are of the same pairs, in the same order."""
        names = np.array([_as_text(label(file, self._folder)) for file in files], object)
        pairs = trials["svm"]
        for start in range(0, len(pairs.same), ROWS_PER_BLOCK):
            block = slice(start, start + ROWS_PER_BLOCK)
            same = pairs.same[block].astype(int).tolist()
            scores = (
                [f"{s:.9g}" for s in trials[m].scores[block].tolist()]
                if m in trials
                else [""] * len(same)
                for m in METHODS
            )
            rows = zip(
                names[pairs.first[block]], names[pairs.second[block]], same, *scores, strict=True
            )
            self._writer.writerows((split, table, *row) for row in rows)


def _as_text(name: str) -> str:
    """Still the same path, but one that a spreadsheet does not take for a formula."""
    return name if name[0].isalnum() or name[0] == "/" else f"./{name}"
