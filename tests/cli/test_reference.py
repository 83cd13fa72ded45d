import re
from pathlib import Path

from edgeface.cli.reference import commented_config, main, markdown
from edgeface.settings import Settings, load_settings


def test_the_settings_page_is_current():
    page = Path(__file__).parents[2] / "docs/settings.md"
    assert page.read_text() == markdown(), (
        "python -m edgeface.cli.reference docs > docs/settings.md"
    )


def test_the_commented_config_shows_every_setting_with_its_real_default(tmp_path):
    text = commented_config({})
    assert set(re.findall(r"^# (\w+) =", text, re.MULTILINE)) == set(Settings.model_fields)
    (tmp_path / "config.toml").write_text(re.sub(r"(?m)^# (\w+ = .)", r"\1", text))
    assert load_settings(tmp_path / "config.toml").model_dump() == load_settings().model_dump()


def test_chosen_values_are_written_as_toml(tmp_path, capsys):
    main(["config", "device=back", "watch=no", 'mqtt_username=a"\\=é\n'])
    (tmp_path / "config.toml").write_text(capsys.readouterr().out)
    settings = load_settings(tmp_path / "config.toml")
    assert (settings.device, settings.watch, settings.mqtt_username) == ("back", False, 'a"\\=é\n')
