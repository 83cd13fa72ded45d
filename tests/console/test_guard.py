import re
from contextlib import closing
from urllib.parse import urljoin, urlsplit

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgeface.console import server
from edgeface.console.backend import Backend
from edgeface.console.guard import (
    IN_ALL,
    LIFETIME_S,
    MOST_SESSIONS,
    PER_ADDRESS,
    WINDOW_S,
    GuessLimit,
    Sessions,
)
from edgeface.console.page import Page, own_path
from tests.console.served import PASSWORD, Served, Visitor


@pytest.fixture
def routes(served, recognizer, ada):
    """Every method and path that the server has, apart from signing in."""
    face_id = recognizer.gallery.face_ids(ada.id)[0]
    found = [
        (method, pattern.replace(server.ID, ada.id, 1).replace(server.ID, face_id))
        for pattern, handler, *_ in server.routes(Backend(served.settings))
        for method in ("GET", "POST")
        if pattern != "/sign-in" and getattr(handler, method.lower()) is not Page.get
    ]
    assert {("GET", "/live.jpg"), ("POST", f"/people/{ada.id}/erase")} <= set(found)
    return found


@pytest.mark.parametrize("cookie", ["", "{name}=", "{name}=made-up"])
def test_every_route_needs_a_session(served, stranger, routes, recognizer, cookie):
    revision = recognizer.gallery.revision()
    headers = {"Cookie": cookie.format(name=Sessions(served.setup.port).cookie)}
    for method, path in [*routes, ("GET", "/no-such-page"), ("PUT", "/people")]:
        answer = stranger.request(method, path, headers=headers)
        assert answer.status_code == 303, path
        assert answer.headers["Location"].startswith("/sign-in")
    assert recognizer.gallery.revision() == revision


def test_no_answer_is_cached_or_loads_anything_from_elsewhere(owner, routes):
    for path in [path for method, path in routes if method == "GET"]:
        answer = owner.get(path)
        is_about_nothing = path.startswith(("/visits/", "/decisions/", "/enrol/review/"))
        assert answer.status_code in ((404, 409) if is_about_nothing else (200,)), path
        assert answer.headers["Cache-Control"] == "no-store"
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        assert "unsafe" not in answer.headers["Content-Security-Policy"]
        assert not re.search(r"""(src|href|action)=["'](https?:)?//""", answer.text)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    st.sampled_from(["/people", "/decisions", "/visits", "/enrol/photos"]),
    st.dictionaries(
        st.sampled_from(["q", "only", "page", "person", "outcome", "reason", "day", "before"]),
        st.text() | st.binary() | st.sampled_from(["9" * 5000, "0001-01-01", "9999-12-31", "²"]),
    ),
)
def test_any_query_is_answered_or_refused(owner, path, query):
    assert owner.get(path, params=query).status_code < 500


@given(st.text(), st.sampled_from(["", "/", "//", "/\\", "/\t/", "https://"]))
def test_signing_in_never_leads_to_another_site(text, start):
    path = own_path(start + text)
    assert urlsplit(urljoin("https://door/", path.replace("\\", "/"))).netloc == "door"


def test_every_change_needs_the_forms_token(owner, routes):
    for path in [path for method, path in routes if method == "POST"]:
        assert owner.post(path).status_code == 403, path
        assert owner.post(path, data={"token": "é"}).status_code == 403, path


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_other_origins_are_refused(owner, ada, recognizer, headers):
    assert owner.submit(f"/people/{ada.id}/erase", headers=headers).status_code == 403
    assert owner.submit("/sign-in", headers=headers, password=PASSWORD).status_code == 403
    assert owner.get("/live.jpg", headers=headers).status_code == 403
    assert recognizer.gallery.get("Ada")


def test_another_site_may_link_to_the_console(stranger):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert stranger.get("/sign-in", headers=headers).status_code == 200


def test_a_foreign_host_is_refused_even_with_a_session(owner):
    for host in ("elsewhere.example", "192.0.2.7:8480", "localhost.elsewhere.example"):
        for path in ("/sign-in", "/live.jpg"):
            assert (
                owner.get(path, headers={"Host": host, "Cookie": owner.cookie}).status_code == 400
            )


def test_an_added_name_is_answered():
    with closing(Served(host_names=["door.example"])) as served:
        answer = Visitor(served.url).get("/sign-in", headers={"Host": "Door.example:8480"})
        assert answer.status_code == 200


def test_signing_out_ends_that_session_alone(served, owner, stranger):
    other, cookie = Visitor(served.url).sign_in(), {"Cookie": owner.cookie}
    assert stranger.get("/", headers=cookie).status_code == 200
    owner.submit("/sign-out")
    assert stranger.get("/", headers=cookie).status_code == 303
    assert other.get("/").status_code == 200


def test_the_cookie_is_kept_from_scripts_and_other_sites(stranger):
    cookie = stranger.try_password(PASSWORD).headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=Strict" in cookie


def test_after_too_many_guesses_even_the_password_waits(owner, stranger, monkeypatch):
    monkeypatch.setattr("edgeface.console.guard.WINDOW_S", 3600)  # hashing may be slow here
    statuses = [stranger.try_password(f"guess {n}").status_code for n in range(PER_ADDRESS)]
    assert statuses == [401] * PER_ADDRESS
    assert stranger.try_password(PASSWORD).status_code == 429
    assert not stranger.cookies
    assert owner.get("/").status_code == 200


def test_guesses_are_limited_for_each_address_and_in_all():
    now = 0
    guesses = GuessLimit(lambda: now)
    assert sum(guesses.admit("a") for _ in range(100)) == PER_ADDRESS
    assert sum(guesses.admit(f"b{n}") for n in range(100)) == IN_ALL - PER_ADDRESS
    now = WINDOW_S
    for _ in range(100):
        assert guesses.admit("a")
        guesses.forgive("a")


def test_sessions_expire_and_do_not_pile_up():
    now = 0
    sessions = Sessions(1, lambda: now)
    cookies = [sessions.begin().id for _ in range(MOST_SESSIONS + 1)]
    assert [bool(sessions.find(cookie)) for cookie in cookies] == [False] + [True] * MOST_SESSIONS
    now = LIFETIME_S
    assert not sessions.find(cookies[-1])
