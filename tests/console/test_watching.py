"""The Live, Decisions and Health pages."""

import re
import time
from datetime import UTC, date, datetime, timedelta
from urllib.parse import unquote

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.camera.frame import Frame
from edgeface.console.backend import Backend
from edgeface.console.decisions import PAGE_SIZE
from edgeface.console.live import FRESH_FOR_S, OLD_AFTER_S, Screen
from edgeface.console.plot import plot
from edgeface.decision.records import Observation, Reason
from tests.brokers import wait_until
from tests.console.served import decision, words

GREY = np.full((960, 1280, 3), 120, np.uint8)


def test_boxes_are_drawn_inside_the_region(served, owner):
    served.faces = (Observation(1, (100, 100, 200, 200), Reason.TOO_SMALL),)
    served.frozen = Frame(GREY, time.monotonic() + 600).cropped((400, 200, 400, 400))
    answer = owner.get("/live.jpg")
    picture = cv2.imdecode(np.frombuffer(answer.content, np.uint8), cv2.IMREAD_COLOR).astype(int)
    assert picture.shape == (480, 640, 3)
    assert [picture[50, 50, 0], picture[200, 300, 0]] == pytest.approx([60, 120], abs=5)
    assert picture[200, 250, 2] - picture[200, 250, 0] > 50  # the amber left edge
    assert "Come closer" in unquote(answer.headers["X-Hint"])


def test_a_frame_is_encoded_once_and_never_shown_when_old(served):
    now, served.frozen = 10, Frame(GREY, 10)
    screen = Screen(Backend(served.settings), lambda: now)
    first = screen.view().jpeg
    now += FRESH_FOR_S
    assert screen.view().jpeg is first
    served.frozen = Frame(GREY // 2, now)
    assert screen.view().jpeg is first
    now += FRESH_FOR_S
    assert screen.view().jpeg not in (first, b"")
    now += OLD_AFTER_S + served.settings.stream_delay_s
    assert not screen.view().jpeg and "stopped sending" in screen.view().hint
    now, served.health["problems"] = now + 1, {"camera": "It is unplugged."}
    assert screen.view().hint == "It is unplugged."
    served.daemon.stop()
    now += 1
    assert screen.view().hint == "The daemon does not answer."


def test_decisions_of_all_doors_come_newest_first_in_words(served, owner, ada):
    assert "No decisions yet" in owner.get("/decisions").text
    served.log.append(decision(Reason.MATCH), ada.id, published=True)
    served.log.append(decision(Reason.CAMERA_DOWN, score=None, threshold=None))
    served.log.append(decision(Reason.NOT_LIVE, device="back-door"))
    page = words(answer := owner.get("/decisions"))
    assert page.index("The camera gives no pictures.") < page.index("Accepted Ada")
    assert "score 1.50, needs 0.25" in page and "· back-door ·" in page
    assert re.search(rf"\d\d:\d\d:\d\d {time.strftime('%Z')}", page)
    assert answer.text.count("<circle") == 2
    for query, left in (
        ("outcome=reject", 2),
        (f"person={ada.id}", 1),
        ("door=back-door", 1),
        ("reason=camera_down", 1),
        ("day=2020-01-01", 0),
    ):
        assert owner.get(f"/decisions?{query}").text.count('<li class="entry">') == left, query
    assert "a print or a screen" not in owner.get("/").text


def test_older_decisions_follow_page_by_page(served, owner):
    for number in range(PAGE_SIZE + 3):
        served.log.append(decision(Reason.NO_MATCH, score=number))
    older = re.search(r'href="(.*?)" rel="next"', owner.get("/decisions").text)[1]
    page = owner.get(older).text
    assert re.findall(r"score (\d+)", page) == ["2", "1", "0"] and 'rel="next"' not in page


def test_an_accept_that_never_reached_the_broker_is_not_called_accepted(served, owner, ada):
    served.log.append(decision(Reason.MATCH), ada.id, published=False)
    page = words(owner.get("/"))
    assert "Not sent Ada" in page and "nothing was unlocked" in page and "Accepted" not in page


def test_a_refusal_says_which_limit_it_was_while_that_is_known(served, owner, ada, recognizer):
    recognizer.gallery.update("Ada", end=date(2020, 3, 1))
    served.log.append(decision(Reason.NOT_ALLOWED, time=datetime.now(UTC) - timedelta(1)), ada.id)
    assert "2020-03-01" not in owner.get("/").text
    served.log.append(decision(Reason.NOT_ALLOWED), ada.id)
    assert "2020-03-01" in owner.get("/").text


@pytest.mark.parametrize("path", ["/", "/decisions"])
def test_an_open_page_hears_of_new_decisions_and_erasures(served, owner, ada, recognizer, path):
    def stamp(answer):
        return {"have": re.search('data-stamp="(.*?)"', answer.text)[1]}

    have = stamp(owner.get(path))
    assert owner.get(path, params=have).status_code == 204
    served.log.append(decision(Reason.MATCH), ada.id)
    assert "<bdi>Ada" in (answer := owner.get(path, params=have)).text
    recognizer.gallery.remove("Ada")
    assert "someone erased" in owner.get(path, params=stamp(answer)).text


def test_a_damaged_log_leaves_live_and_revoking_alone(owner, ada, state_dir, recognizer):
    (state_dir / "log.db").write_bytes(b"not a database" * 500)
    for path in ("/", f"/people/{ada.id}"):
        answer = owner.get(path)
        assert answer.status_code == 200 and "log.db" in answer.text
    assert owner.get("/live.jpg").content
    owner.submit(f"/people/{ada.id}", action="disable")
    assert not recognizer.gallery.get("Ada").access.enabled


@given(st.lists(st.tuples(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6)), min_size=1, max_size=50))
def test_the_plot_holds_every_score_on_its_side_of_the_threshold(pairs):
    drawn = plot([{"score": score, "threshold": threshold} for score, threshold in pairs])
    assert len(drawn.ticks) <= 8
    for mark, (score, threshold) in zip(drawn.marks, reversed(pairs), strict=True):
        assert all(0 <= round(v, 6) <= 100 for v in (mark.right, mark.score, mark.threshold))
        assert (mark.threshold - mark.score) * (score - threshold) >= 0


def test_health_is_current_and_shows_commands_as_code(served, owner):
    def page():
        return owner.get("/health", params={"have": "nothing"})

    wait_until(lambda: "was checked on" in page().text, 120)
    assert "OK Broker" in words(page()) and "Warning Gallery" in words(page())
    served.health["problems"] = {"broker": "Not connected yet to <it>. See `broker`."}
    for answer in (page(), owner.get("/")):
        assert "&lt;it&gt;. See <code>broker</code>" in answer.text
        assert "`" not in words(answer) and "OK Broker" not in words(answer)
