"""`edgeface verify` and `edgeface identify`."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from edgeface.cli.flags import Aligned, Config, Json, ModelPath, StateDir, WeightsDir
from edgeface.decision.reasons import IN_WORDS
from edgeface.decision.records import Reason
from edgeface.errors import EdgefaceError
from edgeface.tables import printable

if TYPE_CHECKING:
    from edgeface.recognizer.api import PhotoDecision, Recognizer

Photos = Annotated[list[Path], Argument(metavar="PHOTO...", help="Photos, or folders of them.")]


def verify(
    name: Annotated[str, Argument(metavar="NAME", help="An enrolled person.")],
    photos: Photos,
    as_json: Json = False,
    aligned: Aligned = False,
    model: ModelPath = None,
    state_dir: StateDir = None,
    weights_dir: WeightsDir = None,
    config: Config = None,
) -> None:
    """Say for each photo whether it shows this person."""
    recognizer = _open(config, model, state_dir, weights_dir)
    try:
        recognizer.gallery.get(name)
    except EdgefaceError as error:
        print(error, file=sys.stderr)
    _report(recognizer, recognizer.batch(photos, name, aligned=aligned), as_json)


def identify(
    photos: Photos,
    top: Annotated[
        int | None, Option(metavar="K", min=1, help="List the best K people. In JSON: 5.")
    ] = None,
    as_json: Json = False,
    aligned: Aligned = False,
    model: ModelPath = None,
    state_dir: StateDir = None,
    weights_dir: WeightsDir = None,
    config: Config = None,
) -> None:
    """Say for each photo which enrolled person it shows, if any."""
    recognizer = _open(config, model, state_dir, weights_dir)
    count = top or (5 if as_json else 0)
    _report(recognizer, recognizer.batch(photos, top=count, aligned=aligned), as_json)


def _open(
    config: Path | None, model: Path | None, state_dir: Path | None, weights_dir: Path | None
) -> "Recognizer":
    from edgeface.recognizer.api import Recognizer
    from edgeface.settings import load_settings

    return Recognizer(
        load_settings(config, model=model, state_dir=state_dir, weights_dir=weights_dir)
    )


def _report(
    recognizer: "Recognizer", decisions: Iterable[tuple[Path, "PhotoDecision"]], as_json: bool
) -> None:
    for problem in recognizer.problems():
        print(problem, file=sys.stderr)
    reasons = set()
    for file, decision in decisions:
        reasons.add(decision.reason)
        if decision.reason is Reason.ERROR:
            print(printable(f"edgeface: {decision.detail}"), file=sys.stderr)
        if as_json:
            print(json.dumps(decision.as_dict() | {"file": str(file)}))
        elif decision.reason is not Reason.ERROR:
            print(*map(printable, _lines(file, decision)), sep="\n")
    raise Exit(0 if reasons == {Reason.MATCH} else 2 if reasons == {Reason.ERROR} else 1)


def _lines(file: Path, decision: "PhotoDecision") -> Iterator[str]:
    outcome = f"accept {decision.person}" if decision.accepted else f"reject, {decision.reason}"
    if decision.score is not None:
        outcome += f" (score {decision.score:.2f}, needs {decision.threshold:.2f})"
    if not decision.accepted:
        outcome += f": {decision.detail}" if decision.detail else f". {IN_WORDS[decision.reason]}"
    yield f"{file}: {outcome}"
    for candidate in decision.candidates or ():
        yield f"  {candidate['score']:6.2f}  {candidate['person']}"
