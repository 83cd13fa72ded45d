"""Where scores and thresholds go in the plot, in per cent from its top left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edgeface.gallery.log import Entry

FEWEST_SLOTS = 10


@dataclass(frozen=True)
class Mark:
    entry: Entry
    left: float
    right: float
    score: float
    threshold: float


@dataclass(frozen=True)
class ScorePlot:
    marks: Sequence[Mark]  # oldest first
    ticks: dict[str, float]


def plot(entries: Sequence[Entry]) -> ScorePlot | None:
    """Of entries that come newest first. None if no face was scored in any."""
    scored = [each for each in reversed(entries) if _is_scored(each)]
    if not scored:
        return None
    values = [each[name] for each in scored for name in ("score", "threshold")]
    step = _step(max(values) - min(values))
    low, high = math.ceil(min(values) / step) - 1, math.floor(max(values) / step) + 1

    def height(value: float) -> float:
        return round(100 * (high - value / step) / (high - low), 2)

    slot = 100 / max(len(scored), FEWEST_SLOTS)
    marks = [
        Mark(each, i * slot, (i + 1) * slot, height(each["score"]), height(each["threshold"]))
        for i, each in enumerate(scored)
    ]
    return ScorePlot(marks, {f"{i * step:g}": height(i * step) for i in range(low, high + 1)})


def _is_scored(entry: Entry) -> bool:
    pair = entry["score"], entry["threshold"]
    return all(value is not None and math.isfinite(value) for value in pair)


def _step(span: float) -> float:
    """A round number that divides the span about four times."""
    rough = max(span, 0.04) / 4
    power = 10.0 ** math.floor(math.log10(rough))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
