"""From a folder and a user's choices to an evaluation and its files."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TextIO

from edgeface.decision.options import DecisionOptions
from edgeface.errors import EdgefaceError
from edgeface.evaluation.evaluate import Task, evaluate_model, evaluate_training
from edgeface.evaluation.inputs import read_doubtful, read_groups, read_pairs
from edgeface.evaluation.options import EvaluationOptions
from edgeface.evaluation.protocols import as_in_the_paper
from edgeface.evaluation.result import Evaluation
from edgeface.evaluation.scores_file import ScoresFile
from edgeface.model.file import Model
from edgeface.training.export import writing
from edgeface.training.faces import read_with_progress
from edgeface.training.options import Say, TrainingOptions, quiet
from edgeface.vision.options import VisionOptions


@dataclass(frozen=True)
class Request:
    folder: Path
    options: EvaluationOptions
    training: TrainingOptions  # with a model, only its seed counts
    vision: VisionOptions
    model: Model | None = None  # None trains on the folder's own people
    aligned: bool = False
    pairs: Path | None = None
    doubtful: Path | None = None
    report: Path | None = None
    scores: Path | None = None
    groups: Path | None = None
    decision: DecisionOptions = field(default_factory=DecisionOptions)


def carry_out(request: Request, say: Say = quiet) -> Evaluation:
    """Everything that can be refused is checked before the photos are read."""
    _require_distinct_files(request)
    listed = read_pairs(request.pairs) if request.pairs else []
    doubtful = read_doubtful(request.doubtful) if request.doubtful else []
    groups = read_groups(request.groups) if request.groups else {}
    folder, model, training = request.folder, request.model, _training_options(request)
    with ExitStack() as stack:
        report, scores = (_open(path, stack) for path in (request.report, request.scores))
        faces = read_with_progress(folder, training, request.aligned, request.vision, say)
        rows = ScoresFile(scores, folder) if scores else None
        task = Task(folder, faces, request.options, training.seed, listed, doubtful, rows, say)
        task = replace(task, groups=groups, decision=request.decision)
        result = evaluate_model(task, model) if model else evaluate_training(task, training)
        if report:
            from edgeface.evaluation.report import render  # matplotlib is slow to import

            say("Drawing the report.")
            report.write(render(result, request.options))
    return result


def _open(path: Path | None, stack: ExitStack) -> TextIO | None:
    if path is None:
        return None
    if not path.parent.is_dir():
        raise EdgefaceError(f"Cannot write {path}: there is no folder {path.parent}.")
    draft = stack.enter_context(writing(path))
    file = draft.open("w", encoding="utf-8", errors="backslashreplace", newline="")
    return stack.enter_context(file)


def _training_options(request: Request) -> TrainingOptions:
    if model := request.model:
        space = {"face_space": model.face_space, "detector": model.detector}
        return request.training.model_copy(update=space)
    paper = request.options.protocol == "paper"
    return as_in_the_paper(request.training) if paper else request.training


def _require_distinct_files(request: Request) -> None:
    model = request.model.path if request.model else None
    given = model, request.pairs, request.doubtful, request.groups
    inputs = {path.resolve() for path in given if path}
    outputs = [path.resolve() for path in (request.report, request.scores) if path]
    if len(set(outputs) - inputs) < len(outputs):
        raise EdgefaceError("--report and --csv each need a file of their own. Choose other names.")
