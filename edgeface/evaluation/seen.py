"""Keeping the people whom a model was trained on out of its test."""

from dataclasses import dataclass

import numpy as np

from edgeface.model.file import Model
from edgeface.training.faces import FaceSet
from edgeface.training.people import count_people, count_repeated
from edgeface.training.seen import recognise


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
