import pytest

from edgeface.decision.records import Evidence, Reason
from tests.decision.doubles import ADA, PHOTO_OF_ADA, STRANGER, Permit, Scenario, face, look


@pytest.fixture
def door():
    return Scenario()


def test_a_member_is_accepted_on_the_second_frame_and_only_once(door):
    door.show(face(ADA), frames=2)
    (accept,) = door.decisions
    assert (accept.person, accept.frames, accept.liveness) == ("Ada", 2, "passed")
    door.door.enrolled({"ada"})
    door.show(face(ADA), frames=300)
    door.show(lost=(1,))
    assert door.decisions == [accept]


def test_a_stranger_who_stays_gets_three_attempts_seconds_apart(door):
    door.show(face(STRANGER), frames=300)
    assert door.reasons == ["no_match"] * 3
    assert (door.decisions[1].time - door.decisions[0].time).total_seconds() >= 2
    assert [ruling.about for ruling in door.rulings] == [None] * 3


def test_one_lucky_frame_in_a_later_attempt_is_no_accept(door):
    door.play(STRANGER, STRANGER, STRANGER)
    door.wait(3)
    door.play(look(ada=9))
    door.show(lost=(1,))
    assert door.reasons == ["no_match", "no_face"]


def test_a_blink_does_not_reject_a_real_person(door):
    door.show(face(PHOTO_OF_ADA), frames=3)
    door.show(face(ADA), frames=5)
    assert door.reasons == ["match"]


def test_a_visit_that_ends_early_gets_its_reject(door):
    door.play(STRANGER)
    door.show(lost=(1,))
    assert door.reasons == ["no_match"]


def test_someone_walking_up_is_not_rejected(door):
    door.show(face(flaw=Reason.TOO_SMALL), frames=80)
    door.show(face(flaw=Reason.BLURRED), frames=5)
    door.show(face(ADA), frames=2)
    assert door.reasons == ["match"]


@pytest.mark.parametrize("flaw", [Reason.TOO_DARK, Reason.TOO_SMALL])
def test_a_poor_face_is_told_once_and_keeps_its_tries(door, flaw):
    door.show(face(flaw=flaw), frames=300)
    door.show(face(STRANGER), frames=300)
    assert door.reasons == [flaw, *["no_match"] * 3]


@pytest.mark.parametrize(("frames", "reasons"), [(3, []), (12, ["turned_away"])])
def test_a_poor_face_that_leaves_is_rejected_unless_it_was_only_passing(door, frames, reasons):
    door.show(face(flaw=Reason.TURNED_AWAY), frames=frames)
    door.show(lost=(1,))
    assert door.reasons == reasons


def test_an_old_look_does_not_pair_up_with_a_new_one(door):
    door.play(ADA)
    door.show(face(flaw=Reason.TURNED_AWAY), frames=100)
    door.play(ADA)
    assert door.reasons == ["turned_away"]


def test_two_people_are_two_visits(door):
    door.show(face(ADA), face(STRANGER, 2), frames=10)
    assert [(d.person, d.faces) for d in door.decisions] == [("Ada", 2), (None, 2)]
    assert len({d.visit for d in door.decisions}) == 2


def test_someone_enrolled_while_in_view_gets_another_try(door):
    door.show(face(Evidence((), None, 0.3)), frames=300)
    door.door.enrolled({"ada"})
    door.show(face(ADA), frames=3)
    assert door.reasons == [*["not_enrolled"] * 3, "match"]


def test_access_is_checked_at_the_ruling_and_the_name_stays_private(door):
    door.play(ADA)
    door.members.change("ada", access=Permit(enabled=False))
    door.play(ADA)
    (ruling,) = door.rulings
    assert (ruling.decision.reason, ruling.about) == ("not_allowed", "ada")
    assert "ada" not in str(ruling.decision.as_dict().values()).lower().replace(
        ruling.decision.id, ""
    )


def test_stale_frames_accept_nobody(door):
    door.show(face(ADA), frames=10, age=6)
    assert door.reasons == []


def test_a_fault_ends_the_attempt(door):
    door.play(ADA)
    door.fault = Reason.ERROR
    door.show(face(ADA), frames=50)
    assert door.reasons == ["error"]


def test_changes_to_the_gallery_give_a_stranger_no_more_attempts(door):
    for change in range(25):
        door.door.enrolled({"ada", f"new{change}"})
        door.show(face(STRANGER), frames=50)
    assert door.reasons == ["no_match"] * 3


def test_a_person_is_tried_on_a_lingering_face_once_however_often_they_change(door):
    door.show(face(STRANGER), frames=100)
    for evidence in (STRANGER, ADA):
        door.door.enrolled({"ada"})
        door.show(face(evidence), frames=50)
    assert door.reasons == ["no_match"] * 3


def test_a_member_who_is_enabled_while_standing_there_gets_in(door):
    door.members.change("ada", access=Permit(enabled=False))
    door.show(face(ADA), frames=100)
    door.members.change("ada", access=Permit())
    door.show(face(ADA), frames=100)
    assert door.reasons == [*["not_allowed"] * 3, "match"]


def test_a_refusal_of_a_members_face_is_about_them(door):
    door.play(*[PHOTO_OF_ADA] * 3)
    assert [(r.decision.reason, r.about) for r in door.rulings] == [("not_live", "ada")]


def test_the_last_attempt_is_kept_for_a_clear_view(door):
    door.show(face(look(handicap=Reason.TURNED_AWAY)), frames=200)
    door.show(face(ADA), frames=2)
    assert door.reasons == ["turned_away", "turned_away", "match"]


@pytest.mark.parametrize(
    ("first", "steadiness", "looks"),
    [(ADA, 0.95, 1), (ADA, 0.7, 2), (look(ada=1.1), 0.95, 2), (look(ada=2, live=0.5), 0.95, 2)],
)
def test_only_a_clear_look_at_a_steady_face_spares_the_second(door, first, steadiness, looks):
    door.show(face(first, steadiness=steadiness), frames=2)
    assert (door.reasons, len(door.requests)) == (["match"], looks)


def test_a_clear_look_is_not_confirmed_by_a_later_steady_face(door):
    door.show(face(ADA))
    door.show(face(flaw=Reason.BLURRED, steadiness=0))
    door.show(face(STRANGER, who="eve", steadiness=1), frames=10)
    assert not any(decision.accepted for decision in door.decisions)


def test_a_decided_visit_still_notices_a_new_face(door):
    door.show(face(ADA), frames=10)
    door.show(face(STRANGER, who="eve", steadiness=0.2))
    door.show(face(STRANGER, who="eve"), frames=10)
    assert door.reasons == ["match", "no_match"]
    assert len({decision.visit for decision in door.decisions}) == 2


def test_nothing_is_identified_when_not_watching():
    door = Scenario(watch=False)
    door.show(face(ADA), frames=10)
    door.show(lost=(1,), frames=100)
    assert (door.events, door.requests) == ([], [])


def test_the_door_rests_only_while_no_attempt_is_under_way(door):
    def rests():
        return door.door.rests_until > door.now

    door.show()
    assert rests()
    door.show(face(STRANGER))
    assert not rests()
    door.show(face(STRANGER), frames=10)
    assert rests()
    door.claim()
    assert not rests()
