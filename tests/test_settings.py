import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.settings import Settings, SettingsError, load_settings


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "config.toml").write_text(text, encoding)
        return tmp_path / "config.toml"

    return write


def complaint(*arguments, **flags):
    with pytest.raises(SettingsError) as raised:
        load_settings(*arguments, **flags)
    return str(raised.value)


def test_flags_win_over_variables_and_those_over_the_file(config, monkeypatch):
    file = config('device = "file"\nthreads = 2\nfps = 3\nwatch = true', "utf-8-sig")
    monkeypatch.setenv("EDGEFACE_CONFIG", str(file))
    for name, value in {"DEVICE": "variable", "THREADS": "4", "FPS": ""}.items():
        monkeypatch.setenv(f"EDGEFACE_{name}", value)
    settings = load_settings(device="flag", threads=None, watch=False)
    assert (settings.device, settings.threads, settings.fps, settings.watch) == (
        "flag",
        4,
        3,
        False,
    )


def test_paths_in_a_file_start_from_its_folder(config, tmp_path):
    settings = load_settings(config('model = "m.onnx"\nmqtt_ca_file = "~/ca.pem"'))
    assert (settings.model, settings.mqtt_ca_file) == (tmp_path / "m.onnx", Path.home() / "ca.pem")


def test_the_state_folder_has_a_default(monkeypatch):
    monkeypatch.delenv("EDGEFACE_STATE_DIR")
    assert load_settings().state_dir.name == "edgeface"


def test_every_mistake_is_reported_at_once_with_its_place(config, monkeypatch):
    monkeypatch.setenv("EDGEFACE_LIVENES", "off")
    monkeypatch.setenv("EDGEFACE_FPS", "nan")
    file = config(
        'devise = "a"\nthreads = true\nmodel = ""\nverify_false_accept_rate = 0.3\n[mqtt]\nx = 1'
    )
    message = complaint(file, device="Front Door")
    for part in (
        f"devise in {file}: no such setting. Did you mean device?",
        "Did you mean EDGEFACE_LIVENESS?",
        "EDGEFACE_FPS: ",
        "threads in ",
        "model in ",
        "unsafe",
        "[mqtt] in ",
        "\n  device: ",
    ):
        assert part in message


def test_an_unrelated_variable_only_warns(monkeypatch, caplog):
    monkeypatch.setenv("EDGEFACE_DATA_DIR", "/data")
    monkeypatch.setenv("EDGEFACE_BUILD_NUMBER", "7")
    load_settings()
    assert caplog.messages == ["EDGEFACE_BUILD_NUMBER is not a setting, and is ignored."]


@pytest.mark.parametrize(
    "text",
    [
        'broker = "mqtt://me:hunter2@host:port"',
        'mqtt_pasword = "hunter2"',
        "mqtt_password = hunter2",
        'mqtt_password = ["hunter2"]',
    ],
)
def test_secrets_are_not_echoed(config, text):
    assert "hunter2" not in complaint(config(text))


def test_printed_settings_hold_no_secret():
    urls = {"broker": "mqtt://me:hunter2@host", "source": "rtsp://me:hunter2@camera"}
    assert "hunter2" not in repr(load_settings(mqtt_password="hunter2", **urls))


def test_a_file_that_cannot_be_read_is_explained(config, tmp_path):
    assert "Cannot read" in complaint(tmp_path / "missing.toml")
    assert "UTF-8" in complaint(config("fps = 3", "utf-16"))
    assert "line 2" in complaint(config("fps = 3\nfps 4"))
    assert "nested" in complaint(config("region = " + "[" * 100_000))
    assert "over 1 MB" in complaint(Path(os.sep, "dev", "zero"))


def test_no_two_rooms_use_one_name():
    assert sum(len(room.model_fields) for room in Settings.__bases__) == len(Settings.model_fields)


scalars = st.booleans() | st.integers() | st.floats() | st.text(max_size=10)


@given(st.dictionaries(st.sampled_from(list(Settings.model_fields)), scalars | st.lists(scalars)))
def test_any_values_give_settings_or_a_clear_error(values):
    with tempfile.NamedTemporaryFile("w") as file, suppress(SettingsError):
        file.writelines(f"{name} = {json.dumps(value)}\n" for name, value in values.items())
        file.flush()
        assert load_settings(Path(file.name)).model_fields_set >= values.keys()
