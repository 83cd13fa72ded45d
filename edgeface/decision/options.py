"""Settings for deciding."""

from typing import Self

from pydantic import Field, model_validator

from edgeface.options import Options

LOOSEST_SAFE_RATE = 1e-2


class DecisionOptions(Options):
    verify_false_accept_rate: float = Field(
        default=1e-4,
        gt=0,
        le=0.5,
        description="How often a false claim may be accepted, per claim.",
    )
    identify_false_accept_rate: float = Field(
        default=1e-3,
        gt=0,
        le=0.5,
        description="How often a stranger may be taken for any member, per visit.",
    )
    allow_unsafe_rates: bool = Field(
        default=False,
        description="Allow rates looser than 0.01. For experiments, never for a lock.",
    )
    watch: bool = Field(
        default=True, description="Identify whoever comes into view, without a claim."
    )
    attempts_per_visit: int = Field(
        default=3,
        ge=1,
        le=10,
        description="Attempts in all for someone who stays in view while watching.",
    )
    retry_after_s: float = Field(
        default=2, ge=0.5, le=60, description="The pause between a visit's attempts."
    )
    claim_timeout_s: float = Field(
        default=5, ge=0.5, le=60, description="A claim is answered within this time."
    )
    decision_valid_s: float = Field(
        default=5, ge=0.5, le=60, description="The time from a decision to its `expires`."
    )
    lockout_failures: int = Field(
        default=5,
        ge=1,
        le=100,
        description="This many `no_match` or `not_live` claims in a row lock that person out.",
    )
    lockout_s: float = Field(default=30, ge=1, le=86400, description="How long a lockout lasts.")
    learn_at_door: bool = Field(
        default=True,
        description="Keep a few vectors, never pictures, from clear and live accepts on claims, "
        "so that members are refused less often.",
    )

    @model_validator(mode="after")
    def _refuse_unsafe_rates(self) -> Self:
        unsafe = [
            f"{name} = {rate:g} lets in 1 stranger in {1 / rate:.0f}"
            for name in ("verify_false_accept_rate", "identify_false_accept_rate")
            if (rate := getattr(self, name)) > LOOSEST_SAFE_RATE
        ]
        if unsafe and not self.allow_unsafe_rates:
            raise ValueError(
                f"{' and '.join(unsafe)}, which is unsafe. Use {LOOSEST_SAFE_RATE:g} or less, "
                "or set allow_unsafe_rates = true for an experiment"
            )
        return self
