"""Put checked weights into RELEASE/weights. For install.sh.

fetch_weights.py RELEASE [FOLDER...]

Whatever none of the folders holds is downloaded.
"""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

from edgeface.vision.options import VisionOptions
from edgeface.vision.spaces import face_space
from edgeface.vision.weights import WeightsError, obtain


def fetch(release: Path, folders: list[Path]) -> None:
    wanted = face_space("sface").needs("yunet", liveness=True)
    (release / "weights").mkdir(exist_ok=True)
    for folder in folders:
        for weights in wanted:
            with suppress(WeightsError):
                (found,) = obtain([weights], VisionOptions(weights_dir=folder))
                shutil.copyfile(found, release / "weights" / found.name)
    for path in obtain(wanted, VisionOptions(cache_dir=release)):
        path.chmod(0o644)


if __name__ == "__main__":
    try:
        fetch(Path(sys.argv[1]), [Path(folder) for folder in sys.argv[2:]])
    except WeightsError as error:
        needed = str(error).rpartition("\n")[0]
        sys.exit(f"{needed}\nDownload them into a folder, and run this again with --weights FOLDER")
