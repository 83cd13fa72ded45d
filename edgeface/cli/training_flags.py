"""Flags made from an options schema, and progress, for `export` and `evaluate`."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import ValidationError
from typer import Option

from edgeface.errors import EdgefaceError
from edgeface.options import Options
from edgeface.tables import printable

Command = TypeVar("Command", bound=Callable[..., None])
Chosen = TypeVar("Chosen", bound=Options)


def with_flags(*schemas: type[Options]) -> Callable[[Command], Command]:
    """Replace a command's `**flags` with a flag for each field. One that is not given is None."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        added = [_flag(name, schema) for schema in schemas for name in schema.model_fields]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        command.__annotations__ |= {flag.name: flag.annotation for flag in added}
        return command

    return decorate


def validated(schema: type[Chosen], flags: Mapping[str, Any]) -> Chosen:
    given = {name: flags[name] for name in schema.model_fields if flags.get(name) is not None}
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        faults = (
            "".join(f"{_dashed(str(name))}: " for name in fault["loc"][:1])
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        )
        raise EdgefaceError(".\n".join(faults) + ".") from None


def say(message: str) -> None:
    """Progress. It can hold file names, so control characters are made harmless."""
    print(printable(message), file=sys.stderr, flush=True)


def _flag(name: str, schema: type[Options]) -> inspect.Parameter:
    field = schema.model_fields[name]
    kind: Any = field.annotation
    kind = get_args(kind)[0] if type(None) in get_args(kind) else kind
    choices = "|".join(get_args(kind)) if get_origin(kind) is Literal else None
    default = "" if field.default is None or kind is bool else f" Default: {field.default}."
    option = Option(_dashed(name), metavar=choices, help=f"{field.description}{default}")
    annotation = Annotated[(str if choices else kind) | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _dashed(name: str) -> str:
    return "--" + name.replace("_", "-")
