import csv
import io
import shutil
from dataclasses import replace

import numpy as np
import pytest

from edgeface import Recognizer, load_settings
from edgeface.errors import EdgefaceError
from edgeface.evaluation.evaluate import Task, evaluate_model, evaluate_training
from edgeface.evaluation.inputs import ListedPair
from edgeface.evaluation.measure import CURVE_RATES
from edgeface.evaluation.options import EvaluationOptions
from edgeface.evaluation.plots import det_plot, roc_plot
from edgeface.evaluation.report import render
from edgeface.evaluation.request import Request, carry_out
from edgeface.evaluation.scores_file import ScoresFile
from edgeface.evaluation.wording import as_text
from edgeface.model.file import Model
from edgeface.training.options import TrainingOptions
from edgeface.training.scratch import train_model
from edgeface.vision.images import find_photos
from tests.evaluation.test_rates import by_scikit_learn
from tests.training.synthetic import halves, make_faces

PIXELS = TrainingOptions(face_space="pixels")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("faces")


@pytest.fixture(scope="module")
def faces(folder):
    return make_faces(folder, people=24, photos=5, noise=0.7, prefix="=<b>")


@pytest.fixture(scope="module")
def model(faces, tmp_path_factory):
    file = tmp_path_factory.mktemp("model") / "model.onnx"
    file.write_bytes(train_model(*halves(faces), PIXELS))
    return Model(file)


def task(folder, faces, **choices):
    return Task(folder, faces, EvaluationOptions(**choices))


def listed(faces, folds):
    def photo(person, number):
        return faces.names[person], f"{faces.names[person]}_{number:04}"

    people = range(len(faces.names))
    return [
        ListedPair(person % folds, photo(person, 1), photo(other, 2))
        for person in people
        for other in (person, (person + folds) % len(people))
    ]


def test_training_people_are_noticed_and_left_out(folder, faces, model):
    result = evaluate_model(task(folder, faces), model)
    assert result.people_seen_in_training == result.tables["all_pairs"].counts["people"] == 12
    assert "12 of the 24 people were in the model's training set, and are left out" in as_text(
        result
    )
    kept = evaluate_model(task(folder, faces, include_seen=True), model)
    assert kept.tables["all_pairs"].counts["people"] == 24 and "flatter" in kept.notes[0]


def test_a_renamed_person_is_noticed_by_their_photos(folder, faces, model):
    renamed = replace(faces, names=[f"other {n}" for n in range(24)])
    assert evaluate_model(task(folder, renamed), model).people_seen_in_training == 12


def test_a_shared_folder_name_is_not_taken_for_the_same_person(tmp_path, model):
    namesakes = make_faces(tmp_path, people=6, seed=5, prefix="=<b>")
    result = evaluate_model(task(tmp_path, namesakes), model)
    assert result.people_seen_in_training == 0


def test_the_figures_follow_from_the_raw_scores(folder, faces):
    file = io.StringIO()
    run = replace(task(folder, faces, splits=2), scores=ScoresFile(file, folder))
    tables = evaluate_training(run, PIXELS).tables
    rows = list(csv.DictReader(io.StringIO(file.getvalue())))
    assert all(row["first"].startswith("./=") and (folder / row["first"]).exists() for row in rows)

    for table in ("all_pairs", "gallery"):
        for method, figures in tables[table].figures.items():
            rates = []
            for split in "12":
                part = [row for row in rows if (row["table"], row["split"]) == (table, split)]
                scores, same = [float(r[method]) for r in part], [r["same"] == "1" for r in part]
                rates.append(by_scikit_learn(scores, same, 0.01)[0])
            assert figures["eer"].value == pytest.approx(np.mean(rates))
            assert figures["eer"].low <= figures["eer"].value <= figures["eer"].high

    best = {}
    for row in sorted((r for r in rows if r["table"] == "gallery"), key=lambda r: float(r["svm"])):
        best[row["split"], row["second"]] = row["same"] == "1"
    rank_1 = tables["identification"].figures["svm"]["rank_1"].value
    assert rank_1 == pytest.approx(np.mean(list(best.values())))


def test_open_set_rates_match_a_count_by_hand(tmp_path, model):
    faces = make_faces(tmp_path, people=50, noise=0.8, seed=3)
    figures = evaluate_model(task(tmp_path, faces), model).tables["open_set"].figures["svm"]
    features = model.project(faces.vectors)
    scores = model.scorer(features[::10])(features)
    strangers = faces.people % 2 == 1
    probes = ~strangers & (np.arange(250) % 5 > 0)
    thirteenth_of_125 = np.sort(scores[strangers].max(axis=1))[-13]
    named = scores.argmax(axis=1) == faces.people // 2
    found = (named & (scores.max(axis=1) > thirteenth_of_125))[probes]
    assert 0 < found.mean() < 1
    assert figures["frr_at_1e-1"].value == pytest.approx(1 - found.mean())
    assert figures["frr_at_1e-2"].value is None


def test_the_models_own_thresholds_are_tried_on_these_people(tmp_path):
    training, held_out = halves(make_faces(tmp_path / "a", people=60, photos=3, noise=0.7))
    (tmp_path / "m.onnx").write_bytes(train_model(training, held_out, PIXELS))
    faces = make_faces(tmp_path / "b", people=60, photos=3, noise=0.7, seed=8)
    result = evaluate_model(task(tmp_path, faces), Model(tmp_path / "m.onnx"))
    (only,) = result.thresholds
    assert only.asked == 0.01 and 0.004 < only.false_accept_rate < 0.025
    curve = result.example.trials.roc()
    best = curve.false_rejects_at(only.false_accept_rate)
    assert only.false_reject_rate == pytest.approx(best, abs=0.02)
    assert "Asked for FAR 1e-02" in as_text(result)


def test_the_door_is_reported_as_the_api_decides_and_by_group(orl_dir, weights_dir, tmp_path):
    people = sorted(p.name for p in orl_dir.iterdir() if len(list(p.iterdir())) > 3)[:8]
    for name in people:
        shutil.copytree(orl_dir / name, tmp_path / "faces" / name)
    rows = [f"{name};{'ab'[number % 2]}" for number, name in enumerate(people[:6])]
    (tmp_path / "groups.csv").write_text("\r\n".join(["\ufeffperson;<i>", *rows]))
    strict = load_settings(verify_false_accept_rate=1e-3)
    request = Request(tmp_path / "faces", EvaluationOptions(), TrainingOptions(), strict, Model())
    result = carry_out(replace(request, groups=tmp_path / "groups.csv", decision=strict))

    recognizer, refused = Recognizer(load_settings(verify_false_accept_rate=1e-3 / 2)), []
    for name in people:
        first, *others = find_photos(tmp_path / "faces" / name)
        recognizer.enroll(name, first)
        refused += [recognizer.verify(name, photo).reason != "match" for photo in others]
    everyone, *groups = result.door
    assert everyone.claims_refused.of == len(refused)
    assert everyone.claims_refused.count == pytest.approx(sum(refused), abs=2)  # crops are lossy
    assert everyone.false_claims_accepted.of == 7 * (len(refused) + 8)
    assert [(each.group, each.people) for each in groups] == [("<i>: a", 3), ("<i>: b", 3)]
    assert "photos are in no group" in as_text(result)
    with pytest.raises(EdgefaceError, match="there is no folder"):
        carry_out(replace(request, report=tmp_path / "typo/report.html"))


def test_without_errors_the_curves_are_still_drawn_inside_their_axes():
    curves = {"svm": np.where(CURVE_RATES > 1e-4, 0.0, np.nan)}
    (axes,) = det_plot(curves, 500).axes
    low, high = axes.get_ylim()
    assert low < np.nanmin(axes.lines[0].get_ydata()) < high
    assert max(tick for tick in roc_plot(curves).axes[0].get_ylim()) < 1.001


def test_a_doubtful_pair_is_neither_same_nor_different(tmp_path, model):
    faces = make_faces(tmp_path, people=8, noise=0.1, seed=4)
    faces.vectors[5:10] = faces.vectors[:5]
    run = task(tmp_path, faces)
    plain = evaluate_model(run, model).tables
    doubting = evaluate_model(replace(run, doubtful=[("person-1", "person-0"), ("a", "b")]), model)
    assert plain["all_pairs"].figures["svm"]["eer"].value > 0
    assert doubting.tables["all_pairs"].figures["svm"]["eer"].value == 0
    assert doubting.tables["identification"].figures["svm"]["rank_1"].value == 1
    assert "1 of the 2 doubtful pairs" in as_text(doubting)


def test_listed_pairs_without_a_face_are_rejected_and_missing_files_left_out(tmp_path, model):
    faces = make_faces(tmp_path, people=12, noise=0.05, seed=4)
    faceless = replace(faces.subset(np.arange(1, 60)), missed=[(faces.files[0], "no face found")])
    pairs = [*listed(faces, 3), ListedPair(0, ("x", "x_0001"), ("x", "x_0002"))]
    table = evaluate_model(replace(task(tmp_path, faceless), listed=pairs), model).tables[
        "listed_pairs"
    ]
    assert table.counts["pairs_without_a_face"] == 2
    assert table.counts["pairs_left_out_for_a_missing_file"] == 1
    assert table.figures["pca_l2"]["accuracy"].value == pytest.approx(23 / 24)
    with pytest.raises(EdgefaceError, match="Too few of the listed photos"):
        evaluate_model(replace(task(tmp_path, faces), listed=pairs[-1:]), model)


def test_listed_pairs_train_once_for_each_fold(folder, faces):
    said = []
    run = replace(task(folder, faces, splits=1), listed=listed(faces, 3), say=said.append)
    table = evaluate_training(run, PIXELS).tables["listed_pairs"]
    assert sum("one fold" in line for line in said) == 3
    assert table.figures["svm"]["accuracy"].value > 0.7


def test_a_combination_that_cannot_separate_faces_is_reported(folder, faces):
    options = TrainingOptions(face_space="pixels", svm="one-class", kernel="linear")
    assert "cannot separate" in evaluate_training(task(folder, faces, splits=1), options).notes[0]


def test_two_people_give_few_figures_and_a_report_that_says_why(tmp_path):
    run = task(tmp_path, make_faces(tmp_path, people=2, photos=2, width=128, seed=9))
    result = evaluate_model(run, Model())
    assert result.tables["identification"].figures["svm"]["rank_5"].value is None
    page = render(result, run.options)
    assert "the data is too small" in page and "Too few people to train and test" in page


def test_the_report_is_one_file_in_which_names_stay_text(tmp_path):
    run = task(tmp_path, make_faces(tmp_path, width=128, noise=0.7, prefix="=<b>"))
    page = render(evaluate_model(run, Model()), run.options)
    assert page.count('src="data:image/png') == page.count("src=") == 8
    assert "<b>" not in page and "=&lt;b&gt;-" in page and "href" not in page
