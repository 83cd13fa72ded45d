import subprocess
import threading
import time
import tracemalloc
from datetime import UTC, datetime

import psutil
import pytest

from edgeface.decision.records import Reason, VisitReport
from edgeface.mqtt.check import check_broker
from edgeface.mqtt.link import Link
from edgeface.mqtt.options import MqttOptions
from edgeface.mqtt.signing import is_signed, read_key, sign
from tests.brokers import Broker, needs_mosquitto, wait_until
from tests.mqtt.decisions import accept, reject

ROOT = "edgeface/front-door"
CLAIM = f"{ROOT}/claim"
VERSIONS = [pytest.param("5", marks=needs_mosquitto), "3.1.1"]


def claim(request):
    return {"request": request, "person": "Ada"}


def requests_up_to_a_last(broker, link):
    """Claims arrive in order, so one more shows that the earlier ones have been handled."""
    broker.publish(CLAIM, claim("last"))
    requests = []
    wait_until(lambda: requests.extend(c.request for c in link.claims()) or "last" in requests)
    return requests[:-1]


def retained(broker):
    return {topic: payload.decode() for topic, payload in broker.retained().items()}


@pytest.mark.parametrize("version", VERSIONS)
def test_the_contract(broker, start_link, version, tmp_path):
    woken = threading.Event()
    decisions, status = broker.subscribe(f"{ROOT}/decision/+"), broker.subscribe(f"{ROOT}/status")
    link = start_link(broker.url, wake=woken.set, mqtt_version=version)
    assert woken.wait(30)
    woken.clear()
    broker.publish(CLAIM, claim("a"))
    assert woken.wait(30)
    assert [c.person for c in link.claims()] == ["Ada"]

    sent = [accept(), reject(mode="identify")]
    link.publish_health({"camera": "ok"})
    assert all(map(link.publish_decision, sent))
    link.stop()
    topics = [message.topic for message in decisions.wait(2)]
    assert topics == [f"{ROOT}/decision/verify", f"{ROOT}/decision/identify"]
    assert decisions.payloads == [sign(one, read_key(tmp_path)).as_dict() for one in sent]
    status.wait(2)
    assert status.texts == ["online", "offline"]

    kept = retained(broker)
    discovery = "homeassistant/device/edgeface_front-door/config"
    assert kept.keys() == {f"{ROOT}/status", f"{ROOT}/health", discovery}
    assert "Ada" not in str(kept)


def test_auto_falls_back_for_a_broker_without_mqtt_5(tmp_path, start_link):
    with Broker(tmp_path, embedded=True) as old:
        link = start_link(old.url)
        assert requests_up_to_a_last(old, link) == []
        link.stop()


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_claim_never_runs(broker, start_link, version):
    broker.publish(CLAIM, claim("stored"), retain=True)
    link = start_link(broker.url, mqtt_version=version)
    assert requests_up_to_a_last(broker, link) == []


@needs_mosquitto
def test_by_default_a_retained_claim_does_not_even_run_live(broker, start_link):
    link = start_link(broker.url)
    broker.publish(CLAIM, claim("retained"), retain=True)
    broker.publish(CLAIM, claim("old") | {"expires": "2020-01-01T00:00:00Z"})
    assert requests_up_to_a_last(broker, link) == []
    assert (link.counts["claims_retained"], link.counts["claims_expired"]) == (1, 1)


def test_an_expired_accept_is_not_published(broker, start_link):
    decisions = broker.subscribe(f"{ROOT}/decision/+")
    link = start_link(broker.url)
    assert not link.publish_decision(accept(age_s=5, life_s=5))
    assert link.publish_decision(reject(age_s=5, life_s=5))
    assert decisions.wait()[0].json["decision"] == "reject"


def test_a_door_that_has_not_caught_up_publishes_no_accept(broker, start_link):
    link = start_link(broker.url, may_accept=lambda: False)
    assert not link.publish_decision(accept())
    assert link.publish_decision(reject())


def test_nothing_is_queued_while_the_broker_is_away(broker, start_link):
    heard = broker.subscribe(f"{ROOT}/#")
    broker.stop()
    link = start_link(broker.url, wait=False)
    for _ in ("absent at the start", "restarted"):
        wait_until(lambda: not link.connected)
        assert f"127.0.0.1:{broker.port}" in link.problem
        assert not link.publish_decision(accept())
        link.publish_health({"camera": "ok"})
        broker.start()
        assert link.wait_connected(30)
        assert link.problem is None
        assert requests_up_to_a_last(broker, link) == []
        assert retained(broker)[f"{ROOT}/health"] == '{"camera": "ok"}'
        assert retained(broker)[f"{ROOT}/status"] == "online"
        broker.stop()
    assert not [message for message in heard.messages if "decision" in message.topic]


def test_a_frozen_broker_is_noticed_and_gets_no_old_accept(broker, start_link):
    heard = broker.subscribe(f"{ROOT}/decision/+")
    link = start_link(broker.url)
    broker.freeze()
    wait_until(lambda: not link.connected)
    assert not link.publish_decision(accept())
    broker.thaw()
    assert link.wait_connected(30)
    link.publish_decision(reject())
    assert heard.wait()[0].json["decision"] == "reject"
    wait_until(lambda: retained(broker)[f"{ROOT}/status"] == "online")


def test_a_full_socket_ends_the_connection_rather_than_queueing(broker, start_link):
    link = start_link(broker.url)
    broker.freeze()
    bulky = reject(model="m" * 50_000)
    assert not all(link.publish_decision(bulky) for _ in range(1000))
    wait_until(lambda: not link.connected)
    broker.thaw()
    assert link.wait_connected(30)


@needs_mosquitto
@pytest.mark.parametrize("version", VERSIONS)
def test_a_flood_leaves_the_link_up_and_memory_flat(broker, start_link, version):
    link = start_link(broker.url, mqtt_version=version)
    broker.publish(CLAIM, b"x" * 1_000_000)
    requests_up_to_a_last(broker, link)
    before, counted, started = psutil.Process().memory_info().rss, link.counts, time.monotonic()
    for batch in range(1, 11):
        for number in range(500):
            junk_or_claim = b"\xff{[" * 2000 if number % 2 else claim(f"{batch}-{number}")
            broker.publish(CLAIM, junk_or_claim, qos=0)
        expected = counted["claims_received"] + 500 * batch
        wait_until(lambda expected=expected: link.counts["claims_received"] == expected)
    assert len(link.claims()) <= 2 * (30 + 10 * (time.monotonic() - started))
    assert link.counts["claims_over_rate"] > 4800
    assert link.counts["connections"] == 1
    assert psutil.Process().memory_info().rss - before < 10e6  # of the 15 MB that were sent


def test_two_daemons_with_one_id_both_notice_until_one_goes(broker, start_link):
    first, other_door = start_link(broker.url), start_link(broker.url, "back-door")
    assert not first.duplicate_id
    second = start_link(broker.url)
    wait_until(lambda: first.duplicate_id and second.duplicate_id)
    hellos = broker.subscribe(f"{ROOT}/presence")
    hellos.wait(10)  # longer than the other is remembered
    assert first.duplicate_id and second.duplicate_id and not other_door.duplicate_id
    second.stop()
    wait_until(lambda: not first.duplicate_id)
    assert retained(broker)[f"{ROOT}/status"] == "online"


def test_neither_a_restart_nor_the_doctor_is_a_duplicate(broker, start_link):
    start_link(broker.url).stop()
    link = start_link(broker.url)
    status = broker.subscribe(f"{ROOT}/status")
    assert check_broker(MqttOptions(broker=broker.url, device="front-door")) is None
    requests_up_to_a_last(broker, link)
    assert not link.duplicate_id
    assert "offline" not in status.texts


def test_a_late_will_is_corrected(broker, start_link):
    start_link(broker.url)
    status = broker.subscribe(f"{ROOT}/status")
    status.wait()
    broker.publish(f"{ROOT}/status", "offline", retain=True)
    wait_until(lambda: status.texts[-2:] == ["offline", "online"])


def test_discovery_is_repeated_when_home_assistant_starts(broker, start_link):
    announcements = broker.subscribe("ha/device/#")
    start_link(broker.url, home_assistant_prefix="ha")
    announcements.wait(1)
    broker.publish("ha/status", "online")
    assert announcements.wait(2)[1].json["dev"]["name"] == "edgeface front-door"


def test_a_replay_is_never_announced_as_a_door(broker, start_link):
    announcements = broker.subscribe("homeassistant/#")
    start_link(broker.url, "replay", replay=True).stop()
    start_link(broker.url, "quiet", home_assistant=False).stop()
    start_link(broker.url, "trial", replay=True)
    assert announcements.wait()[0].json["dev"]["name"] == "edgeface trial (replay)"


def test_a_link_that_has_not_connected_yet_is_not_ok(broker):
    link = Link(MqttOptions(broker=broker.url), "front-door", lambda: None, key=lambda: "")
    assert "Not connected" in link.problem


@pytest.mark.parametrize("pictures", [False, True])
def test_a_visit_has_a_picture_only_if_the_owner_wants_it(broker, start_link, pictures):
    heard = broker.subscribe(f"{ROOT}/visit/#")
    link = start_link(broker.url, **{"publish_pictures": True} if pictures else {})
    now = datetime.now(UTC)
    report = VisitReport(visit="v1", outcome="stranger", reason=Reason.NO_MATCH, time=now)
    assert link.publish_visit(report, b"j" * 100_000)
    assert heard.wait_for(lambda got: got.topic == f"{ROOT}/visit").json == report.as_dict()
    assert heard.texts[:-1] == ["j" * 100_000] * pictures
    assert not [topic for topic in retained(broker) if "visit" in topic]


@needs_mosquitto
@pytest.mark.parametrize("size", [131_040, 131_060, 100_000_000])
def test_a_huge_claim_under_mqtt_3_is_refused_in_little_memory(broker, start_link, size):
    link = start_link(broker.url, mqtt_version="3.1.1")
    huge = b'{"request": "huge", "person": "Ada"}'.ljust(size)
    send = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(broker.port), "-q", "1", "-s"]
    tracemalloc.start()
    try:
        subprocess.run([*send, "-t", CLAIM], input=huge, check=True)
        assert requests_up_to_a_last(broker, link) == [None]
        assert tracemalloc.get_traced_memory()[1] < 3e6
    finally:
        tracemalloc.stop()
    assert (link.counts["claims_malformed"], link.counts["connections"]) == (1, 1)


def test_an_unexpected_exception_is_called_our_bug_and_leaks_nothing(
    broker, start_link, caplog, monkeypatch
):
    def fail(*_):
        raise KeyError(secret)

    secret = "hunter2"
    monkeypatch.setattr("edgeface.mqtt.link.RETRY_S", 0.001)
    monkeypatch.setattr("edgeface.mqtt.link.discovery_payload", fail)
    before, tries = psutil.Process().num_fds(), broker.subscribe(f"{ROOT}/status")
    link = start_link(broker.url, wait=False)
    tries.wait(30)  # each attempt leaves its will
    link.stop()
    assert "bug in edgeface" in link.problem
    assert caplog.text.count("Traceback") == 1
    assert secret not in caplog.text + link.problem
    assert psutil.Process().num_fds() <= before + 3  # the subscriber's own


def test_a_damaged_key_signs_nothing_until_it_is_replaced(broker, start_link, tmp_path):
    decisions, link = broker.subscribe(f"{ROOT}/decision/+"), start_link(broker.url)
    (tmp_path / "signing.key").write_text("")
    assert link.publish_decision(accept())
    assert decisions.wait()[0].json["signature"] is None
    assert "edgeface key --replace" in link.problem
    key = read_key(tmp_path, renew=True)
    link.publish_decision(accept())
    assert is_signed(decisions.wait(2)[1].text, key)
    assert link.problem is None
