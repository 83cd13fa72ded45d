from edgeface.daemon.health import REPEAT_EVERY_S, HealthReporter
from edgeface.faults import FaultState


def test_health_is_published_on_a_change_and_otherwise_rarely():
    health = {"problems": {}, "camera": "ok", "fps": 10, "frames": 0, "uptime_s": 0}
    published = []
    reporter = HealthReporter(health.copy, published.append)
    for second in range(1, REPEAT_EVERY_S):
        health |= {"fps": 10 + second % 2, "frames": second * 10, "uptime_s": second}
        reporter.tick(second)
    assert len(published) == 1
    health["camera"] = "dark"
    reporter.tick(REPEAT_EVERY_S)
    reporter.tick(2 * REPEAT_EVERY_S)
    assert [report["camera"] for report in published] == ["ok", "dark", "dark"]


def test_an_errors_own_text_reaches_neither_health_nor_the_journal(caplog):
    trouble = FaultState("Looking")
    for _ in range(100):
        try:
            raise KeyError("Ada")
        except KeyError as error:
            trouble.note(error)
    assert "KeyError in test_health.py" in trouble.problem
    assert "Ada" not in trouble.problem
    assert caplog.messages == [trouble.problem]
