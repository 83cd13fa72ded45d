"""Runs a protocol on a set of faces."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from edgeface.arrays import Indices
from edgeface.decision.options import DecisionOptions
from edgeface.errors import EdgefaceError
from edgeface.evaluation.baselines import beside_baselines
from edgeface.evaluation.bootstrap import person_weights
from edgeface.evaluation.door import DoorTrial, at_thresholds
from edgeface.evaluation.folds import measure_listed
from edgeface.evaluation.inputs import ListedPair
from edgeface.evaluation.measure import Bench, Measured
from edgeface.evaluation.notes import NOT_A_DOOR, notes_on, screen
from edgeface.evaluation.options import EvaluationOptions
from edgeface.evaluation.protocols import Split, disjoint_split, enrol, paper_split
from edgeface.evaluation.result import Evaluation, Example, Table, label
from edgeface.evaluation.scores_file import ScoresFile
from edgeface.model.file import Model
from edgeface.model.scoring import Scoring
from edgeface.recognizer.operating_point import OperatingPoint
from edgeface.training.convert import read_projection
from edgeface.training.faces import FaceSet
from edgeface.training.fit import Fitted, fit
from edgeface.training.options import Say, TrainingOptions, quiet
from edgeface.training.people import count_people, require_people
from edgeface.training.projection import Projection
from edgeface.training.search import search

Round = tuple[Split, Scoring, Projection, TrainingOptions]


@dataclass(frozen=True)
class Task:
    folder: Path
    faces: FaceSet
    options: EvaluationOptions
    seed: int = 0
    listed: Sequence[ListedPair] = ()
    doubtful: Sequence[tuple[str, str]] = ()
    scores: ScoresFile | None = None
    say: Say = quiet
    groups: Mapping[str, set[str]] = field(default_factory=dict)
    decision: DecisionOptions = field(default_factory=DecisionOptions)


def evaluate_model(task: Task, model: Model) -> Evaluation:
    require_people(task.faces, 2, "evaluate")
    screened = screen(task.faces, model, task.options.include_seen)
    groups = _group_masks(task, screened.faces, screened.notes)
    projection = read_projection(model.path.read_bytes())
    options = TrainingOptions.model_validate_json(model.metadata["training"])
    task.say(f"Scoring {len(screened.faces.files):,} photos.")
    only = (enrol(screened.faces, task.options), model, projection, options)
    result = _run(task, "model", [only], lambda _: beside_baselines(model, projection))
    notes = screened.notes + result.notes
    if task.listed and screened.seen_in_training:
        notes.append("The listed pairs keep their training people, which flatters the model.")
    rates = OperatingPoint(model, task.decision)
    trial = DoorTrial(model, rates.per_attempt, task.options, _doubtful_people(task))
    if not rates.kept:
        notes.append(
            "A door would not start with this model: its data supports a false-accept rate of "
            f"{rates.strictest_rate:g} at the strictest."
        )
    return replace(
        result,
        thresholds=list(at_thresholds(result.example.trials, screened.faces, model)),
        door=list(trial.by_group(screened.faces, groups)) if rates.kept else [],
        rates=rates.per_photo,
        model=model.id,
        people_seen_in_training=screened.seen_in_training,
        notes=notes,
    )


def evaluate_training(task: Task, options: TrainingOptions) -> Evaluation:
    """Train and test on disjoint people, several times over."""
    paper = task.options.protocol == "paper"
    count = task.options.splits or (10 if count_people(task.faces) <= 100 else 1)

    def train(faces: FaceSet, pca_faces: FaceSet | None, say: Say) -> Fitted:
        return fit(faces, search(faces, options, task.say), say, pca_faces)

    def rounds() -> Iterator[Round]:
        for number in range(count):
            task.say(f"Split {number + 1} of {count}.")
            make = paper_split if paper else disjoint_split
            split = make(task.faces, task.options, task.seed + number)
            assert split.training is not None
            fitted = train(split.training, split.pca_faces, quiet if number else task.say)
            yield split, fitted, fitted.projection, fitted.svm.options

    def methods_without(people: Indices) -> Mapping[str, Scoring]:
        task.say("Training without the people of one fold of the listed pairs.")
        others = task.faces.subset(~np.isin(task.faces.people, people))
        require_people(others, 2, "train without the people of a fold")
        fitted = train(others, None, quiet)
        return beside_baselines(fitted, fitted.projection)

    result = _run(task, "paper" if paper else "splits", rounds(), methods_without)
    return replace(result, notes=[*result.notes, NOT_A_DOOR])


def _run(
    task: Task,
    protocol: str,
    rounds: Iterable[Round],
    methods_without: Callable[[Indices], Mapping[str, Scoring]],
) -> Evaluation:
    faces = task.faces
    examples: list[Example] = []
    weights, doubtful = person_weights(len(faces.names), task.seed), _doubtful_people(task)
    measured: dict[str, list[Measured]] = defaultdict(list)

    def record(table: str, one: Measured, files: Sequence[Path]) -> None:
        measured[table].append(replace(one, trials={}))
        if task.scores and one.trials:
            task.scores.write(len(measured[table]), table, one.trials, files)

    if task.listed:
        listed = measure_listed(task.listed, faces, methods_without, weights)
        record("listed_pairs", listed, faces.files)
    for split, svm, projection, options in rounds:
        bench = Bench(beside_baselines(svm, projection), split, doubtful, weights)
        tables = {} if protocol == "paper" else {"all_pairs": bench.every_pair()}
        tables |= bench.with_gallery()
        for table, one in tables.items():
            record(table, one, split.test.files)
        if not examples:
            trials = next(iter(tables.values())).trials["svm"]
            examples.append(Example(split, projection, options, trials))
    means = {table: Table.mean_of(splits) for table, splits in measured.items()}
    return Evaluation(
        folder=task.folder,
        protocol=protocol,
        splits=len(measured["gallery"]),
        model=None,
        photos=len(faces.files) + len(faces.missed),
        people=count_people(faces),
        missed=faces.missed,
        people_seen_in_training=0,
        tables=means,
        notes=list(notes_on(means, len(doubtful), len(task.doubtful))),
        example=examples[0],
    )


def _doubtful_people(task: Task) -> Indices:
    index = {name: person for person, name in enumerate(task.faces.names)}
    known = [[index[a], index[b]] for a, b in task.doubtful if a in index and b in index]
    return np.array(known, int).reshape(-1, 2)


def _group_masks(task: Task, faces: FaceSet, notes: list[str]) -> dict[str, np.ndarray]:
    names = [
        {faces.names[person], file.name, label(file, task.folder)}
        for person, file in zip(faces.people, faces.files, strict=True)
    ]
    masks = {
        group: np.array([not each.isdisjoint(members) for each in names])
        for group, members in task.groups.items()
    }
    unlabelled = int((~np.any([*masks.values()], axis=0)).sum()) if masks else 0
    if unlabelled == len(names):
        raise EdgefaceError(
            "The first column of --groups names none of the people or photos tested. "
            f"Use folder names, such as {faces.names[faces.people[0]]!r}, or file names."
        )
    if unlabelled:
        notes.append(f"{unlabelled:,} of the {len(names):,} photos are in no group.")
    return masks
