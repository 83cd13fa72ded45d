"""`edgeface enroll`."""

import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from edgeface.cli.flags import Aligned, Config, ModelPath, StateDir, WeightsDir
from edgeface.errors import EdgefaceError
from edgeface.recognizer.guidance import PATIENCE_S, Check, look_alike_warning, pose_to_ask_for
from edgeface.tables import printable

if TYPE_CHECKING:
    from edgeface.gallery.store import Gallery
    from edgeface.recognizer.enrolment import Enrolment
    from edgeface.settings import Settings
    from edgeface.vision.face import Image

Allow = Annotated[list[Check] | None, Option(help="Overrule a check. May be repeated.")]
Force = Annotated[bool, Option("--force", help="Overrule every check.")]
ReplaceOdd = Annotated[
    bool,
    Option("--replace-odd", help="Drop enrolled faces that do not match most of the person's."),
]


def enroll(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Who it is.")] = None,
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="Photos, videos or folders of them."),
    ] = None,
    folder: Annotated[
        Path | None,
        Option(metavar="FACES", help="Enrol each subfolder and each loose photo under its name."),
    ] = None,
    camera: Annotated[bool, Option("--camera", help="Take the faces from the camera.")] = False,
    source: Annotated[str | None, Option(help="The camera, if not the configured one.")] = None,
    allow: Allow = None,
    force: Force = False,
    replace_odd: ReplaceOdd = False,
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

    settings = load_settings(
        config, model=model, state_dir=state_dir, weights_dir=weights_dir, source=source
    )
    recognizer = Recognizer(settings, origin="command")
    how: dict[str, Any] = {"allow": [*Check] if force else allow or [], "replace_odd": replace_odd}
    enrolments: Iterable[Enrolment]
    if folder:
        enrolments = recognizer.enroll_folder(folder, aligned=aligned, **how)
    elif files:
        enrolments = [recognizer.enroll(str(name), files, aligned=aligned, **how)]
    else:
        with closing(_camera_frames(settings)) as frames:
            enrolments = [recognizer.enroll_frames(str(name), frames, _guide(), **how)]
    report(enrolments, recognizer.gallery)


def report(enrolments: Iterable["Enrolment"], gallery: "Gallery") -> None:
    complete, dropped = True, False
    for enrolment in enrolments:
        print(*map(printable, _lines(enrolment)), sep="\n", flush=True)
        for other in enrolment.look_alikes:
            print(f"Warning: {look_alike_warning(enrolment.name, other)}", file=sys.stderr)
        complete &= enrolment.complete
        dropped |= bool(enrolment.replaced)
    if dropped:
        from edgeface.site.status import confirmation

        if confirmed := confirmation(gallery):
            print(confirmed)
    if not complete:
        raise Exit(1)


def _camera_frames(settings: "Settings") -> Generator[tuple[float, "Image"], None, None]:
    from edgeface.camera.camera import frames_for
    from edgeface.camera.socket import open_shared_camera

    with open_shared_camera(settings, settings.state_dir, settings.device) as camera:
        yield from frames_for(camera, PATIENCE_S)


def _guide() -> Callable[[float, str | None], None]:
    said, said_at = "", 0.0

    def guide(done: float, advice: str | None) -> None:
        nonlocal said, said_at
        text = advice or pose_to_ask_for(done)
        if text != said and time.monotonic() - said_at > 1:
            said, said_at = text, time.monotonic()
            print(f"{done:4.0%}  {text}", file=sys.stderr)

    return guide


def _lines(enrolment: "Enrolment") -> Iterator[str]:
    for outcome in enrolment.outcomes:
        detail = f": {outcome.detail}" if outcome.detail else ""
        # Overruling a mismatch would keep the odd face, so its replacement is offered instead.
        check = None if enrolment.odd_faces and outcome.check is Check.MISMATCH else outcome.check
        overrule = f" (overrule with --allow {check})" if check else ""
        yield f"{outcome.status:9}  {outcome.source}{detail}{overrule}"
    for face in enrolment.odd_faces:
        yield f"{'odd':9}  enrolled face {face.id}: it does not match most of this person's photos"
    yield from (f"{'dropped':9}  enrolled face {face_id}" for face_id in enrolment.replaced)
    if person := enrolment.person:
        yield f"{person.name} has {person.faces} face{'s' * (person.faces != 1)} enrolled."
    else:
        yield f"{enrolment.name} was not enrolled."
    if enrolment.odd_faces:
        yield (
            f"If what is marked odd does not show {enrolment.name}, run this again with "
            "--replace-odd to drop it. If all are the same person, use --allow mismatch."
        )
    elif person and any(outcome.check is Check.MISMATCH for outcome in enrolment.outcomes):
        yield (
            "If an enrolled face is the wrong one, find its id with `edgeface gallery show`, "
            "and use `edgeface gallery drop-face`."
        )
