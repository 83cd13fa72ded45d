import pytest

HEAVY = {"numpy", "cv2", "onnxruntime", "onnx", "PIL", "sklearn", "paho", "tornado"}


@pytest.mark.parametrize("command", ["--help", "--version", "gallery list", "log"])
def test_light_commands_import_nothing_heavy(cli, command):
    result = cli(*command.split(), env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "typer" in imported
    assert not imported & HEAVY


def test_config_works_before_and_after_the_command(cli, tmp_path):
    (file := tmp_path / "config.toml").write_text("devise = 1")
    for result in cli("--config", file, "log"), cli("gallery", "list", "--config", file):
        assert (result.returncode, result.stdout) == (2, "")
        assert "Did you mean device?" in result.stderr
