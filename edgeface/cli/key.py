"""`edgeface key`."""

import sys
from typing import Annotated

import typer

from edgeface.cli.flags import Config, StateDir, Yes


def key(
    replace: Annotated[
        bool, typer.Option("--replace", help="Make a new key. The old one stops working at once.")
    ] = False,
    yes: Yes = False,
    state_dir: StateDir = None,
    config: Config = None,
) -> None:
    """Print the secret key that signs this door's decisions."""
    from edgeface.mqtt.signing import read_key
    from edgeface.settings import load_settings

    folder = load_settings(config, state_dir=state_dir).state_dir
    if replace and not yes and sys.stdin and sys.stdin.isatty():
        question = "No blueprint or reader will unlock until you give it the new key. Replace it?"
        typer.confirm(question, abort=True, err=True)
    print(read_key(folder, renew=replace))
