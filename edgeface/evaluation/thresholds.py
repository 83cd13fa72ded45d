"""Whether a model's thresholds, chosen on other people, keep their promise on these."""

from collections.abc import Iterator
from dataclasses import dataclass

from edgeface.arrays import Floats
from edgeface.evaluation.figures import FALSE_ACCEPT_RATES
from edgeface.evaluation.trials import Trials
from edgeface.model.calibration import Calibration


@dataclass(frozen=True)
class AtThreshold:
    asked: float
    false_accepts: int
    false_accept_rate: float
    false_rejects: int
    false_reject_rate: float


def at_thresholds(
    trials: Trials, quality: Floats, calibration: Calibration
) -> Iterator[AtThreshold]:
    """One photo against one photo, at each rate that the model supports."""
    qualities = quality[trials.second], quality[trials.first]
    for rate in FALSE_ACCEPT_RATES.values():
        if rate >= calibration.strictest_rate:
            accepted = trials.scores >= calibration.threshold(rate, 1, *qualities)
            let_in, kept_out = accepted[~trials.same], ~accepted[trials.same]
            yield AtThreshold(
                rate,
                int(let_in.sum()),
                float(let_in.mean()),
                int(kept_out.sum()),
                float(kept_out.mean()),
            )
