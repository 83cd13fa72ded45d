"""The false-accept rates that were asked for, and whether the model can vouch for them."""

from edgeface.decision.options import DecisionOptions
from edgeface.errors import EdgefaceError
from edgeface.model.file import Model
from edgeface.recognizer.matcher import Rates

# Frames are weighed together, but an attempt can end early. That is worth this many tries.
TRIES_PER_ATTEMPT = 2


class OperatingPoint:
    def __init__(self, model: Model, options: DecisionOptions) -> None:
        verify, identify = options.verify_false_accept_rate, options.identify_false_accept_rate
        self._asked = min(verify, identify)
        self.per_photo = Rates(verify, identify)
        self.per_attempt = Rates(
            verify / TRIES_PER_ATTEMPT, identify / TRIES_PER_ATTEMPT / options.attempts_per_visit
        )
        self.strictest_rate = model.judge.calibration.strictest_rate

    @property
    def kept(self) -> bool:
        return self._asked >= self.strictest_rate

    def require(self) -> None:
        if not self.kept:
            raise EdgefaceError(
                f"This model's data supports a false-accept rate of {self.strictest_rate:g} at "
                f"the strictest, and {self._asked:g} was asked for. Use another model, or set "
                f"verify_false_accept_rate and identify_false_accept_rate to at least that."
            )
