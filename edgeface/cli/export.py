"""`edgeface export`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from edgeface.cli.flags import Aligned, Config, WeightsDir
from edgeface.cli.training_flags import say, validated, with_flags
from edgeface.errors import EdgefaceError, needs_extra
from edgeface.settings import load_settings
from edgeface.training.options import TrainingOptions

UNSUPPORTED = (
    "The settings ask for {rate:g}, so `edgeface run` refuses this model. "
    "Calibrate on more people, or relax the false-accept rates."
)
GUARDED = (
    "The settings ask for {rate:g}, which these photos alone cannot vouch for. "
    "The model is still usable: a face must also pass the shipped model at that rate."
)


@with_flags(TrainingOptions)
def export(
    faces: Annotated[Path, Argument(metavar="FACES", help="A folder with a subfolder per person.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    aligned: Aligned = False,
    held_out: Annotated[
        float,
        Option(metavar="SHARE", help="The share of people kept out of training to calibrate."),
    ] = 0.33,
    config: Config = None,
    weights_dir: WeightsDir = None,
    **flags: Any,
) -> None:
    """Train a model on your own photos, and write it as one ONNX file.

    Every training flag is optional. docs/training.md gives the defaults for each face space.
    """
    options = validated(TrainingOptions, flags)
    if not 0 < held_out < 1:
        raise EdgefaceError("--held-out is a share of the people, between 0 and 1.")
    settings = load_settings(config, weights_dir=weights_dir)
    with needs_extra("train"):
        from edgeface.evaluation.summary import describe_export
        from edgeface.model.file import Model
        from edgeface.recognizer.operating_point import OperatingPoint
        from edgeface.training import export as training

    calibration_faces = training.export(faces, output, options, settings, aligned, held_out, say)
    model = Model(output)
    promise = OperatingPoint(model, settings)
    rate = min(settings.verify_false_accept_rate, settings.identify_false_accept_rate)
    advice = UNSUPPORTED if not promise.kept else GUARDED if promise.guard else ""
    print(*describe_export(model, calibration_faces, advice.format(rate=rate)), sep="\n")
