"""Who trains and who is tested, and which photos are the gallery and the probes."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from edgeface.arrays import Indices
from edgeface.errors import EdgefaceError
from edgeface.evaluation.options import EvaluationOptions
from edgeface.training.faces import FaceSet
from edgeface.training.options import TrainingOptions
from edgeface.training.pairs import in_turns, photos_by_person
from edgeface.training.people import count_repeated, hold_out, require_people

PAPER_PAIRS = 50
PAPER_PCA_PHOTOS = 100
PAPER = {
    "face_space": "pixels",
    "components": 30,
    "scaling": "none",
    "length": "free",
    "same_pairs": PAPER_PAIRS,
    "different_pairs": PAPER_PAIRS,
}


@dataclass(frozen=True)
class Split:
    test: FaceSet
    gallery: Indices  # rows of `test`, grouped by person
    probes: Indices  # rows of `test`, all of people in the gallery
    training: FaceSet | None = None
    pca_faces: FaceSet | None = None  # where PCA sees other photos than the SVM


def as_in_the_paper(options: TrainingOptions) -> TrainingOptions:
    """The paper's choices, wherever the user made none."""
    paper = PAPER if options.odd_kernel else PAPER | {"differences": "one-way"}
    return options.model_copy(
        update={name: paper[name] for name in paper.keys() - options.model_fields_set}
    )


def gallery_photos(faces: FaceSet, photos: Indices, options: EvaluationOptions) -> Indices:
    """Which of one person's photos are enrolled. One is left as a probe, if there are two."""
    eligible = [fnmatchcase(faces.files[row].name, options.gallery) for row in photos]
    return photos[np.array(eligible, bool)][: min(options.gallery_photos, max(len(photos) - 1, 1))]


def enrol(test: FaceSet, options: EvaluationOptions) -> Split:
    """Everyone with a gallery photo and a probe to spare is enrolled. The rest are strangers."""
    gallery, probes = [], []
    for photos in photos_by_person(test.people):
        chosen = gallery_photos(test, photos, options)
        if 0 < len(chosen) < len(photos):
            gallery.append(chosen)
            probes.append(np.setdiff1d(photos, chosen))
    if len(gallery) < 2:
        raise EdgefaceError(
            f"--gallery {options.gallery!r} matches a file name for fewer than two of the people "
            "tested. Put * before and after the part to look for, and quote it."
        )
    return Split(test, np.concatenate(gallery), np.concatenate(probes))


def disjoint_split(faces: FaceSet, options: EvaluationOptions, seed: int) -> Split:
    require_people(faces, (options.train_people or 2) + 2, "train and test")
    people = count_repeated(faces.people)
    share = 1 - (options.train_people or people // 2) / people
    tested = hold_out(faces.people, share, np.random.default_rng(seed))
    return replace(enrol(faces.subset(tested), options), training=faces.subset(~tested))


def paper_split(faces: FaceSet, options: EvaluationOptions, seed: int) -> Split:
    """Phillips's experiment: PCA on one photo of each training person, the SVM on two photos of
    50 of them, and one gallery photo and one probe of each test person.

    With fewer training people, each gives more photos, so that PCA and the SVM still see 100.
    """
    whole = disjoint_split(faces, options.model_copy(update={"gallery_photos": 1}), seed)
    assert whole.training is not None
    rng = np.random.default_rng(seed)
    groups = [rows for rows in photos_by_person(whole.training.people) if len(rows) >= 2]
    for_pca = in_turns(groups, rng)[: max(PAPER_PCA_PHOTOS, len(groups))]
    chosen = [groups[index] for index in rng.permutation(len(groups))[:PAPER_PAIRS]]
    for_svm = in_turns(chosen, rng)[: 2 * PAPER_PAIRS]
    by_person = photos_by_person(whole.test.people[whole.probes])
    probes = whole.probes[[rng.choice(rows) for rows in by_person]]
    count = len(probes)
    return Split(
        whole.test.subset(np.append(whole.gallery, probes)),
        np.arange(count),
        np.arange(count, 2 * count),
        whole.training.subset(for_svm),
        whole.training.subset(for_pca),
    )
