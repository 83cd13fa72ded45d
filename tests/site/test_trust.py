"""A stolen follower, and a source that comes back from a backup."""

import time
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from edgeface.gallery.backup import open_backup, write_backup
from edgeface.gallery.restoring import plan_restore, restore
from edgeface.site import membership
from edgeface.site.index import pack_person
from edgeface.site.keys import SIGNATURE_BYTES, SealingKey
from edgeface.site.messages import DoorList, Heading, UnreadableError
from tests.brokers import needs_mosquitto, wait_until
from tests.gallery.samples import decision, enrol
from tests.site.doors import KEY, Door

pytestmark = needs_mosquitto


def site_key_on(door):
    """As whoever has its card could work it out."""
    state = door.gallery.site_state()
    token = membership.read_token(state["token"])
    listed = DoorList.unpack(bytes.fromhex(state["doors"])[SIGNATURE_BYTES:])[0]
    sealed = bytes.fromhex(listed.doors[token.invitation].site_key)
    return SealingKey(SealingKey(bytes.fromhex(token.key)).open("key", sealed))


def readable(key, payloads):
    opened = []
    for payload in payloads:
        with suppress(UnreadableError):
            opened.append(key.open("person", payload))
    return opened


def new_card(club, backup):
    club.source = Door(club, "front", "new card")
    club.gallery = club.source.gallery
    with open_backup(backup) as saved:
        restore(club.gallery, saved, plan_restore(club.gallery, saved))


def test_a_stolen_follower_cannot_change_the_site(club):
    stolen, side = club.running("stolen", "side")
    stolen.stop(), side.stop()
    key, welcome = site_key_on(stolen), pack_person(stolen.people["Bo"], KEY)
    club.gallery.update("Bo", enabled=False)
    club.settle(witness := club.invited("witness").start())
    club.source.stop()

    true = club.retained()
    topic = next(topic for topic in true if club.gallery.get("Bo").id in topic)
    manifest = true[club.topics.state("manifest")]
    heading, sealed = Heading.unpack(manifest[SIGNATURE_BYTES:])
    raised = heading.model_copy(update={"revision": 99}).pack(sealed)
    forged = {
        topic: key.seal("person", welcome.replace(b'"Bo"', b'"Al"')),
        club.topics.state("manifest"): manifest[:SIGNATURE_BYTES] + raised,
    }
    club.put_back(forged)
    side.start()
    club.put_back({club.topics.state("manifest"): manifest})
    assert side.ready().people.keys() == {"Ada Lovelace", "Bo"}
    assert witness.status["revision"] == heading.revision
    club.source.start()
    club.settle(side, witness)


def test_a_dropped_door_reads_nothing_new(club):
    stolen, side = club.running("stolen", "side")
    stolen.stop()
    key = site_key_on(stolen)
    assert len(readable(key, club.retained().values())) == 2
    heard = club.broker.subscribe("#")
    membership.drop(club.gallery, "stolen")
    enrol(club.gallery, "Cleo")
    club.settle(side)
    wait_until(lambda: len(readable(site_key_on(side), club.retained().values())) == 3)
    assert not readable(key, (m.payload for m in heard.messages if not m.retained))


def test_a_follower_reports_only_as_itself(club):
    (back,) = club.running("back")
    back.log.append(decision(time=datetime.now(UTC), device="front"))
    assert [entry["device"] for entry in wait_until(lambda: [*club.source.log.read()])] == ["back"]


@pytest.mark.parametrize("broker_remembers", [True, False])
def test_a_source_restored_from_an_older_backup_carries_on(club, tmp_path, broker_remembers):
    back, stolen = club.running("back", "stolen")
    stolen.stop()
    key = site_key_on(stolen)
    write_backup(club.gallery, tmp_path / "backup")
    membership.drop(club.gallery, "stolen")
    late = club.invited("late").start()
    club.gallery.remove("Bo")
    enrol(club.gallery, "Cleo")
    back.log.append(made := decision(time=datetime.now(UTC)))
    club.settle(back, late)
    wait_until(lambda: [*club.source.log.read()])
    before = back.status["revision"]
    club.source.stop()
    if not broker_remembers:
        club.broker.stop()
        club.broker.start()

    heard = club.broker.subscribe("#")
    new_card(club, tmp_path / "backup")
    club.source.start()
    enrol(club.gallery, "Dee")
    club.settle(back, late)
    assert back.people.keys() == {"Ada Lovelace", "Dee"}
    assert back.status["revision"] > before
    assert [door["device"] for door in club.source.status["doors"]] == ["back", "late"]
    assert not readable(key, (message.payload for message in heard.messages))
    wait_until(lambda: [entry["id"] for entry in club.source.log.read()] == [made.id])
    wait_until(lambda: not club.source.problem)


def test_two_sources_say_so_and_do_not_flood_the_broker(club, tmp_path):
    club.running("back")
    first = club.source
    write_backup(club.gallery, tmp_path / "backup")
    new_card(club, tmp_path / "backup")
    enrol(club.gallery, "Cleo")
    club.source.start()
    wait_until(lambda: all("Another copy" in door.problem for door in (first, club.source)))
    heard = club.broker.subscribe("#")
    time.sleep(1)
    assert len(heard.messages) < 100
