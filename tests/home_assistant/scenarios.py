"""Run by run.sh, in Home Assistant's own environment."""

import random
import time
from dataclasses import fields, replace
from datetime import UTC, datetime, timedelta

import pytest
from homeassistant.util.yaml import load_yaml

from edgeface.decision.records import Decision, Reason, VisitReport
from edgeface.mqtt.link import Link
from edgeface.mqtt.options import MqttOptions
from edgeface.mqtt.signing import sign, signature
from tests.brokers import wait_until
from tests.home_assistant.home import BLUEPRINTS, KEY, Home
from tests.mqtt import decisions
from tests.mqtt.decisions import reject

VERIFY, IDENTIFY = "event.edgeface_front_door_verify", "event.edgeface_front_door_identify"
CAMERA = "sensor.edgeface_front_door_camera"
PROBLEM = "binary_sensor.edgeface_front_door_camera_problem"
VISIT, PICTURE = "event.edgeface_front_door_visit", "image.edgeface_front_door_picture"
BELL = "event.doorbell"
ANSWERS = "edgeface/front-door/decision/verify"
JUNK = ["", "accept", "[]", "null", "{}", {"decision": "accept", "person": [1], "time": {}}]
AWKWARD = 'Åsa "O.K." {{ 1 }} \\ 名\U0001f642'


@pytest.fixture
def home(tmp_path, broker, caplog):
    home = Home(tmp_path, broker)
    yield home
    home.stop()
    complaints = [
        record.getMessage()
        for record in caplog.get_records("call")
        if record.levelname in ("WARNING", "ERROR")
        and any(word in record.name for word in ("automation", "template", "mqtt.entity", "script"))
        and "value_json" not in record.getMessage()  # an entity that was sent junk
    ]
    assert not complaints


@pytest.fixture
def daemon(broker):
    links = []

    def start(**options):
        options = MqttOptions(broker=broker.url, **options)
        links.append(Link(options, "front-door", lambda: None, key=lambda: KEY))
        links[-1].publish_health({"camera": "ok"})
        links[-1].start()
        assert links[-1].wait_connected(30)
        return links[-1]

    yield start
    for link in links:
        link.stop()


def accept(**changes):
    return decisions.accept(**{"claim_signed": True, "score": 1.92, "threshold": -0.1} | changes)


def send(broker, decision, retain=False):
    topic = f"edgeface/front-door/decision/{decision.mode}"
    broker.publish(topic, sign(decision, KEY).as_dict(), retain)


def forgeries(decision):
    """What someone without the key can make of an accept, or of the rejects that they saw."""
    real = sign(decision, KEY).as_dict()
    yield from JUNK
    yield decision.as_dict()
    for key in ("f" * 64, ""):
        yield sign(decision, key).as_dict()
    yield real | {"signature": signature("claim", real, KEY)}
    yield sign(replace(decision, device="back-door"), KEY).as_dict()
    for name in (field.name for field in fields(Decision) if field.name != "signature"):
        was = real[name]
        if name in ("time", "expires"):
            other = decision.time - timedelta(hours=1)
        else:
            other = not was if isinstance(was, bool) else 7
        yield real | {"signature": sign(replace(decision, **{name: other}), KEY).signature}


def visit(outcome, age_s=0, **changes):
    made = datetime.now(UTC) - timedelta(seconds=age_s)
    return VisitReport(visit="v", outcome=outcome, reason=Reason.NO_MATCH, time=made, **changes)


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


def test_only_a_signed_fresh_live_verified_listed_accept_unlocks(home, broker):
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
        accept(claim_signed=False),
        accept(claim_signed=None),
        accept(age_s=6, life_s=5),
        accept(age_s=-3600),
    ]:
        send(broker, decision)
    for forged in [*forgeries(accept()), sign(accept(mode="identify"), KEY).as_dict()]:
        broker.publish(ANSWERS, forged)
    broker.publish("edgeface/back-door/decision/verify", sign(accept(), KEY).as_dict())
    home.settle()
    assert home.unlocks == []

    send(broker, once := accept())
    home.settle()
    send(broker, once)
    home.settle()
    assert home.unlocks == [{"entity_id": ["lock.door"]}]
    send(broker, accept(person=AWKWARD, person_id="id-of-bo"))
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


def test_an_accept_from_a_clock_that_is_ahead_cannot_be_replayed(home, broker):
    home.start()
    ahead = accept(age_s=-1.5)
    for _ in range(15):
        send(broker, ahead)
        time.sleep(0.2)
    home.settle()
    assert len(home.unlocks) == 1


@pytest.mark.parametrize("key", ["", "abc"])
def test_without_a_whole_key_nothing_unlocks(home, broker, key):
    home.start(key=key)
    for decision in (accept(), sign(accept(), key), replace(accept(), signature="None")):
        broker.publish(ANSWERS, decision.as_dict())
    home.settle()
    assert home.unlocks == []


def test_both_blueprints_compute_real_hmac_sha256(home):
    home.start()
    files = (BLUEPRINTS / f"{name}.yaml" for name in ("unlock", "tag"))
    (template,) = {str(load_yaml(file)["variables"]["signature"]) for file in files}
    rng = random.Random(0)
    for turn in range(100):
        key, text = rng.randbytes(32).hex(), "".join(rng.choices(AWKWARD + "\n=:0", k=turn))
        made = accept(person=text, request=text, score=round(rng.gauss(0, 9), 4)).as_dict()
        kind = ("decision", "claim")[turn % 2]
        computed = home.render(template, key=key, signed={"kind": kind, "fields": made})
        assert computed == {"hex": signature(kind, made, key)}


def claim_of(home, link, *scan):
    home.scan(*scan)
    (claim,) = wait_until(link.claims)
    return claim


def test_a_tag_becomes_a_signed_claim_and_only_its_answer_unlocks(home, broker, daemon):
    link = daemon()
    home.start("tag")
    for tag in ("124", "00124", "1e5", "True", AWKWARD):
        claim = claim_of(home, link, tag)
        assert (claim.badge, claim.signed) == (tag, True)
    good = accept(request=claim.request, person=AWKWARD)
    for forged in forgeries(good):
        broker.publish(ANSWERS, forged)
    for change in [
        {"decision": "reject"},
        {"request": "another reader's"},
        {"claim_signed": False},  # someone copied the request into a claim of their own
        {"source": "replay"},
        {"mode": "identify"},
        {"liveness": "off"},
        {"expires": good.time},
    ]:
        broker.publish(ANSWERS, sign(replace(good, **change), KEY).as_dict())
    home.settle(wait_for_actions=False)
    time.sleep(0.5)
    assert home.unlocks == []

    link.publish_decision(good)
    wait_until(lambda: home.unlocks)
    claim_of(home, link, "124")
    link.publish_decision(good)
    home.settle()  # which outlasts every wait for an answer
    assert home.unlocks == [{"entity_id": ["lock.door"]}]


def test_an_answer_after_the_wait_does_not_unlock(home, daemon):
    link = daemon()
    home.start("tag")
    claim = claim_of(home, link, "124")
    home.settle()
    link.publish_decision(accept(request=claim.request))
    home.settle()
    assert home.unlocks == []


def test_only_this_doors_readers_count_and_a_phone_is_its_own_badge(home, daemon):
    link = daemon()
    home.start("tag", readers=["reader"], door_tag="sticker")
    home.scan("124", "another-doors-reader")
    assert claim_of(home, link, "125").badge == "125"
    assert claim_of(home, link, "sticker", "adas-phone").badge == "adas-phone"


def test_a_tag_that_came_over_mqtt_is_no_badge(home, daemon):
    link = daemon()
    home.start("tag")
    wait_until(lambda: home.state(CAMERA))
    home.scan("124", home.mqtt_device())
    home.scan("124", None)
    assert claim_of(home, link, "125").badge == "125"


def test_discovery_gives_visits_and_the_picture_only_while_it_is_on(home, daemon):
    link = daemon(publish_pictures=True)
    home.start()
    wait_until(lambda: home.state(PICTURE) == home.state(VISIT) == "unknown")
    home.settle()
    link.publish_visit(visit("known", person=AWKWARD), b"\xff\xd8 a picture")
    wait_until(lambda: home.attributes(VISIT).get("event_type") == "known")
    assert home.attributes(VISIT)["person"] == AWKWARD
    assert home.picture(PICTURE) == b"\xff\xd8 a picture"
    link.stop()
    daemon()
    wait_until(lambda: home.state(PICTURE) is None and home.state(CAMERA) == "ok")


def test_a_member_is_greeted_once_by_name(home, broker, daemon):
    link = daemon()
    home.start("greeting")
    for junk in JUNK:
        broker.publish("edgeface/front-door/visit", junk)
    for report in [
        visit("stranger"),
        visit("unclear"),
        visit("known", person="Ada", liveness="failed"),
        visit("known", person="Ada", age_s=3600),
        visit("known", person=AWKWARD, liveness="passed"),
    ]:
        link.publish_visit(report, None)
    wait_until(lambda: home.calls["tts"])
    link.stop()
    daemon()
    home.settle()
    assert [call["message"] for call in home.calls["tts"]] == [f"Welcome, {AWKWARD}."]


def test_a_greeting_can_be_for_some_people(home, daemon):
    link = daemon()
    home.start("greeting", people=["bo"], greeting="NAME is home")
    for name in ("Ada", "Bo"):
        link.publish_visit(visit("known", person=name), None)
    assert [call["message"] for call in wait_until(lambda: home.calls["tts"])] == ["Bo is home"]


def test_a_strangers_alert_shows_that_visits_picture_and_no_older_one(home, daemon):
    link = daemon(publish_pictures=True)
    home.start("stranger")
    wait_until(lambda: home.state(PICTURE) == "unknown")
    home.settle()
    link.publish_visit(visit("known", person="Ada"), b"\xff\xd8 Ada")
    link.publish_visit(visit("unclear"), None)
    time.sleep(4)
    link.publish_visit(visit("stranger"), None)
    wait_until(lambda: home.calls["notify"])
    link.publish_visit(visit("stranger"), b"\xff\xd8 a stranger")
    wait_until(lambda: len(home.calls["notify"]) == 2)
    assert home.calls["notify"] == [
        {"message": "A stranger is at front-door.", "data": data}
        for data in ({}, {"image": f"/api/image_proxy/{PICTURE}"})
    ]
    assert home.picture(PICTURE) == b"\xff\xd8 a stranger"
