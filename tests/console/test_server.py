import socket
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

import pytest

from edgeface.console.server import MOST_BODY_BYTES, MOST_CONNECTIONS, MOST_STRANGER_BYTES
from edgeface.errors import EdgefaceError
from tests.console.served import PASSWORD, Served, Visitor

STALLS = {
    "silent": b"",
    "in the headers": b"GET / HTTP/1.1\r\nHo",
    "in the body": b"POST /sign-in HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\npass",
    "never reading": b"GET /sign-in HTTP/1.1\r\nHost: localhost\r\n\r\n" * 3,
}


def stall(stack, served, sent, count):
    for _ in range(count):
        client = stack.enter_context(socket.create_connection(("127.0.0.1", served.setup.port)))
        with suppress(ConnectionError):
            client.sendall(sent)


@pytest.mark.parametrize("sent", STALLS.values(), ids=STALLS)
def test_stalled_clients_keep_nobody_out(served, owner, stranger, sent):
    with ExitStack() as stack:
        stall(stack, served, sent, MOST_CONNECTIONS + 10)
        assert stranger.sign_in().get("/people").status_code == 200
        assert owner.get("/").status_code == 200


def test_a_full_server_drops_the_oldest_stranger_and_keeps_a_session(served, owner):
    kept = HTTPConnection("127.0.0.1", served.setup.port, timeout=60)

    def ask():
        kept.request("GET", "/", headers={"Cookie": owner.cookie})
        with kept.getresponse() as answer:
            answer.read()
            return answer.status

    with ExitStack() as stack:
        assert stack.enter_context(closing(kept)) and ask() == 200
        oldest = stack.enter_context(socket.create_connection(("127.0.0.1", kept.port), 20))
        stall(stack, served, b"", MOST_CONNECTIONS)
        assert oldest.recv(1) == b""
        assert ask() == 200


def test_a_large_body_is_refused_before_it_is_sent(served, owner):
    for cookie, most in (("", MOST_STRANGER_BYTES), (owner.cookie, MOST_BODY_BYTES)):
        with closing(HTTPConnection("127.0.0.1", served.setup.port, timeout=20)) as client:
            headers = {"Cookie": cookie, "Content-Length": str(most + 1)}
            client.request("POST", "/enrol/photos", headers=headers)
            assert client.getresponse().status == 400


def test_tls_is_served_past_a_stalled_handshake(certify):
    certificate, key = certify()
    served = Served(certificate=certificate, key=key)
    with closing(served), ExitStack() as stack:
        stall(stack, served, b"\x16\x03\x01", 10)
        visitor = Visitor(served.url, verify=str(certificate))
        assert "Secure" in visitor.try_password(PASSWORD).headers["Set-Cookie"]
        assert visitor.get("/people").status_code == 200


def test_a_busy_port_is_named(served):
    with pytest.raises(EdgefaceError, match=f"127.0.0.1:{served.setup.port}.*--listen"):
        Served(port=served.setup.port)


def test_a_bug_in_a_page_is_reported_without_its_text(served, owner, caplog, monkeypatch):
    name = "Ada"
    monkeypatch.setattr("edgeface.console.decisions.plot", lambda entries: {}[name])
    answer = owner.get("/decisions")
    assert answer.status_code == 500
    assert "bug in edgeface" in answer.text and "KeyError" in caplog.text
    assert name not in answer.text + caplog.text
    served.server.fault.clear()
