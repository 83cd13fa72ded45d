"""The outcome of an evaluation, as data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edgeface.arrays import Floats
from edgeface.evaluation.bootstrap import Estimate, estimate
from edgeface.evaluation.door import AtDoor, AtThreshold
from edgeface.evaluation.measure import Measured
from edgeface.evaluation.protocols import Split
from edgeface.evaluation.trials import Trials
from edgeface.recognizer.matcher import Rates
from edgeface.training.options import TrainingOptions
from edgeface.training.projection import Projection

JSON_VERSION = 1


@dataclass(frozen=True)
class Table:
    """The mean over splits. The dictionaries are keyed by method."""

    counts: dict[str, int]
    figures: dict[str, dict[str, Estimate]]
    curves: dict[str, Floats]

    @staticmethod
    def mean_of(splits: Sequence[Measured]) -> "Table":
        first = splits[0]
        counts = {name: round(np.mean([s.counts[name] for s in splits])) for name in first.counts}
        methods = [method for method in first.figures if all(method in s.figures for s in splits)]
        figures = {
            method: {
                name: estimate([s.figures[method][name] for s in splits], counts["people"])
                for name in first.figures[method]
            }
            for method in methods
        }
        drawn = [method for method in methods if method in first.curves]
        curves = {m: np.mean([s.curves[m] for s in splits], axis=0) for m in drawn}
        return Table(counts, figures, curves)


@dataclass(frozen=True)
class Example:
    """The first split, which the report's pictures show."""

    split: Split
    projection: Projection
    options: TrainingOptions
    trials: Trials  # the SVM's


@dataclass(frozen=True)
class Evaluation:
    folder: Path
    protocol: str
    splits: int
    model: str | None
    photos: int
    people: int
    missed: list[tuple[Path, str]]
    people_seen_in_training: int
    tables: dict[str, Table]
    notes: list[str]
    example: Example
    thresholds: Sequence[AtThreshold] = ()
    door: Sequence[AtDoor] = ()
    rates: Rates | None = None  # those of `door`

    def as_json(self) -> dict[str, Any]:
        plain = ("protocol", "splits", "model", "photos", "people", "people_seen_in_training")
        return {
            "version": JSON_VERSION,
            **{name: getattr(self, name) for name in plain},
            "training": self.example.options.model_dump(exclude_none=True),
            "failures_to_find_a_face": {
                "count": len(self.missed),
                "rate": len(self.missed) / self.photos,
                "files": [{"file": label(f, self.folder), "why": why} for f, why in self.missed],
            },
            "tables": {
                name: {"counts": table.counts, "methods": asdict(table)["figures"]}
                for name, table in self.tables.items()
            },
            "thresholds": [asdict(each) for each in self.thresholds],
            "door": [asdict(each) for each in self.door],
            "rates": asdict(self.rates) if self.rates else None,
            "notes": self.notes,
        }


def label(file: Path, folder: Path) -> str:
    return str(file.relative_to(folder) if file.is_relative_to(folder) else file)
