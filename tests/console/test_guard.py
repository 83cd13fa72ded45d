import re
from contextlib import closing

import pytest

from edgeface.console.app import create_app
from edgeface.console.sessions import LIFETIME_S, MOST_SESSIONS, Sessions
from edgeface.console.throttle import IN_ALL, PER_ADDRESS, WINDOW_S, Throttle
from tests.console.served import PASSWORD, Served, Visitor


@pytest.fixture
def routes(served, recognizer, ada):
    """Every method and path that the application has, apart from signing in."""
    app = create_app(served.setup, Sessions(0), served.wiring)
    values = {
        "person_id": ada.id,
        "face_id": recognizer.gallery.face_ids(ada.id)[0],
        "source": "camera",
        "filename": "console.js",
    }
    found = [
        (method, rule.build({name: values[name] for name in rule.arguments})[1])
        for rule in app.url_map.iter_rules()
        for method in rule.methods
        if rule.endpoint != "sign_in"
    ]
    assert {("GET", "/live.jpg"), ("POST", f"/people/{ada.id}/erase")} <= set(found)
    return found


@pytest.mark.parametrize("cookie", ["", "{name}=", "{name}=made-up"])
def test_every_route_needs_a_session(served, stranger, routes, recognizer, cookie):
    revision = recognizer.gallery.revision()
    headers = {"Cookie": cookie.format(name=Sessions(served.setup.port).cookie)}
    for method, path in [*routes, ("GET", "/no-such-page")]:
        answer = stranger.request(method, path, headers=headers)
        assert (answer.status_code, answer.headers["Location"]) == (303, "/sign-in"), path
    assert recognizer.gallery.revision() == revision


def test_every_page_opens_with_a_session_and_is_never_cached(owner, routes):
    for path in [path for method, path in routes if method == "GET"]:
        answer = owner.get(path)
        assert answer.status_code in (200, 204), path
        assert answer.headers["Cache-Control"] == "no-store"
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        assert "unsafe" not in answer.headers["Content-Security-Policy"]
        assert not re.search(r"""(src|href|action)=["'](https?:)?//""", answer.text)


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


def test_an_added_name_is_answered(recognizer):
    with closing(Served(recognizer, host_names=["door.example"])) as served:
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
    monkeypatch.setattr("edgeface.console.throttle.WINDOW_S", 3600)  # hashing may be slow here
    statuses = [stranger.try_password(f"guess {n}").status_code for n in range(PER_ADDRESS)]
    assert statuses == [401] * PER_ADDRESS
    assert stranger.try_password(PASSWORD).status_code == 429
    assert not stranger.cookies
    assert owner.get("/").status_code == 200


def test_guesses_are_limited_for_each_address_and_in_all():
    now = 0
    throttle = Throttle(lambda: now)
    assert sum(throttle.admit("a") for _ in range(100)) == PER_ADDRESS
    assert sum(throttle.admit(f"b{n}") for n in range(100)) == IN_ALL - PER_ADDRESS
    now = WINDOW_S
    for _ in range(100):
        assert throttle.admit("a")
        throttle.forgive("a")


def test_sessions_expire_and_do_not_pile_up():
    now = 0
    sessions = Sessions(1, lambda: now)
    cookies = [
        f"other=1; {sessions.cookie}={sessions.begin().id}" for _ in range(MOST_SESSIONS + 1)
    ]
    assert [bool(sessions.find(cookie)) for cookie in cookies] == [False] + [True] * MOST_SESSIONS
    now = LIFETIME_S
    assert not sessions.find(cookies[-1])
