"""Running the real commands in a scratch folder, apart from the user's own settings."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from textwrap import indent

from edgeface.errors import EdgefaceError
from edgeface.settings import PREFIX


class Commands:
    def __init__(self, folder: Path, settings: Mapping[str, object]) -> None:
        self._folder = folder
        self._environment = {
            name: value for name, value in os.environ.items() if not name.upper().startswith(PREFIX)
        } | {PREFIX + name.upper(): str(value) for name, value in settings.items() if value}

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        print(f"\n$ edgeface {' '.join(arguments)}", flush=True)
        return subprocess.Popen(
            [sys.executable, "-m", "edgeface", *arguments],
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments: str) -> None:
        finish(self.start(*arguments))


def finish(process: subprocess.Popen[str]) -> None:
    """Wait for a command, and show its results. Its messages are shown only if it failed."""
    results, messages = process.communicate()
    print(indent(results, "  "), end="", flush=True)
    if process.returncode:
        raise EdgefaceError(f"That command failed:\n{indent(messages.rstrip(), '  ')}")
