"""One schema of every package's options, filled from flags, variables and a TOML file."""

import logging
import os
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import Field, PrivateAttr, ValidationError

from edgeface.camera.options import CameraOptions
from edgeface.decision.options import DecisionOptions
from edgeface.errors import EdgefaceError
from edgeface.gallery.options import GalleryOptions
from edgeface.mqtt.options import MqttOptions
from edgeface.options import Options
from edgeface.vision.options import VisionOptions

PREFIX = "EDGEFACE_"
CONFIG_VARIABLE = "EDGEFACE_CONFIG"
_OTHER_VARIABLES = (CONFIG_VARIABLE, "EDGEFACE_DATA_DIR")
_MAX_CONFIG_BYTES = 1_000_000


class ModelOptions(Options):
    model: Path | None = Field(
        default=None,
        description="A file made by `edgeface export`. Default: the model in the package.",
    )


class Settings(
    GalleryOptions, ModelOptions, VisionOptions, DecisionOptions, CameraOptions, MqttOptions
):
    """Every setting, under one flat set of names."""

    _file: Path | None = PrivateAttr(None)

    @property
    def file(self) -> Path | None:
        """The config file that was read."""
        return self._file


class SettingsError(EdgefaceError):
    """Everything that is wrong with the settings. It never quotes a value: that may be a secret."""


class _Given(NamedTuple):
    value: Any
    where: str


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Flags (None is "not given") win over `EDGEFACE_*` variables, and those over the file."""
    file = config or os.environ.get(CONFIG_VARIABLE)
    problems: list[str] = []
    given = _from_file(Path(file), problems) if file else {}
    given |= _from_environment(problems)
    given |= {
        name: _Given(_as_path(name, value, Path()), name)
        for name, value in flags.items()
        if value is not None
    }
    problems += [f"{name}: {_unknown(name)}" for name in given if name not in Settings.model_fields]
    values = {name: one.value for name, one in given.items() if name in Settings.model_fields}
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        problems += dict.fromkeys(_describe(fault, given) for fault in _faults(error, values))
    if problems:
        raise SettingsError("\n  ".join(["The settings need fixing:", *problems]))
    settings._file = Path(file).absolute() if file else None
    return settings


def _from_file(file: Path, problems: list[str]) -> dict[str, _Given]:
    given = {}
    for name, value in _read_toml(file).items():
        if isinstance(value, dict):
            problems.append(f"[{name}] in {file}: there are no sections. Delete that line.")
        elif name not in Settings.model_fields:
            problems.append(f"{name} in {file}: {_unknown(name)}")
        elif isinstance(value, bool) and Settings.model_fields[name].annotation in (int, float):
            problems.append(f"{name} in {file}: Input should be a number.")
        else:
            given[name] = _Given(_as_path(name, value, file.parent), f"{name} in {file}")
    return given


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        with file.open("rb") as opened:
            content = opened.read(_MAX_CONFIG_BYTES + 1)
        if len(content) > _MAX_CONFIG_BYTES:
            raise SettingsError(f"{file} is over 1 MB, so it is not a config file.")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"Cannot read the config file {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise SettingsError(f"{file} is nested too deeply to be a config file.") from None
    except ValueError as error:
        raise SettingsError(
            f"{file} is not valid TOML: {error}. Write one setting a line, with text in straight "
            'quotes, such as: device = "front-door"'
        ) from None


def _from_environment(problems: list[str]) -> dict[str, _Given]:
    names = {PREFIX + name.upper(): name for name in Settings.model_fields}
    suffixes = [variable.removeprefix(PREFIX) for variable in (*names, *_OTHER_VARIABLES)]
    given = {}
    for variable, value in os.environ.items():
        if not value or not variable.upper().startswith(PREFIX) or variable in _OTHER_VARIABLES:
            continue
        if name := names.get(variable):
            given[name] = _Given(_as_path(name, value, Path()), variable)
        elif near := get_close_matches(variable[len(PREFIX) :].upper(), suffixes, 1, 0.8):
            problems.append(f"{variable}: no such setting. Did you mean {PREFIX}{near[0]}?")
        else:
            logging.getLogger(__name__).warning("%s is not a setting, and is ignored.", variable)
    return given


def _as_path(name: str, value: Any, base: Path) -> Any:
    """In a path setting, expand `~` and start from `base`. An empty one is left to be refused."""
    field = Settings.model_fields.get(name)
    is_path = field and Path in (field.annotation, *get_args(field.annotation))
    if not is_path or not isinstance(value, str | Path):
        return value
    if value == "" or "\0" in str(value):
        return b""  # pydantic would take "" for the current folder
    return base / os.path.expanduser(value)  # noqa: PTH111 (Path's own raises on an unknown user)


def _unknown(name: str) -> str:
    near = get_close_matches(name.lower(), Settings.model_fields, n=1)
    advice = f"Did you mean {near[0]}?" if near else "docs/settings.md lists them all."
    return f"no such setting. {advice}"


def _faults(error: ValidationError, values: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """A bad value stops the checks across fields, so those run again on the good values."""
    yield from error.errors()
    bad = {fault["loc"][0] for fault in error.errors() if fault["loc"]}
    try:
        Settings.model_validate({name: values[name] for name in values.keys() - bad})
    except ValidationError as further:
        yield from further.errors()


def _describe(fault: Mapping[str, Any], given: Mapping[str, _Given]) -> str:
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "path_type":
        message = "Input should be a path, in quotes and not empty"
    return f"{given[fault['loc'][0]].where}: {message}." if fault["loc"] else f"{message}."
