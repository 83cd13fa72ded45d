"""Faces to a model file, and to a trial of it on photos that it has not seen."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgeface.errors import EdgefaceError
from edgeface.files import replacing
from edgeface.gallery.backup import is_backup
from edgeface.model.file import Model, shipped_model
from edgeface.training.adapt import adapt
from edgeface.training.faces import read_with_progress
from edgeface.training.members import GALLERY_FILE, read_members
from edgeface.training.options import Say, TrainingOptions, quiet
from edgeface.training.people import count_people, hold_out, hold_out_photos, require_people
from edgeface.training.rehearsal import Rehearsal
from edgeface.vision.options import VisionOptions

HELD_OUT_SHARE = 1 / 3
FEWEST_PEOPLE = 4


def export(
    source: Path,
    output: Path,
    options: TrainingOptions,
    vision: VisionOptions,
    aligned: bool = False,
    held_out_share: float = HELD_OUT_SHARE,
    say: Say = quiet,
    from_scratch: bool = False,
) -> Rehearsal:
    """`source` is a folder of people, a state folder, or a gallery's backup."""
    shipped, rng = shipped_model(), np.random.default_rng(options.seed)
    adapts = options.face_space == shipped.face_space
    if from_scratch or options.shapes_the_model or not adapts:
        from edgeface.training.scratch import require_exportable, train_model  # slow to import

        require_exportable(options)
        adapts = False
    if not source.exists():
        raise EdgefaceError(
            f"There is no {source}. Name a folder of photos, a gallery or a backup."
        )
    if (source / GALLERY_FILE).exists():
        source /= GALLERY_FILE
    with writing(output) as draft:
        if output.resolve() == shipped.path.resolve() or is_backup(output):
            raise EdgefaceError(f"{output} must not be replaced. Give the model another name.")
        if source.is_file():
            faces = read_members(source, options, vision, say)
        else:
            faces = read_with_progress(source, options, aligned, vision, say)
        if adapts:
            faces = faces.subset(faces.usable)
            require_people(faces, FEWEST_PEOPLE, "adapt the model")
            say(f"Adapting the shipped model to {count_people(faces):,} people.")
            draft.write_bytes(adapt(shipped, faces, options.seed))
            probes = hold_out_photos(faces.people, held_out_share, rng)
            content = adapt(shipped, replace(faces, files=[]).subset(~probes), options.seed)
        else:
            require_people(faces, FEWEST_PEOPLE, "train and calibrate")
            held = hold_out(faces.people, held_out_share, rng)
            training, faces = faces.subset(~held), faces.subset(held)
            draft.write_bytes(content := train_model(training, faces, options, say))
            probes = hold_out_photos(faces.people, 1 / 2, rng)
    return Rehearsal(Model(output, content), faces, probes)


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """A draft of a result. Enter it before long work, so that a bad path fails at once."""
    try:
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise EdgefaceError(f"Cannot write {path}: it is not a file. Give a file name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target, 0o644) as draft:
            yield draft
    except OSError as error:
        raise EdgefaceError(f"Cannot write {path}: {error.strerror}.") from error
