"""The `edgeface` command."""

import io
import os
import sys
from typing import Annotated

import typer

from edgeface import __version__
from edgeface.cli import (
    console,
    demo,
    doctor,
    enroll,
    evaluate,
    export,
    faces,
    gallery,
    log,
    prepare,
    run,
)
from edgeface.cli.flags import Config
from edgeface.errors import EdgefaceError

app = typer.Typer(
    name="edgeface",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show local variables
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

# One line for each command, in the order that the help lists them.
app.command("demo")(demo.demo)
app.command("enroll")(enroll.enroll)
app.command("verify")(faces.verify)
app.command("identify")(faces.identify)
app.command("prepare")(prepare.prepare)
app.command("export")(export.export)
app.command("evaluate")(evaluate.evaluate)
app.command("run")(run.run)
app.command("log")(log.log)
app.command("doctor")(doctor.doctor)
app.add_typer(gallery.app, name="gallery")
app.add_typer(console.app, name="console")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"edgeface {__version__}")
        raise typer.Exit


@app.callback()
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
    if isinstance(sys.stdout, io.TextIOWrapper):  # names are any text, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except (EdgefaceError, OSError) as error:
        print(f"edgeface: {error}", file=sys.stderr)
        sys.exit(2)
