from datetime import UTC, datetime
from functools import partial

import pytest

from edgeface.daemon.recorder import MOST_WAITING_UNJUDGED, FailureFile, Recorder
from edgeface.decision.failures import Failures
from edgeface.decision.issuer import Issuer
from edgeface.decision.options import DecisionOptions
from edgeface.decision.records import Reason
from edgeface.decision.verdict import Verdict
from edgeface.gallery.log import DecisionLog, LogFilter
from tests.brokers import wait_until
from tests.decision.doubles import Scenario


def test_a_flood_on_an_unusable_disk_is_bounded_and_leaves_room_for_visitors(tmp_path):
    def write(reason):
        decision = Issuer("live").decision("verify", Verdict(reason), datetime.now(UTC))
        return partial(log.append, decision)

    (tmp_path / "disk").touch()
    log = DecisionLog(tmp_path / "disk/state")
    recorder = Recorder()
    for _ in range(MOST_WAITING_UNJUDGED + 7):
        recorder.record(write(Reason.BUSY), judged_a_face=False)
    recorder.record(write(Reason.NO_MATCH))
    recorder.start()
    assert "Cannot use the log" in wait_until(lambda: recorder.fault.problem)
    (tmp_path / "disk").unlink()
    wait_until(lambda: not recorder.fault.problem)
    wait_until(lambda: [e["reason"] for e in log.read(LogFilter(limit=1))] == ["no_match"], 120)
    recorder.stop()
    assert (recorder.dropped, len(list(log.read()))) == (7, MOST_WAITING_UNJUDGED + 1)


@pytest.mark.parametrize("junk", ["", "[]", "{}", '{"time": 1, "counts": {"a": ["x"]}}', "\0\xff"])
def test_a_damaged_count_of_failures_does_not_stop_the_door(tmp_path, caplog, junk):
    (tmp_path / "file").write_text(junk)
    failures = Failures(DecisionOptions())
    FailureFile(tmp_path / "file", failures).restore(Scenario().moment)
    assert "damaged" in caplog.text and failures.claim_share("a", 0) == 1
