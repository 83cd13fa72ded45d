"""The base of every package's settings."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict

Part = TypeVar("Part", bound="Options")


class Options(BaseModel):
    """Frozen, strict about unknown names, and documented by each field's description."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,
    )

    def only(self, part: type[Part]) -> Part:
        """Just those of these options that belong to `part`."""
        names = part.model_fields.keys()
        values = {name: getattr(self, name) for name in names}
        return part.model_construct(self.model_fields_set & names, **values)
