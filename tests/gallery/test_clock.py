import time

import pytest

from edgeface.gallery.clock import clock_is_set

TIMESYNCD = {"run/systemd/timesync/other": ""}
RTC = "sys/class/rtc/rtc0/since_epoch"


@pytest.mark.parametrize(
    ("now", "files", "is_set"),
    [
        (1.8e9, {}, True),
        (100, {}, False),
        (1.8e9, TIMESYNCD, False),
        (1.8e9, {"run/systemd/timesync/synchronized": ""}, True),
        (1.8e9, TIMESYNCD | {RTC: "1800000000\n"}, True),
        (1.8e9, TIMESYNCD | {RTC: "35\n"}, False),
    ],
    ids=["unknown", "1970", "not yet synced", "synced", "battery", "no battery"],
)
def test_the_clock_is_unset_only_when_known_to_be(tmp_path, monkeypatch, now, files, is_set):
    monkeypatch.setattr(time, "time", lambda: now)
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(content)
    assert clock_is_set(tmp_path) is is_set
