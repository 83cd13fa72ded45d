from datetime import timedelta

import pytest

from edgeface.decision.records import Reason
from tests.decision.doubles import ADA, PHOTO_OF_ADA, STRANGER, Permit, Scenario, face, look


@pytest.fixture
def door():
    return Scenario(watch=False)


def fail(door, times):
    for _ in range(times):
        door.claim()
        door.play(STRANGER, STRANGER, STRANGER)


@pytest.mark.parametrize("who", [{"person": "Ada"}, {"person": None, "badge": "007"}])
def test_a_true_claim_is_accepted_on_the_second_frame(door, who):
    door.claim(**who)
    door.show(face(ADA), frames=2)
    (answer,) = door.decisions
    assert (answer.request, answer.claimed, answer.person_id) == ("r1", "Ada", "ada")
    assert (answer.frames, answer.latency_ms, answer.visit) == (2, 200, "v1")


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
    door.show(face(second, "v2"), frames=5)
    door.show(face(second, "v2"), ended=("v1",))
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
        ([face(ADA), face(STRANGER, "v2", width=90)], "multiple_faces"),
        ([face(ADA), face(STRANGER, "v2", width=60)], "match"),
        ([face(ADA, width=60), face(STRANGER, "v2")], "no_match"),
        ([face(ADA, width=60), face(None, "v2", flaw=Reason.TURNED_AWAY)], "turned_away"),
        ([face(flaw=Reason.TOO_SMALL), face(None, "v2", flaw=Reason.TOO_SMALL)], "too_small"),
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
    assert door.door.claimed == "ada"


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
