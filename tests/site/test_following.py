"""A site on a broker where every login reads and writes every topic."""

import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from edgeface.gallery.people import new_person
from edgeface.gallery.store import FollowerError
from edgeface.mqtt.session import MqttSession
from edgeface.site import membership
from edgeface.site.messages import FORMAT
from edgeface.site.status import confirmation
from tests.brokers import Cable, needs_mosquitto, wait_until
from tests.gallery.samples import all_bytes, decision, enrol, face
from tests.site.doors import Door

pytestmark = needs_mosquitto
VERSIONS = ["5", "3.1.1"]


def is_enabled(door, name="Bo"):
    return door.gallery.get(name).access.enabled


def lie_stands(club, lie):
    retained = club.retained()
    return all(retained.get(topic, b"") == payload for topic, payload in lie.items())


def decide(door, count):
    made = [decision(time=datetime.now(UTC), device=door.device) for _ in range(count)]
    for each in made:
        door.log.append(each)
    return [each.id for each in made]


def logged(door):
    return sorted(entry["id"] for entry in door.log.read())


@pytest.mark.parametrize("version", VERSIONS)
def test_every_kind_of_change_reaches_every_door(club, version):
    heard = club.broker.subscribe("#")
    doors = club.running("back", "side", mqtt_version=version)
    club.gallery.update(
        "Bo", enabled=False, badges=["badge-00124"], doors="back", hours="tue 09:00-13:00"
    )
    assert confirmation(club.gallery, 30) == "Confirmed by every door: back, side."
    assert not any(map(is_enabled, doors))
    club.gallery.update("Bo", name="Bo Peep", end="2031-03-31 18:00", member_id="M-77123")
    club.gallery.remove_face(club.gallery.face_ids(enrol(club.gallery, "Cleopatra").id)[0])
    club.settle(*doors)
    wait_until(lambda: not any(door.problem for door in (club.source, *doors)))

    on_the_broker = b"".join(message.payload for message in heard.messages)
    assert not [x for x in (b"Lovelace", b"Cleopatra", b"badge-00124") if x in on_the_broker]
    assert face("Bo/0").crop[:32] not in all_bytes(doors[0].folder)
    with pytest.raises(FollowerError, match="front"):
        doors[0].gallery.update("Bo Peep", enabled=True)


def test_an_erasure_leaves_the_doors_and_the_broker_even_if_made_while_nothing_ran(club):
    (back,) = club.running("back")
    club.gallery.remove("Bo")
    club.settle(back)
    assert len(club.retained("people/#")) == 1
    club.source.stop()
    club.gallery.remove("Ada Lovelace")
    assert "Nothing is publishing" in confirmation(club.gallery)
    club.source.start()
    club.settle(back)
    wait_until(lambda: not club.retained("people/#"))
    assert b"Lovelace" not in all_bytes(back.folder)


@pytest.mark.parametrize("shown", ["the truth", "old", "emptied", "junk"])
def test_a_door_that_was_off_catches_up_before_it_accepts(club, shown, monkeypatch):
    (back,) = club.running("back")
    back.stop()
    old = club.retained()
    club.gallery.update("Bo", enabled=False)
    assert "Not confirmed yet by back" in confirmation(club.gallery, 0.5)
    wait_until(lambda: "Behind the source: back" in club.source.problem)
    # As if the other login were always quicker than the source's repairs.
    monkeypatch.setattr("edgeface.site.retained.REPAIR_EVERY_S", 600)
    monkeypatch.setattr("edgeface.site.source.REPAIR_EVERY_S", 600)
    lies = {"old": old, "emptied": dict.fromkeys(old, b""), "junk": dict.fromkeys(old, b"x" * 999)}
    lie = lies.get(shown, {})
    wait_until(lambda: club.put_back(lie) or time.sleep(0.6) or lie_stands(club, lie))
    assert not is_enabled(back.start().ready())
    club.settle(back)


def test_without_its_source_a_door_catches_up_from_the_broker_and_never_goes_back(club):
    (back,) = club.running("back")
    back.stop()
    old, new = club.retained(), club.invited("new")
    club.gallery.update("Bo", enabled=False)
    wait_until(lambda: club.source.status["revision"] == 2 and club.retained() != old)
    club.settle(side := club.invited("side").start())
    club.source.stop()
    back.start(), new.start()
    assert back.ready().people == new.ready().people == club.source.people

    back.stop()
    club.put_back(old)
    assert not is_enabled(back.start().ready()) and not is_enabled(side)
    wait_until(lambda: "does not answer" in back.problem and " s old" in back.problem)
    assert back.status["age_s"] > 4


def test_a_door_carries_on_when_the_source_is_away_and_the_broker_has_lost_a_person(club):
    (back,) = club.running("back")
    back.stop()
    club.gallery.update("Bo", badges=["7"])
    club.settle(club.invited("side").start())
    club.source.stop()
    club.put_back(dict.fromkeys(club.retained("people/#"), b""))
    assert back.start().ready().gallery.get("Bo").badges == ()
    wait_until(lambda: back.status["doors"][0]["state"] == "behind")
    club.source.start()
    club.settle(back)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_source_repairs_what_is_lost_overwritten_or_put_back(club, version):
    (back,) = club.running("back", mqtt_version=version)
    old = club.retained()
    club.gallery.remove("Bo")
    club.settle(back)
    right = club.retained()

    def is_repaired():
        now = club.retained()
        signed = all(now.get(t) == right[t] for t in right if "people" not in t)
        return signed and {t: len(m) for t, m in now.items()} == {
            t: len(m) for t, m in right.items()
        }

    for wrong in old, dict.fromkeys(old, b"junk"), dict.fromkeys(right, b""):
        club.put_back(wrong)
        wait_until(is_repaired)
    club.broker.stop()
    wait_until(lambda: not back.site.caught_up)
    club.broker.start()
    wait_until(is_repaired)
    club.settle(back)


@pytest.mark.parametrize("version", VERSIONS)
def test_oversized_messages_on_every_topic_stop_nothing(club, version):
    (back,) = club.running("back", mqtt_version=version)
    topics = [*club.retained(), club.topics.report("back"), club.topics.reply("back")]
    club.put_back(dict.fromkeys(topics, b"x" * 3_000_000))
    club.gallery.update("Bo", enabled=False)
    club.settle(back, club.invited("side").start(mqtt_version=version))


def test_a_cut_off_door_is_named_and_makes_up_for_it(club):
    with Cable(club.broker) as cable:
        connections = [1]
        back = club.invited("back").start(url=cable.url, connections=lambda: connections[0])
        club.running("side")
        club.settle(back)
        cable.plugged_in.clear()
        club.gallery.update("Bo", enabled=False)
        made = decide(back, 3)
        wait_until(lambda: "by back (" in confirmation(club.gallery, 0.2).replace("side", ""))
        connections[0] += 1  # the link has come back first
        assert not back.site.caught_up
        cable.plugged_in.set()
        assert not is_enabled(back.ready())
        wait_until(lambda: logged(club.source) == sorted(made))
        back.stop()


def test_a_slow_broker_is_not_asked_for_the_same_people_again(club, monkeypatch):
    membership.invite(club.gallery, "back")
    club.running("side")
    with Cable(club.broker) as cable:
        listen, asked = MqttSession.listen, []

        def cut_at_the_first_fetch(session, topics):
            if "people" in topics[0]:
                asked.append(topics)
                cable.plugged_in.clear()
            listen(session, topics)

        club.source.stop()
        monkeypatch.setattr(MqttSession, "listen", cut_at_the_first_fetch)
        back = club.invited("back").start(url=cable.url)
        wait_until(lambda: asked)
        time.sleep(3)
        assert len(asked) == 1
        cable.plugged_in.set()
        wait_until(lambda: len(back.people) == 2)
        back.stop()


def test_logs_are_private_and_none_is_lost_or_doubled(club):
    heard = club.broker.subscribe(club.topics.report("+"))
    back, side = club.running("back", "side")
    made = decide(back, 2) + decide(side, 1)
    wait_until(lambda: logged(club.source) == sorted(made))
    club.source.stop()
    made += decide(back, 120)
    club.broker.stop()
    club.broker.start()
    club.source.start()
    recorded = list(heard.messages)
    for message in recorded:
        club.broker.publish(message.topic, message.payload)
    wait_until(lambda: logged(club.source) == sorted(made))
    assert {entry["device"] for entry in club.source.log.read()} == {"back", "side"}
    assert not [m for m in heard.messages if made[0] in m.text or "no_match" in m.text]


def test_recorded_reports_and_replies_do_not_pass_for_a_door_or_a_source(club):
    heard = club.broker.subscribe("edgeface/site/+/+/back")
    (back,) = club.running("back")
    back.stop()
    club.source.stop()
    recorded = list(heard.messages)
    club.source.start()
    wait_until(lambda: club.source.status["publishing"])
    for message in recorded:
        club.broker.publish(message.topic, message.payload)
    club.settle(club.invited("side").start())
    assert club.source.status["doors"][0]["state"] == "away"

    club.source.stop()
    back.start()
    while not back.site.caught_up:
        for message in recorded:
            club.broker.publish(message.topic, message.payload)
    wait_until(lambda: "does not answer" in back.problem)


def test_a_dropped_door_erases_its_copy_and_the_others_carry_on(club):
    back, side = club.running("back", "side")
    membership.drop(club.gallery, "back")
    enrol(club.gallery, "Cleo")
    club.settle(side)
    wait_until(lambda: "dropped" in back.problem and not back.people)
    assert not back.site.caught_up
    membership.join(back.gallery, membership.invite(club.gallery, "back"), replace=False)
    club.settle(back, side)

    for device in "back", "side":
        membership.drop(club.gallery, device)
    wait_until(lambda: not club.retained("people/#"))
    club.settle(club.invited("new").start())


def test_a_running_door_notices_join_and_leave(club):
    club.source.start()
    back = Door(club, "back").start()
    assert back.site.caught_up and back.site.status() is None
    club.invited("back")
    club.settle(back)
    membership.leave(back.gallery)
    wait_until(lambda: back.site.status() is None and back.site.caught_up)
    assert enrol(back.gallery, "Own").name == "Own" and [*back.people] == ["Own"]


def test_a_restart_makes_no_revision_and_sends_nobody_again(club):
    (back,) = club.running("back")
    revision, heard = back.status["revision"], club.broker.subscribe(club.topics.state("people/#"))
    for door in back, club.source:
        door.stop()
        door.start()
    club.settle(back)
    assert club.source.status["revision"] == revision
    assert all(message.retained for message in heard.messages)


def test_the_traffic_of_one_change_does_not_grow_with_the_site(club):
    (back,) = club.running("back")

    def traffic(enabled):
        heard = club.broker.subscribe("edgeface/site/#")
        club.gallery.update("Bo", enabled=enabled)
        club.settle(back)
        sizes = {m.topic: len(m.payload) for m in heard.messages if not m.retained}
        return len(sizes), sum(sizes.values())

    few = traffic(False)
    club.gallery.edit(lambda _: [new_person(f"Member {number}") for number in range(700)])
    club.settle(back)
    assert traffic(True) == pytest.approx(few, rel=0.01)


def test_a_vector_that_the_source_derives_later_or_the_card_damages_is_fetched(club):
    cleo = club.gallery.add_faces("Cleo", [face("c")], {}, "model")
    (back,) = club.running("back")
    club.gallery.put_vectors("model", {club.gallery.face_ids(cleo.id)[0]: b"v" * 256})
    club.settle(back)
    with closing(sqlite3.connect(back.gallery.database.path)) as database, database:
        database.execute("UPDATE vectors SET vector = zeroblob(256)")
    assert back.people != club.source.people
    club.settle(back)


def test_a_vector_that_changes_unlogged_at_the_source_does_not_hold_a_copy_up(club):
    club.running("back")
    face_id = club.gallery.face_ids(club.gallery.get("Bo").id)[0]
    club.gallery.put_vectors("model", {face_id: b"v" * 256})
    club.put_back(dict.fromkeys(club.retained("people/#"), b""))
    club.settle(club.invited("side").start())


def test_a_door_with_another_model_still_gets_the_rights_and_both_sides_say_so(club):
    club.source.start()
    back = club.invited("back").start(key="another")
    wait_until(lambda: all("another face space" in d.problem for d in (back, club.source)))
    club.gallery.update("Bo", enabled=False)
    wait_until(lambda: not is_enabled(back))


def test_a_door_that_is_too_old_accepts_nobody_and_both_sides_say_which_to_upgrade(
    club, monkeypatch
):
    monkeypatch.setattr("edgeface.site.source.FORMAT", FORMAT + 1)
    monkeypatch.setattr("edgeface.site.source.__version__", "99.0")
    club.source.start()
    back = club.invited("back").start()
    wait_until(lambda: all("Upgrade back." in door.problem for door in (back, club.source)))
    assert not back.site.caught_up


def test_one_token_at_two_doors_confirms_nothing(club):
    club.running("back")
    clone = Door(club, "back", "clone")
    membership.join(clone.gallery, membership.invite(club.gallery, "back"), replace=False)
    clone.start()
    wait_until(lambda: "Two doors use the token of back" in club.source.problem)
    wait_until(lambda: "Not confirmed" in confirmation(club.gallery, 0))


def test_a_second_process_in_one_folder_stands_by(club):
    (back,) = club.running("back")
    second = Door(club, "back").start().ready()
    with closing(sqlite3.connect(back.gallery.database.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        club.gallery.update("Bo", enabled=False)
        wait_until(lambda: not second.site.caught_up)
    assert not is_enabled(second.ready())
    back.site.stop()
    club.gallery.update("Bo", enabled=True)
    club.settle(second)


def test_a_door_that_cannot_store_a_change_accepts_nobody(club):
    (back,) = club.running("back")
    with closing(sqlite3.connect(back.gallery.database.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        club.gallery.update("Bo", enabled=False)
        wait_until(lambda: not back.site.caught_up)
    assert not is_enabled(back.ready())
