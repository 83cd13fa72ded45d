import json
import shutil

import pytest

from edgeface.model.file import Model

CROPS = ("--aligned", "--face-space", "pixels")


def few(orl_dir, folder, people, photos):
    for person in sorted(orl_dir.iterdir())[:people]:
        (folder / person.name).mkdir(parents=True)
        for file in sorted(person.iterdir())[:photos]:
            shutil.copy(file, folder / person.name)
    return folder


def test_export_is_repeatable_and_evaluate_knows_its_people(cli, orl_dir, tmp_path):
    first, again = tmp_path / "first.onnx", tmp_path / "again.onnx"
    exported = cli("export", orl_dir, "-o", first, *CROPS, "--seed", 3)
    assert exported.returncode == 0 and "Training on" in exported.stderr
    assert "equal error rate" in exported.stdout and "`edgeface run` refuses" in exported.stdout
    cli("export", orl_dir, "-o", again, *CROPS, "--seed", 3)
    assert first.read_bytes() == again.read_bytes()

    files = ("--report", tmp_path / "report.html", "--csv", tmp_path / "scores.csv")
    result = json.loads(
        cli("evaluate", orl_dir, "--aligned", "--model", first, "--json", *files).stdout
    )
    assert result["model"] == Model(first).id and result["people_seen_in_training"] > 10
    held_out = result["tables"]["all_pairs"]["methods"]["svm"]["eer"]["value"]
    assert f"{held_out:.2%}" in exported.stdout
    assert 'alt="Eigenfaces"' in files[1].read_text()
    assert files[3].read_text().startswith("split,table,first,second,same,svm,pca_l2")


def test_sface_trains_on_a_few_people_and_skips_a_broken_photo(cli, orl_dir, weights_dir, tmp_path):
    faces = few(orl_dir, tmp_path / "faces", 6, 3)
    (next(faces.iterdir()) / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    exported = cli("export", faces, "-o", tmp_path / "model.onnx", "--from-scratch")
    assert exported.returncode == 0 and "broken.jpg" in exported.stderr
    assert "must also pass the shipped model" in exported.stdout

    shipped = json.loads(cli("evaluate", faces, "--json").stdout)
    assert shipped["model"] == Model().id and shipped["failures_to_find_a_face"]["count"] == 1
    assert shipped["tables"]["identification"]["methods"]["svm"]["rank_1"]["value"] == 1


def test_it_adapts_from_photos_the_gallery_or_a_backup(cli, orl_dir, weights_dir, tmp_path):
    model, backup = tmp_path / "model.onnx", tmp_path / "safe" / "backup"
    assert "There is no" in cli("export", "-o", model).stderr
    cli("enroll", "--folder", faces := few(orl_dir, tmp_path / "faces", 8, 3))
    backup.parent.mkdir()
    assert cli("gallery", "backup", backup).returncode == 0
    ids = []
    for source in [faces], [], [backup]:
        exported = cli("export", *source, "-o", model)
        assert exported.returncode == 0 and f"adapted from {Model().id}" in exported.stdout
        assert "Shipped" in exported.stdout and "no better" in exported.stdout
        ids.append(Model(model).id)
    assert ids[1] == ids[2]
    assert "must not be replaced" in cli("export", backup, "-o", backup).stderr


def test_the_papers_protocol_runs_with_the_potential_kernel(cli, orl_dir):
    flags = ("--protocol", "paper", "--kernel", "potential", "--splits", 2)
    result = cli("evaluate", orl_dir, "--aligned", *flags)
    assert result.returncode == 0 and "pixels, 30 components" in result.stdout
    assert all(method in result.stdout for method in ("PCA, L2", "Per-person", "One-versus-one"))


def test_too_few_people_lose_no_old_model(cli, orl_dir, tmp_path):
    (old := tmp_path / "model.onnx").write_text("old")
    result = cli("export", few(orl_dir, tmp_path / "faces", 3, 3), "-o", old, *CROPS)
    assert result.returncode == 2 and "Too few people" in result.stderr
    assert old.read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "-o", "."], "not a file"),
        (["export", "-o", "m.onnx", "--svm", "nu", "--nu", "2"], "--nu: Input should be less"),
        (["evaluate", "--model", "m.onnx", "--kernel", "linear"], "already trained"),
        (["evaluate", "--pairs", "a.txt", "--csv", "a.txt", *CROPS], "a file of their own"),
    ],
)
def test_bad_arguments_get_a_message(cli, orl_dir, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments, orl_dir)
    assert result.returncode == 2 and message in result.stderr and not result.stdout


def test_on_yale_b_the_svm_beats_pca_by_the_papers_margin(cli, data_dir):
    flags = (*CROPS, "--components", 30, "--gallery", "*A+000E+00*", "--splits", 2, "--json")
    tables = json.loads(cli("evaluate", data_dir / "yale-b", *flags).stdout)["tables"]
    verified, identified = tables["gallery"]["methods"], tables["identification"]["methods"]
    assert verified["svm"]["eer"]["value"] <= 0.4 * verified["pca_l2"]["eer"]["value"]
    svm, pca = (1 - identified[method]["rank_1"]["value"] for method in ("svm", "pca_l2"))
    assert svm <= 0.6 * pca
