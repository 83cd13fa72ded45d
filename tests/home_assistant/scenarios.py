"""Run by run.sh, in Home Assistant's own environment."""

from datetime import UTC, datetime, timedelta

import pytest

from edgeface.mqtt.link import Link
from edgeface.mqtt.options import MqttOptions
from tests.brokers import wait_until
from tests.home_assistant.home import Home
from tests.mqtt.decisions import accept, reject

VERIFY, IDENTIFY = "event.edgeface_front_door_verify", "event.edgeface_front_door_identify"
CAMERA = "sensor.edgeface_front_door_camera"
PROBLEM = "binary_sensor.edgeface_front_door_camera_problem"
BELL = "event.doorbell"


@pytest.fixture
def home(tmp_path, broker, caplog):
    home = Home(tmp_path, broker)
    yield home
    home.stop()
    complaints = [
        record.getMessage()
        for record in caplog.get_records("call")
        if record.levelname in ("WARNING", "ERROR")
        and any(word in record.name for word in ("automation", "template", "mqtt.entity", "event"))
    ]
    assert not complaints


@pytest.fixture
def daemon(broker):
    links = []

    def start():
        links.append(Link(MqttOptions(broker=broker.url), "front-door", lambda: None))
        links[-1].publish_health({"camera": "ok"})
        links[-1].start()
        assert links[-1].wait_connected(30)
        return links[-1]

    yield start
    for link in links:
        link.stop()


def send(broker, decision, retain=False):
    broker.publish(f"edgeface/front-door/decision/{decision.mode}", decision.as_dict(), retain)


def press(home, seconds_ago=0):
    home.set_state(BELL, (datetime.now(UTC) - timedelta(seconds=seconds_ago)).isoformat())


def test_discovery_gives_events_camera_health_and_availability(home, daemon):
    link = daemon()
    home.start()
    wait_until(lambda: home.state(CAMERA) == "ok" and home.state(PROBLEM) == "off")
    home.settle()

    link.publish_decision(accept(person='Åsa "O.K." {{ 1 }}'))
    wait_until(lambda: home.attributes(VERIFY).get("event_type") == "accept")
    assert home.attributes(VERIFY)["person"] == 'Åsa "O.K." {{ 1 }}'
    assert home.state(IDENTIFY) == "unknown"
    link.publish_decision(reject(mode="identify"))
    wait_until(lambda: home.attributes(IDENTIFY).get("event_type") == "reject")
    link.publish_decision(accept(source="replay"))
    wait_until(lambda: home.attributes(VERIFY)["event_type"] == "replay_accept")

    link.publish_health({"camera": "frozen"})
    wait_until(lambda: home.state(CAMERA) == "frozen" and home.state(PROBLEM) == "on")
    link.stop()
    wait_until(lambda: {home.state(e) for e in (VERIFY, IDENTIFY, CAMERA)} == {"unavailable"})


def test_only_a_fresh_live_verified_listed_accept_unlocks(home, broker):
    home.start(people=[" ada ", "id-of-bo", ""])
    press(home)
    for decision in [
        reject(),
        accept(person="Mallory", person_id="m"),
        accept(person="Ad", person_id="m"),
        accept(person=None, person_id=None),
        accept(source="replay"),
        accept(source="photo"),
        accept(liveness="off"),
        accept(liveness="failed"),
        accept(mode="identify"),
        accept(age_s=6, life_s=5),
        accept(age_s=-3600),
    ]:
        send(broker, decision)
    for junk in ["", "accept", "[]", "null", "{}", accept(mode="identify").as_dict()]:
        broker.publish("edgeface/front-door/decision/verify", junk)
    broker.publish("edgeface/back-door/decision/verify", accept().as_dict())
    home.settle()
    assert home.unlocks == []

    send(broker, once := accept())
    home.settle()
    send(broker, once)
    home.settle()
    assert home.unlocks == [{"entity_id": ["lock.door"]}]
    send(broker, accept(person="Renamed", person_id="id-of-bo"))
    home.settle()
    assert len(home.unlocks) == 2


def test_reconnects_and_restarts_do_not_unlock_again(home, broker, daemon):
    home.start()
    link = daemon()
    wait_until(lambda: home.state(CAMERA) == "ok")
    home.settle()
    link.publish_decision(accept(life_s=600))
    wait_until(lambda: home.unlocks)

    link.stop()
    wait_until(lambda: home.state(VERIFY) == "unavailable")
    daemon()
    wait_until(lambda: home.state(VERIFY) != "unavailable")
    broker.stop()
    wait_until(lambda: home.state(VERIFY) == "unavailable")
    broker.start()
    wait_until(lambda: home.state(VERIFY) != "unavailable", timeout=60)
    home.settle()
    assert len(home.unlocks) == 1

    send(broker, accept(life_s=600), retain=True)  # as a badly set up bridge might
    wait_until(lambda: len(home.unlocks) == 2)
    home.stop()
    home.start()
    assert len(home.unlocks) == 2
    send(broker, accept())
    wait_until(lambda: len(home.unlocks) == 3)


@pytest.mark.parametrize("half", [{"face_alone": True}, {"doorbell": BELL}])
def test_a_face_alone_needs_both_the_opt_in_and_a_doorbell(home, broker, half):
    home.start(**half)
    press(home)
    send(broker, accept(mode="identify"))
    home.settle()
    assert home.unlocks == []


def test_a_face_alone_unlocks_only_around_a_press(home, broker):
    home.start(face_alone=True, doorbell=BELL)
    home.set_state(BELL, "unavailable")
    send(broker, accept(mode="identify", life_s=2))
    home.settle(wait_for_actions=False)
    press(home, seconds_ago=60)  # the doorbell reconnects, showing an old press
    home.settle()
    assert home.unlocks == []

    send(broker, accept(mode="identify"))
    home.settle(wait_for_actions=False)
    assert home.unlocks == []
    press(home)
    wait_until(lambda: len(home.unlocks) == 1)

    press(home, seconds_ago=2)
    send(broker, accept(mode="identify"))
    wait_until(lambda: len(home.unlocks) == 2)


def test_liveness_can_be_waived_but_a_failed_check_never_unlocks(home, broker):
    home.start(require_liveness=False)
    send(broker, accept(liveness="failed"))
    home.settle()
    assert home.unlocks == []
    send(broker, accept(liveness="off"))
    wait_until(lambda: home.unlocks)
