"""The threshold that keeps a false-accept rate."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Calibration:
    log_rates: list[float]  # ascending
    scores: list[float]
    strictest_rate: float
    clear_lead: float

    def threshold(
        self, rate: float, photos: Any = 1, quality: Any = np.inf, enrolled_quality: Any = np.inf
    ) -> Any:
        return np.interp(np.log10(rate), self.log_rates, self.scores) + np.zeros_like(photos)

    @property
    def same_face(self) -> float:
        return float(self.threshold(3e-4))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    def from_json(text: str) -> "Calibration":
        return Calibration(**json.loads(text))
