"""`edgeface export`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from edgeface.cli.flags import Aligned, Config, StateDir, WeightsDir
from edgeface.cli.training_flags import say, validated, with_flags
from edgeface.errors import EdgefaceError, needs_extra
from edgeface.settings import load_settings
from edgeface.tables import printable
from edgeface.training.options import TrainingOptions

UNSUPPORTED = (
    "The settings ask for {rate:g}, so `edgeface run` refuses this model. "
    "Calibrate on more people, or relax the false-accept rates."
)
GUARDED = (
    "These photos alone cannot vouch for people in general, so a face must also pass the shipped "
    "model. This one can then refuse more faces, but never accept more."
)


@with_flags(TrainingOptions)
def export(
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    faces: Annotated[
        Path | None,
        Argument(
            metavar="FACES",
            help="A folder with a subfolder per person, or a backup. Default: the gallery.",
        ),
    ] = None,
    aligned: Aligned = False,
    from_scratch: Annotated[
        bool,
        Option("--from-scratch", help="Train a new projection and SVM, as their flags also do."),
    ] = False,
    held_out: Annotated[
        float,
        Option(
            metavar="SHARE",
            help="The share of photos kept back to try the model on. From scratch, of people.",
        ),
    ] = 0.33,
    config: Config = None,
    state_dir: StateDir = None,
    weights_dir: WeightsDir = None,
    **flags: Any,
) -> None:
    """Adapt the shipped model to your own faces, or train a new one, and write one ONNX file.

    Every training flag is optional. docs/training.md gives the defaults for each face space.
    """
    options = validated(TrainingOptions, flags)
    if not 0 < held_out < 1:
        raise EdgefaceError("--held-out is a share, between 0 and 1.")
    settings = load_settings(config, state_dir=state_dir, weights_dir=weights_dir)
    with needs_extra("train"):
        from edgeface.model.file import Model
        from edgeface.recognizer.operating_point import OperatingPoint
        from edgeface.training import export as training
        from edgeface.training.members import GALLERY_FILE

        source = faces or settings.state_dir / GALLERY_FILE
        rehearsal = training.export(
            source, output, options, settings, aligned, held_out, say, from_scratch
        )
    model, rate = Model(output), settings.verify_false_accept_rate
    if shipped_id := model.metadata.get("adapted_from"):
        print(f"Wrote {printable(str(output))}: model {model.id}, adapted from {shipped_id}.")
    else:
        from edgeface.evaluation.summary import describe_export

        print(*describe_export(model, rehearsal.faces, GUARDED if model.guard else ""), sep="\n")
    if OperatingPoint(model, settings).kept:
        print(*rehearsal.describe(rate), sep="\n")
    else:
        print(UNSUPPORTED.format(rate=min(rate, settings.identify_false_accept_rate)))
