import numpy as np
import pytest
from sklearn.svm import SVC

from edgeface.errors import EdgefaceError
from edgeface.evaluation.baselines import one_versus_one, per_person_svm
from edgeface.evaluation.margins import bounded
from edgeface.evaluation.options import EvaluationOptions
from edgeface.evaluation.protocols import as_in_the_paper, disjoint_split, enrol, paper_split
from edgeface.evaluation.study import fit_plane
from edgeface.training.fit import fit
from edgeface.training.options import TrainingOptions
from tests.training.synthetic import make_faces


def test_a_split_has_the_people_asked_for_and_none_on_both_sides(tmp_path):
    split = disjoint_split(make_faces(tmp_path), EvaluationOptions(train_people=5), 0)
    training, test = set(split.training.people), set(split.test.people)
    assert (len(training), len(test), training & test) == (5, 7, set())


def test_the_gallery_follows_the_pattern_and_is_never_probed(tmp_path):
    faces = make_faces(tmp_path)
    split = enrol(faces, EvaluationOptions(gallery="*_000[345]*", gallery_photos=2))
    assert {faces.files[row].stem[-1] for row in split.gallery} == {"3", "4"}
    assert sorted([*split.gallery, *split.probes]) == list(range(60))
    with pytest.raises(EdgefaceError, match="--gallery"):
        enrol(faces, EvaluationOptions(gallery="front"))


@pytest.mark.parametrize(("people", "photos", "svm_people"), [(200, 2, 50), (20, 12, 10)])
def test_the_papers_protocol_scales_to_the_data(tmp_path, people, photos, svm_people):
    split = paper_split(make_faces(tmp_path, people, photos, width=40), EvaluationOptions(), 0)
    assert len(split.pca_faces.files) == len(split.training.files) == 100
    assert len(set(split.pca_faces.people)) == people // 2
    assert len(set(split.training.people)) == svm_people
    assert not set(split.test.people) & set(split.pca_faces.people)
    assert np.array_equal(split.test.people[split.gallery], split.test.people[split.probes])
    assert len(set(split.test.files)) == people

    fitted = fit(split.training, as_in_the_paper(TrainingOptions()), pca_faces=split.pca_faces)
    assert fitted.svm.estimator.shape_fit_ == (50 + 50, 30)


def test_a_flag_overrides_the_papers_choice():
    assert as_in_the_paper(TrainingOptions(components=12)).components == 12


@pytest.mark.parametrize("people", [2, 7])
def test_voting_agrees_with_scikit_learn_and_gives_ties_to_the_nearest(people):
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(people), 4)
    gallery, probes = rng.normal(size=(len(owners), 3)), rng.normal(size=(500, 3))
    scores = one_versus_one(gallery, owners, probes)
    leaders = np.floor(scores) == np.floor(scores).max(axis=1, keepdims=True)
    tied, winners = leaders.sum(axis=1) > 1, scores.argmax(axis=1)
    expected = SVC(C=10).fit(gallery, owners).predict(probes)
    assert np.array_equal(winners[~tied], expected[~tied])
    assert tied.any() == (people > 2)
    distances = np.linalg.norm(probes[:, None] - gallery, axis=2)
    nearest_leader = owners[np.where(leaders[:, owners], distances, np.inf).argmin(axis=1)]
    assert np.array_equal(winners, nearest_leader)


def test_each_persons_own_svm_accepts_them_alone():
    scores = per_person_svm(3 * np.eye(4), np.arange(4), 3 * np.eye(4) + 0.1)
    assert np.array_equal(scores > 0, np.eye(4, dtype=bool))


@pytest.mark.parametrize("svm", ["c", "nu"])
def test_free_support_vectors_lie_on_a_margin_and_bounded_ones_inside(tmp_path, svm):
    split = disjoint_split(make_faces(tmp_path, people=20), EvaluationOptions(), 0)
    options = TrainingOptions(face_space="pixels", svm=svm, nu=0.6 if svm == "nu" else None)
    machine = fit_plane(split, fit(split.training, options).svm.options).svm
    margins = machine.decide(machine.support_vectors) * np.sign(machine.estimator.dual_coef_[0])
    at_bound = bounded(machine)
    assert at_bound.any() and not at_bound.all()
    np.testing.assert_allclose(margins[~at_bound], 1, atol=0.02)
    assert (margins[at_bound] < 1.02).all()
