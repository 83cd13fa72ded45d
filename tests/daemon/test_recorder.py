from datetime import UTC, datetime

from edgeface.daemon.recorder import MOST_WAITING_UNJUDGED, Recorder
from edgeface.decision.issuer import Issuer
from edgeface.decision.moment import Ruling
from edgeface.decision.records import Reason
from edgeface.decision.verdict import Verdict
from edgeface.gallery.log import DecisionLog, LogFilter
from tests.brokers import wait_until


def ruling(reason, frames=0):
    verdict = Verdict(reason, frames=frames)
    return Ruling(Issuer("live").decision("verify", verdict, datetime.now(UTC)), None)


def test_a_flood_on_an_unusable_disk_is_bounded_and_leaves_room_for_visitors(tmp_path):
    (tmp_path / "disk").touch()
    log = DecisionLog(tmp_path / "disk/state")
    recorder = Recorder(log)
    for _ in range(MOST_WAITING_UNJUDGED + 7):
        recorder.record(ruling(Reason.BUSY))
    recorder.record(ruling(Reason.NO_MATCH, frames=3))
    recorder.start()
    assert "Cannot use the log" in wait_until(lambda: recorder.fault.problem)
    (tmp_path / "disk").unlink()
    wait_until(lambda: not recorder.fault.problem)
    wait_until(lambda: [e["reason"] for e in log.read(LogFilter(limit=1))] == ["no_match"], 120)
    recorder.stop()
    assert (recorder.dropped, len(list(log.read()))) == (7, MOST_WAITING_UNJUDGED + 1)
