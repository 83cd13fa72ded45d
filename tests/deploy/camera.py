"""A network camera. It prints its URL, then shows each photo that stdin names."""

import sys
from pathlib import Path

from tests.daemon.stage import Stage

if __name__ == "__main__":
    stage = Stage((320, 240))
    print(stage.url, flush=True)
    for line in sys.stdin:
        stage.show(Path(line.rstrip("\n")))
