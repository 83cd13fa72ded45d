"""The console is on while one file exists. A daemon with it off imports only this module."""

from pathlib import Path


def setup_file(state_dir: Path) -> Path:
    return state_dir / "console.json"
