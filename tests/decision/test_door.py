"""The rules that never bend, on random days at the door."""

import json
from collections import Counter, defaultdict
from math import inf, isfinite, nan

from hypothesis import given, settings
from hypothesis import strategies as st

from edgeface.decision.moment import Arrival
from edgeface.decision.records import Reason
from tests.decision.doubles import ADA, THRESHOLD, Permit, Scenario, face, look

scores = st.sampled_from([-1, 0.9, 1.0, 1.1, 2, 2, 2, 9, nan, inf])
looks = st.just(ADA) | st.builds(look, scores, scores, st.sampled_from([0.1, 0.9, 0.9, None]))
flaws = st.sampled_from([None, None, None, None, Reason.TOO_SMALL, Reason.BLURRED])
tracks = st.sampled_from([1, 2, 3])
faces = st.builds(face, looks, tracks, st.sampled_from([50, 100]), flaws)
frames = st.tuples(st.just("show"), st.lists(faces, max_size=2, unique_by=lambda f: f.seen.track))
steps = st.one_of(
    frames,
    frames.map(lambda step: ("linger", step[1])),
    st.tuples(st.just("claim"), st.sampled_from(["Ada", "Ada", "Bob", "Eve"])),
    st.tuples(st.just("end"), tracks),
    st.tuples(st.just("fault"), st.sampled_from([None, None, Reason.CAMERA_DOWN])),
    st.tuples(st.just("enable"), st.booleans()),
)


class Day(Scenario):
    """Checks each accept against everything that was shown."""

    def __init__(self):
        super().__init__()
        self.round = Counter()
        self.shown = defaultdict(list)
        self.claims = {}

    def step(self, kind, value):
        if kind == "claim":
            request = f"q{len(self.claims)}"
            self.claims[request] = self.now
            self.claim(value, request=request)
            self.claim(value, request=request)
        elif kind == "end":
            self.show(lost=(value + 10 * self.round[value],))
            self.round[value] += 1
        elif kind == "fault":
            self.fault = value
        elif kind == "enable":
            self.members.change("ada", access=Permit(enabled=value))
        else:
            for _ in range(8 if kind == "linger" else 1):
                self.frame(value)

    def frame(self, faces):
        faces = [
            face(f.evidence, (n := f.seen.track) + 10 * self.round[n], f.seen.box[2], f.seen.flaw)
            for f in faces
        ]
        before = len(self.rulings)
        self.show(*faces)
        for usable in (f for f in faces if not f.seen.flaw):
            self.shown[usable.seen.track].append((self.now, usable.evidence))
        for decision in self.decisions[before:]:
            if decision.accepted:
                assert any(self.bears_out(decision, each.seen.track) for each in faces)

    def bears_out(self, accept, track):
        assert not self.fault
        assert self.members.by_id(accept.person_id).access.enabled
        assert accept.mode == "identify" or accept.person == accept.claimed
        since = self.claims.get(accept.request, 0)
        good = [
            match
            for captured, evidence in self.shown[track]
            for match in evidence.ranked
            if captured > since and evidence.live != 0.1 and match.person_id == accept.person_id
            if isfinite(match.score) and match.score >= THRESHOLD
        ]
        assert accept.score >= accept.threshold
        return len(good) >= 2 and 2 * len(good) > accept.frames


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(steps, min_size=10, max_size=40))
def test_the_rules_hold_on_any_day(script):
    day = Day()
    for step in script:
        day.step(*step)
    day.show(frames=50)

    answers = [d for d in day.decisions if d.mode == "verify"]
    assert sorted(d.request for d in answers) == sorted(day.claims)
    assert all(d.latency_ms < 5000 for d in answers)
    watched = [d for d in day.decisions if d.mode == "identify"]
    assert max(Counter(d.visit for d in watched if d.accepted).values(), default=0) <= 1
    failed = Counter(
        d.visit for d in watched if d.frames and d.reason not in ("match", "not_allowed")
    )
    assert max(failed.values(), default=0) <= 4  # one more, once it has matched someone
    reported = Counter(e.report.visit for e in day.events if isinstance(e, Arrival))
    assert max(reported.values(), default=0) <= 1
    for decision in day.decisions:
        assert decision.accepted == (decision.reason == "match") == bool(decision.person_id)
        assert decision.accepted == bool(decision.person)
        json.dumps(decision.as_dict(), allow_nan=False)
