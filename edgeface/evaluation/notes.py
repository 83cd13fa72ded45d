"""What a reader must know before trusting the tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from edgeface.evaluation.baselines import MAX_VOTING_PEOPLE
from edgeface.evaluation.bootstrap import (
    CANNOT_SEPARATE,
    CHANCE,
    MIN_FALSE_ACCEPTS,
    MIN_PEOPLE_FOR_INTERVAL,
)
from edgeface.evaluation.result import Table
from edgeface.evaluation.trials import MAX_DIFFERENT_PAIRS
from edgeface.model.file import Model
from edgeface.training.faces import FaceSet
from edgeface.training.people import count_people, count_repeated, recognise

NOT_A_DOOR = (
    "These figures use the best threshold for the photos tested, which a door cannot know. "
    "To see what a door would do, export a model and evaluate it with --model."
)


@dataclass(frozen=True)
class Screened:
    faces: FaceSet
    seen_in_training: int
    notes: list[str]


def screen(faces: FaceSet, model: Model, include_seen: bool) -> Screened:
    trained = recognise(faces, model.metadata["trained_on"])
    calibrated = recognise(faces, model.metadata["calibrated_on"])
    unseen = faces.subset(~np.isin(faces.people, trained))
    keep = include_seen or count_repeated(unseen.people) < 2
    notes = []
    if len(trained):
        outcome = "are included, so these figures flatter it" if keep else "are left out"
        notes.append(
            f"{len(trained):,} of the {count_people(faces):,} people were in the model's "
            f"training set, and {outcome}."
        )
    if len(calibrated):
        notes.append(
            f"{len(calibrated):,} people were in the model's calibration set. "
            "That flatters its thresholds, but not its scores."
        )
    return Screened(faces if keep else unseen, len(trained), notes)


def notes_on(tables: Mapping[str, Table], doubtful: int, doubtful_listed: int) -> Iterator[str]:
    widest = tables.get("all_pairs", tables["gallery"])
    if (widest.figures["svm"]["eer"].value or 0) > CHANCE:
        yield CANNOT_SEPARATE
    if doubtful_listed:
        yield (
            f"{doubtful} of the {doubtful_listed} doubtful pairs of names are in this folder. "
            "They count as neither the same person nor different people."
        )
    if any(f.value is None for table in tables.values() for f in table.figures["svm"].values()):
        yield (
            f"n/a: the data is too small. A rate takes enough comparisons for {MIN_FALSE_ACCEPTS} "
            "false accepts, rank 5 takes six people, and accuracy takes two folds."
        )
    if any(table.counts["people"] < MIN_PEOPLE_FOR_INTERVAL for table in tables.values()):
        yield f"A table of under {MIN_PEOPLE_FOR_INTERVAL} people is too small for intervals."
    if "one_versus_one" not in tables["identification"].figures:
        yield f"One-versus-one voting is left out past {MAX_VOTING_PEOPLE} people."
    if widest.counts["different_person_pairs"] > 0.999 * MAX_DIFFERENT_PAIRS:
        yield f"Past {MAX_DIFFERENT_PAIRS:,} different-person pairs, a random sample is used."
