"""`edgeface enroll`."""

import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from edgeface.cli.flags import Aligned, Config, ModelPath, StateDir, WeightsDir
from edgeface.errors import EdgefaceError
from edgeface.recognizer.checks import Check
from edgeface.recognizer.guidance import PATIENCE_S, look_alike_warning, pose_to_ask_for
from edgeface.tables import printable

if TYPE_CHECKING:
    from edgeface.recognizer.api import Recognizer
    from edgeface.recognizer.enrolment import Enrolment


def enroll(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Who it is.")] = None,
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="Photos, videos or folders of photos."),
    ] = None,
    folder: Annotated[
        Path | None, Option(metavar="FACES", help="Enrol each subfolder under its name.")
    ] = None,
    camera: Annotated[bool, Option("--camera", help="Take the faces from the camera.")] = False,
    source: Annotated[str | None, Option(help="The camera, if not the configured one.")] = None,
    allow: Annotated[list[Check] | None, Option(help="Overrule a check. May be repeated.")] = None,
    force: Annotated[bool, Option("--force", help="Overrule every check.")] = False,
    aligned: Aligned = False,
    model: ModelPath = None,
    state_dir: StateDir = None,
    weights_dir: WeightsDir = None,
    config: Config = None,
) -> None:
    """Add a person to the gallery, or add faces to one. Three varied photos are a good start."""
    if bool(files) + bool(folder) + camera != 1 or (name is None) != bool(folder):
        raise EdgefaceError("Give NAME and FILE..., or NAME --camera, or --folder FACES.")
    from edgeface.recognizer.api import Recognizer
    from edgeface.settings import load_settings

    recognizer = Recognizer(
        load_settings(
            config, model=model, state_dir=state_dir, weights_dir=weights_dir, source=source
        )
    )
    allowed = [*Check] if force else allow or []
    if folder:
        _report(recognizer.enroll_folder(folder, aligned=aligned, allow=allowed))
    elif files:
        _report([recognizer.enroll(str(name), files, aligned=aligned, allow=allowed)])
    else:
        _report([_from_camera(recognizer, str(name), allowed)])


def _from_camera(recognizer: "Recognizer", name: str, allowed: list[Check]) -> "Enrolment":
    from edgeface.camera.frames import frames_for
    from edgeface.camera.socket import open_shared_camera

    said, said_at = "", 0.0

    def guide(done: float, advice: str | None) -> None:
        nonlocal said, said_at
        text = advice or pose_to_ask_for(done)
        if text != said and time.monotonic() - said_at > 1:
            said, said_at = text, time.monotonic()
            print(f"{done:4.0%}  {text}", file=sys.stderr)

    settings = recognizer.settings
    with open_shared_camera(settings, settings.state_dir, settings.device) as camera:
        frames = frames_for(camera, PATIENCE_S)
        return recognizer.enroll_frames(name, frames, guide, allow=allowed)


def _report(enrolments: Iterable["Enrolment"]) -> None:
    statuses = set()
    for enrolment in enrolments:
        print(*map(printable, _lines(enrolment)), sep="\n", flush=True)
        for other in enrolment.look_alikes:
            print(f"Warning: {look_alike_warning(enrolment.name, other)}", file=sys.stderr)
        statuses |= {outcome.status for outcome in enrolment.outcomes}
    if "refused" in statuses:
        raise Exit(1)


def _lines(enrolment: "Enrolment") -> Iterator[str]:
    for outcome in enrolment.outcomes:
        detail = f": {outcome.detail}" if outcome.detail else ""
        overrule = f" (overrule with --allow {outcome.check})" if outcome.check else ""
        yield f"{outcome.status:9}  {outcome.source}{detail}{overrule}"
    if person := enrolment.person:
        yield f"{person.name} has {person.faces} face{'s' * (person.faces != 1)} enrolled."
    else:
        yield f"{enrolment.name} was not enrolled."
