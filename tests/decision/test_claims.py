from datetime import timedelta

import pytest

from edgeface.decision.records import Reason
from tests.decision.doubles import ADA, PHOTO_OF_ADA, STRANGER, Permit, Scenario, face, look


@pytest.fixture
def door():
    return Scenario(watch=False)


def fail(door, times, evidence=STRANGER):
    for _ in range(times):
        door.claim()
        while door.door.deadline:
            door.show(face(evidence))


@pytest.mark.parametrize("who", [{"person": "Ada"}, {"person": None, "badge": "007"}])
def test_a_true_claim_is_accepted_on_the_second_frame(door, who):
    door.claim(**who)
    door.show(face(ADA), frames=2)
    (answer,) = door.decisions
    assert (answer.request, answer.claimed, answer.person_id) == ("r1", "Ada", "ada")
    assert (answer.frames, answer.latency_ms) == (2, 200)


def test_a_claim_is_heard_although_the_visit_was_decided():
    door = Scenario()
    door.show(face(ADA), frames=5)
    door.claim()
    door.show(face(ADA), frames=5)
    assert [(d.mode, d.person) for d in door.decisions] == [("identify", "Ada"), ("verify", "Ada")]


def test_frames_from_before_the_claim_do_not_count(door):
    door.claim()
    door.show(face(ADA), frames=3, age=1)
    door.play(STRANGER, STRANGER, STRANGER)
    assert (door.reasons, door.decisions[0].frames) == (["no_match"], 3)


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [(STRANGER, ADA, "no_match"), (PHOTO_OF_ADA, ADA, "not_live"), (ADA, ADA, "no_face")],
)
def test_a_claim_never_moves_to_a_second_face(door, first, second, reason):
    door.claim()
    door.play(first)
    door.show(face(second, 2), frames=5)
    door.show(face(second, 2), lost=(1,))
    assert door.reasons == [reason]


@pytest.mark.parametrize("order", [1, -1])
def test_a_photo_and_a_live_stranger_do_not_add_up(door, order):
    door.claim()
    door.play(*([look(ada=9, live=0.1)] * 2 + [look(ada=0.9)] * 2)[::order])
    assert [decision.decision for decision in door.decisions] == ["reject"]


@pytest.mark.parametrize(
    ("faces", "reason"),
    [
        ([], "no_face"),
        ([face(flaw=Reason.TOO_DARK)], "too_dark"),
        ([face(ADA), face(STRANGER, 2, width=90)], "match"),
        ([face(ADA, track) for track in range(1, 6)], "multiple_faces"),
        ([face(ADA), face(STRANGER, 2, width=60)], "match"),
        ([face(ADA, width=60), face(STRANGER, 2)], "no_match"),
        ([face(ADA, width=60), face(None, 2, flaw=Reason.TURNED_AWAY)], "turned_away"),
        ([face(flaw=Reason.TOO_SMALL), face(None, 2, flaw=Reason.TOO_SMALL)], "too_small"),
    ],
)
def test_each_scene_gets_its_answer_before_the_deadline(door, faces, reason):
    door.claim()
    door.show(frames=30)
    door.show(*faces, frames=40)
    assert door.reasons == [reason]
    assert door.decisions[0].latency_ms < 5000


def test_a_claim_is_answered_before_its_own_expiry(door):
    expires = door.moment.wall + timedelta(seconds=1)
    door.claim(expires=expires)
    door.show(frames=20)
    assert door.decisions[0].time < expires


def test_an_expired_claim_never_runs(door):
    door.claim(expires=door.moment.wall - timedelta(seconds=1))
    door.show(face(ADA), frames=5)
    assert door.reasons == ["timeout"]


def test_a_frame_that_took_too_long_cannot_accept(door):
    door.claim()
    door.play(ADA)
    door.now += 5
    door.play(ADA)
    assert door.reasons == ["timeout"]


def test_a_repeat_is_ignored_for_a_minute_and_another_claim_is_busy(door):
    door.claim(request="a")
    door.claim(request="a")
    door.claim("Bob", request="b")
    door.play(ADA, ADA)
    door.wait(59)
    door.claim(request="a")
    door.play(ADA, ADA)
    assert [(d.request, d.reason) for d in door.decisions] == [("b", "busy"), ("a", "match")]
    door.wait(1)
    door.claim(request="a")
    assert door.door.deadline


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"malformed": True}, "bad_request"),
        ({"request": None}, "bad_request"),
        ({"person": None}, "bad_request"),
        ({"badge": "007"}, "bad_request"),
        ({"person": "Eve"}, "not_enrolled"),
        ({"person": None, "badge": "7"}, "not_enrolled"),
    ],
)
def test_a_claim_that_names_nobody_is_refused_at_once(door, fields, reason):
    door.claim(**fields)
    assert [(d.reason, d.claimed) for d in door.decisions] == [(reason, None)]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"access": Permit(enabled=False)}, "not_allowed"),
        ({"access": Permit(has_hours=True)}, "clock_unset"),
        ({"badge": "009"}, "not_enrolled"),
        ({"faces": 0}, "not_enrolled"),
        ({"name": "Ada L"}, "match"),
    ],
)
def test_a_change_applies_in_mid_attempt(door, change, reason):
    door.clock_set = False
    door.claim(None, badge="007")
    door.play(ADA)
    door.members.change("ada", **change)
    door.play(ADA)
    assert door.reasons == [reason]


@pytest.mark.parametrize("fault", [Reason.CAMERA_DOWN, Reason.ERROR])
def test_a_fault_fails_pending_and_new_claims(door, fault):
    door.claim()
    door.play(ADA)
    door.fault = fault
    door.claim()
    assert door.reasons == [fault, fault]


def test_evidence_about_another_person_is_an_error(door):
    door.claim()
    door.play(look(bob=2, claimed="bob"))
    assert door.reasons == ["error"]


@pytest.mark.parametrize("jump_h", [-24, 0, 24])
def test_five_failures_lock_that_person_out_for_30_s_whatever_the_wall_clock_does(door, jump_h):
    fail(door, 5)
    door.wall_jump = timedelta(hours=jump_h)
    door.wait(29)
    door.claim(None, badge="007")
    door.claim("Bob")
    door.play(*[look(bob=2, claimed="bob")] * 2)
    door.wait(1)
    door.claim()
    door.play(ADA, ADA)
    assert door.reasons == [*["no_match"] * 5, "locked_out", "match", "match"]


def test_only_an_accept_breaks_a_run_of_failures(door):
    fail(door, 4)
    door.claim()
    door.play(ADA, ADA)
    fail(door, 4)
    door.claim()
    door.show(frames=50)
    fail(door, 2)
    assert door.reasons[-3:] == ["no_face", "no_match", "locked_out"]


def shares(door):
    return {request.track: request.verify_share for request in door.requests if request.claimed}


@pytest.mark.parametrize("late_frames", [0, 1])
def test_two_people_side_by_side_share_the_rate(door, late_frames):
    door.claim()
    door.show(face(STRANGER), frames=late_frames)
    door.show(face(STRANGER), face(ADA, 2, width=80), frames=5)
    assert (door.reasons, shares(door)) == (["match"], {1: 0.5, 2: 0.5})


def test_a_face_that_has_had_its_chance_is_not_joined_by_another(door):
    door.claim()
    door.play(STRANGER, STRANGER)
    door.show(face(STRANGER), face(ADA, 2), frames=10)
    assert (door.reasons, shares(door)) == (["no_match"], {1: 1})


@pytest.mark.parametrize("watch", [True, False])
@pytest.mark.parametrize("poster", [STRANGER, PHOTO_OF_ADA])
def test_a_poster_does_not_take_the_claim_of_a_member_who_then_steps_in(watch, poster):
    door, poster = Scenario(watch=watch), face(poster, width=200)
    door.show(poster, frames=60)
    for track in range(2, 12):
        door.claim()
        door.show(poster, frames=10)
        door.show(poster, face(ADA, track), frames=5)
        door.show(poster, lost=(track,))
    assert [d.reason for d in door.decisions if d.mode == "verify"] == ["match"] * 10
    assert set(shares(door).values()) == {0.5}


def test_a_member_who_was_rejected_and_stayed_can_still_badge_in():
    door = Scenario()
    door.show(face(STRANGER), frames=100)
    door.claim()
    door.show(face(ADA), frames=2)
    assert door.reasons[-1] == "match"


def test_a_stranger_who_stayed_is_rejected_in_time():
    door = Scenario()
    door.show(face(STRANGER), frames=100)
    door.claim()
    door.show(face(STRANGER), frames=50)
    assert (door.decisions[-1].mode, door.reasons[-1]) == ("verify", "no_match")


@pytest.mark.parametrize("frames_before", [0, 30, 100])
def test_a_member_far_behind_never_answers_for_the_stranger_at_the_door(frames_before):
    door, both = Scenario(), (face(STRANGER), face(ADA, 2, width=50))
    door.show(*both, frames=frames_before)
    door.claim()
    door.show(*both, frames=50)
    assert [d.reason for d in door.decisions if d.mode == "verify"] == ["no_match"]


def test_sunglasses_get_advice_and_no_lockout_but_use_up_tries(door):
    fail(door, 8, look(handicap=Reason.FACE_COVERED))
    door.claim()
    door.play(*[look(ada=2, handicap=Reason.FACE_COVERED)] * 2)
    assert door.reasons == [*["face_covered"] * 8, "match"]
    assert shares(door)[1] < 0.5


def test_a_claim_waits_while_the_gallery_catches_up(door):
    door.paused = True
    door.claim()
    door.show(face(ADA), frames=10)
    assert door.reasons == []
    door.paused = False
    door.show(face(ADA), frames=2)
    assert door.reasons == ["match"]


@pytest.mark.parametrize(
    ("options", "looks", "taught"),
    [
        ({}, [ADA, ADA], True),
        ({"learn_at_door": False}, [ADA, ADA], False),
        ({}, [look(ada=2, live=None)] * 2, False),
        ({}, [look(ada=2, handicap=Reason.BLURRED)] * 2, False),
        ({}, [STRANGER] * 3, False),
    ],
)
def test_only_a_live_accept_on_a_claim_is_learned_from(options, looks, taught):
    door = Scenario(**options)
    door.claim()
    door.play(*looks)
    lessons = {ruling.decision.mode: bool(ruling.lesson) for ruling in door.rulings}
    assert lessons == {"verify": taught, "identify": False}


def test_a_refused_claim_keeps_an_unknown_badge_and_whose_face_it_was(door):
    door.claim(None, badge="999")
    door.claim()
    door.play(*[look(bob=2)] * 3)
    told = [(ruling.unknown_badge, ruling.about, ruling.matched) for ruling in door.rulings]
    assert told == [("999", None, None), (None, "ada", "bob")]
