import pytest

from edgeface.decision.records import Reason
from tests.decision.doubles import ADA, PHOTO_OF_ADA, STRANGER, Permit, Scenario, face, look

PROFILE = look(handicap=Reason.TURNED_AWAY)
KNOWN, STRANGE, UNCLEAR = ("known", "Ada"), ("stranger", None), ("unclear", None)


def stay(*shots, door=None):
    """Each shot is a face, or None for an empty doorway, and its seconds. Then they leave."""
    door, track = door or Scenario(), 1
    for shown, seconds in (*shots, (None, 30)):
        if shown:
            evidence, who = shown
            door.show(face(evidence, track, who=who, steadiness=0.3))
            door.show(face(evidence, track, who=who), frames=round(seconds * 10))
        else:
            door.show(lost=(track,), frames=round(seconds * 10))
            track += 1
    return door.visits


ada, eve, mal = (ADA, "ada"), (STRANGER, "eve"), (STRANGER, "mal")
turned = (PROFILE, "a profile")


@pytest.mark.parametrize(
    ("shots", "visits"),
    [
        ([(ada, 60)], [KNOWN]),
        ([(eve, 60)], [STRANGE]),
        ([(eve, 1)], [STRANGE]),
        ([(turned, 2)], [UNCLEAR]),
        ([(turned, 60)], [UNCLEAR]),
        ([((look(ada=0.9), "ada"), 8)], [UNCLEAR]),
        ([((PHOTO_OF_ADA, "ada"), 8)], [KNOWN]),
        ([(ada, 2), (turned, 8), (ada, 2)], [KNOWN]),
        ([(turned, 3), (ada, 2)], [KNOWN]),
        ([(ada, 2), (None, 2), (turned, 2)], [KNOWN]),
        ([(ada, 2), (None, 2), ((STRANGER, "ada"), 2)], [KNOWN]),
        ([(eve, 2), (turned, 2), (eve, 2), (None, 2), (eve, 2), (None, 4), (eve, 9)], [STRANGE]),
        ([(eve, 2), (mal, 2), (ada, 2)], [STRANGE, STRANGE, KNOWN]),
        ([(ada, 2), (None, 8), (ada, 2)], [KNOWN, KNOWN]),
    ],
)
def test_each_stay_is_reported_once(shots, visits):
    assert stay(*shots) == visits


def test_a_member_is_reported_at_once_even_when_refused():
    door = Scenario()
    door.members.change("ada", access=Permit(enabled=False))
    door.show(face(ADA), frames=2)
    assert door.visits == [KNOWN]


def test_someone_far_off_has_not_come():
    door = Scenario()
    door.show(face(flaw=Reason.TOO_SMALL), frames=300)
    door.show(lost=(1,), frames=100)
    door.events += door.door.close(door.moment)
    assert door.visits == []


def test_a_visit_that_is_open_at_the_end_is_reported():
    door = Scenario()
    door.show(face(STRANGER), frames=10)
    door.events += door.door.close(door.moment)
    assert door.visits == [STRANGE]
