"""Which model's calibration vouches for the false-accept rates that were asked for."""

from edgeface.decision.options import DecisionOptions
from edgeface.errors import EdgefaceError
from edgeface.model.file import DEFAULT_PATH, Model
from edgeface.recognizer.matcher import Rates

# Past this, a calibration on one site's photos says too little about faces and light it never saw.
TRUSTED_ALONE = 1e-3
# Frames are weighed together, but an attempt can end early. That is worth this many tries.
TRIES_PER_ATTEMPT = 2


class OperatingPoint:
    def __init__(self, model: Model, options: DecisionOptions) -> None:
        self._model = model
        verify, identify = options.verify_false_accept_rate, options.identify_false_accept_rate
        self._asked = min(verify, identify)
        self.per_photo = Rates(verify, identify)
        self.per_attempt = Rates(
            verify / TRIES_PER_ATTEMPT, identify / TRIES_PER_ATTEMPT / options.attempts_per_visit
        )
        self.shipped: Model | None = None
        if model.face_space == "sface" and model.detector == "yunet":
            self.shipped = model if model.path == DEFAULT_PATH else Model()
        alone = self._asked >= max(model.calibration.strictest_rate, TRUSTED_ALONE)
        other = self.shipped is not None and self.shipped.id != model.id
        self.guard = self.shipped if other and not alone else None

    @property
    def strictest_rate(self) -> float:
        return (self.guard or self._model).calibration.strictest_rate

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
