"""The base of every room's settings."""

from pydantic import BaseModel, ConfigDict


class Options(BaseModel):
    """Frozen, strict about unknown names, and documented by each field's description."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,
    )
