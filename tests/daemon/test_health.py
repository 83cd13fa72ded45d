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


def test_a_bug_is_traced_once_and_its_own_text_reaches_neither_health_nor_the_journal(caplog):
    fault, secret = FaultState("Looking"), "".join(["A", "da"])
    for _ in range(100):
        try:
            raise KeyError(secret)
        except KeyError as error:
            fault.note(error)
    assert "KeyError at test_health.py" in fault.problem and "a bug in edgeface" in fault.problem
    assert secret not in fault.problem + caplog.text
    assert len(caplog.messages) == 1 and "Traceback" in caplog.text
