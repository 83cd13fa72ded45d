"""The Live, Decisions and Health pages."""

import re
from datetime import UTC, datetime
from urllib.parse import unquote

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.console.live import FRESH_FOR_S, Screen
from edgeface.console.plot import plot
from edgeface.console.wiring import View
from edgeface.decision.records import Decision, Observation, Reason
from edgeface.recognizer.guidance import hint

GREY = np.full((720, 960, 3), 120, np.uint8)
NEAR = (100, 100, 200, 200)


def decision(name, reason, **fields):
    now, outcome = datetime.now(UTC), "accept" if reason is Reason.MATCH else "reject"
    usual = {"device": "door", "source": "live", "mode": "verify", "score": 1.5, "threshold": 0.25}
    return Decision(
        id=name, decision=outcome, reason=reason, time=now, expires=now, **usual | fields
    )


def test_boxes_are_drawn_inside_the_region_on_a_copy(served, owner):
    face = Observation("v", NEAR, Reason.TOO_SMALL)
    served.view = View(GREY, 1, (400, 200, 400, 400), [face])
    while not (answer := owner.get("/live.jpg")).content:
        pass  # until the empty shot from signing in is stale
    picture = cv2.imdecode(np.frombuffer(answer.content, np.uint8), cv2.IMREAD_COLOR).astype(int)
    assert picture.shape == (360, 480, 3)
    assert [picture[50, 50, 0], picture[200, 300, 0]] == pytest.approx([60, 120], abs=5)
    assert picture[200, 250, 2] - picture[200, 250, 0] > 50  # the amber left edge
    assert "Come closer" in unquote(answer.headers["X-Hint"])
    assert (GREY == 120).all()


def test_a_frame_is_encoded_once_and_only_a_few_a_second():
    now, view = 0, View(GREY, 1)
    screen = Screen(lambda: view, lambda: now)
    first = screen.shot().jpeg
    now += FRESH_FOR_S
    assert screen.shot().jpeg is first
    view = View(GREY // 2, 2)
    assert screen.shot().jpeg is first
    now += FRESH_FOR_S
    assert screen.shot().jpeg != first
    now, view = 9, View(problem="It is unplugged.")
    assert (screen.shot().jpeg, screen.shot().hint) == (b"", "It is unplugged.")


def test_the_hint_is_about_the_nearest_face():
    far = Observation("far", (0, 0, 30, 30), Reason.TOO_SMALL)
    assert "No face" in hint([])
    assert "clear enough" in hint([far, Observation("near", NEAR)])
    assert "too dark" in hint([far, Observation("near", NEAR, Reason.TOO_DARK)])
    assert "Several faces" in hint([Observation("a", NEAR), Observation("b", NEAR)])


def test_decisions_come_newest_first_in_words(served, owner, ada, recognizer):
    recognizer.refresh()
    assert "No decisions yet" in owner.get("/decisions").text
    served.log.append(decision("1", Reason.MATCH), ada.id)
    served.log.append(decision("2", Reason.CAMERA_DOWN, score=None, threshold=None))
    served.log.append(decision("3", Reason.NOT_LIVE, device="back-door"))
    page = owner.get("/decisions").text
    assert page.index("The camera gives no pictures.") < page.index("<bdi>Ada</bdi>")
    assert "score 1.50, needs 0.25" in page
    assert page.count("<circle") == 1
    assert "a print or a screen" not in page
    assert "<bdi>Ada" not in owner.get("/decisions?outcome=reject").text
    assert "no pictures" not in owner.get(f"/decisions?person={ada.id}").text


@pytest.mark.parametrize("path", ["/decisions/recent", "/decisions/last"])
def test_a_follower_hears_of_new_decisions_and_erasures_alone(served, owner, ada, recognizer, path):
    def stamp(answer):
        return {"have": re.search('data-stamp="(.*?)"', answer.text)[1]}

    have = stamp(owner.get(path))
    assert owner.get(path, params=have).status_code == 204
    served.log.append(decision("1", Reason.MATCH), ada.id)
    recognizer.refresh()
    assert "<bdi>Ada" in (answer := owner.get(path, params=have)).text
    recognizer.gallery.remove("Ada")
    recognizer.refresh()
    assert "someone erased" in owner.get(path, params=stamp(answer)).text


@given(st.lists(st.tuples(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6)), min_size=1, max_size=50))
def test_the_plot_holds_every_score_on_its_side_of_the_threshold(pairs):
    drawn = plot([{"score": score, "threshold": threshold} for score, threshold in pairs])
    assert len(drawn.ticks) <= 8
    for mark, (score, threshold) in zip(drawn.marks, reversed(pairs), strict=True):
        assert all(0 <= round(v, 6) <= 100 for v in (mark.right, mark.score, mark.threshold))
        assert (mark.threshold - mark.score) * (score - threshold) >= 0


def test_health_gives_each_finding_and_its_fix(owner):
    page = owner.get("/health").text
    assert "It is &lt;dark&gt;." in page
    assert "Add light." in page
