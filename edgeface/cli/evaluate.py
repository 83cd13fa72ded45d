"""`edgeface evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from edgeface.cli.flags import Aligned, Config, Json, ModelPath, WeightsDir
from edgeface.cli.training_flags import say, validated, with_flags
from edgeface.decision.options import DecisionOptions
from edgeface.errors import EdgefaceError, needs_extra
from edgeface.evaluation.options import EvaluationOptions
from edgeface.settings import load_settings
from edgeface.training.options import TrainingOptions
from edgeface.vision.options import VisionOptions


@with_flags(EvaluationOptions, TrainingOptions)
def evaluate(
    faces: Annotated[Path, Argument(metavar="FACES", help="A folder with a subfolder per person.")],
    model: ModelPath = None,
    aligned: Aligned = False,
    pairs: Annotated[
        Path | None, Option(metavar="FILE", help="Also score this list, in LFW's pairs.txt format.")
    ] = None,
    doubtful: Annotated[
        Path | None, Option(metavar="FILE", help="Pairs of names to count as neither same nor not.")
    ] = None,
    groups: Annotated[
        Path | None,
        Option(metavar="FILE", help="A CSV of labels: give the door's errors by group."),
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    scores: Annotated[
        Path | None, Option("--csv", metavar="FILE", help="Write the raw scores as CSV.")
    ] = None,
    as_json: Json = False,
    config: Config = None,
    weights_dir: WeightsDir = None,
    **flags: Any,
) -> None:
    """Measure a model, or a way of training one, beside the baselines.

    With a training flag or a protocol, it trains and tests on disjoint people of FACES.
    """
    options, training = validated(EvaluationOptions, flags), validated(TrainingOptions, flags)
    trains = _trains(options, training, model)
    if trains and groups:
        raise EdgefaceError("--groups needs a model. Export one, and give it with --model.")
    settings = load_settings(config, model=model, weights_dir=weights_dir)
    with needs_extra("train"):
        from edgeface.evaluation.request import Request, carry_out
        from edgeface.evaluation.wording import as_text
        from edgeface.model.file import Model

        opened = None if trains else Model(settings.model)
        vision, decision = settings.only(VisionOptions), settings.only(DecisionOptions)
        files = pairs, doubtful, report, scores, groups
        request = Request(faces, options, training, vision, opened, aligned, *files, decision)
        result = carry_out(request, say)
    print(json.dumps(result.as_json()) if as_json else as_text(result))


def _trains(options: EvaluationOptions, training: TrainingOptions, model: Path | None) -> bool:
    asking = training.model_fields_set - {"seed"}
    asking |= options.model_fields_set & {"splits", "train_people"}
    if options.protocol in ("splits", "paper"):
        asking.add("protocol")
    if asking and (model or options.protocol == "model"):
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in sorted(asking))
        raise EdgefaceError(f"A model is already trained. Leave out either it or {flags}.")
    return bool(asking)
