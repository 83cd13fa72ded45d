"""The `edgeface` command."""

import gc
import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from edgeface import __version__
from edgeface.cli.flags import Config
from edgeface.errors import EdgefaceError

# Each command's module, in the order of the help. Only the one that is asked for is imported.
COMMANDS = {
    "demo": "demo",
    "prepare": "prepare",
    "enroll": "enroll",
    "verify": "faces",
    "identify": "faces",
    "run": "run",
    "log": "log",
    "visits": "visits",
    "doctor": "doctor",
    "export": "export",
    "evaluate": "evaluate",
    "gallery": "gallery",
    "console": "console",
    "key": "key",
    "site": "site",
}
MATRIX_COMMANDS = ("export", "evaluate")


def _build_app(asked: str) -> typer.Typer:
    app = typer.Typer(
        name="edgeface",
        callback=_before_any_command,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # its tracebacks can show local variables
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in [asked] if asked in COMMANDS else COMMANDS:
        module = import_module(f"edgeface.cli.{COMMANDS[name]}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(getattr(module, name))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"edgeface {__version__}")
        raise typer.Exit


def _before_any_command(
    config: Config = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Print the version."),
    ] = False,
) -> None:
    """Face verification for a door, with a stated false-accept rate."""
    if config:
        os.environ["EDGEFACE_CONFIG"] = str(config)


def main() -> None:
    asked = "".join(sys.argv[1:2])
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    # On small arrays, these libraries' own threads only spin and compete with ours.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    if not set(MATRIX_COMMANDS) & set(sys.argv[1:4]):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # names are any text, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        _build_app(asked)()
    except (EdgefaceError, OSError) as error:
        print(f"edgeface: {error}", file=sys.stderr)
        sys.exit(2)
