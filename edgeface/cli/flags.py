"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Config = Annotated[Path | None, Option("--config", metavar="FILE", help="A TOML file of settings.")]
ModelPath = Annotated[
    Path | None, Option("--model", metavar="FILE", help="A model file in place of the default.")
]
StateDir = Annotated[
    Path | None, Option("--state-dir", metavar="FOLDER", help="Where the gallery and the log are.")
]
WeightsDir = Annotated[
    Path | None,
    Option("--weights-dir", metavar="FOLDER", help="Take the weights from here; download nothing."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Aligned = Annotated[
    bool, Option("--aligned", help="The images are tight, upright face crops: detect nothing.")
]
Csv = Annotated[bool, Option("--csv", help="Print CSV that is safe to open in a spreadsheet.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would change, and change nothing.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first. Only a terminal is asked.")]
