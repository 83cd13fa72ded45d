import json
import os
import socket
from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeface.console import SETUP_FILE
from edgeface.console.certificate import renew_own_certificate
from edgeface.console.hosts import host_name, is_own, with_port
from edgeface.console.setup import hash_password, is_password, parse_listen, read_setup
from edgeface.errors import EdgefaceError
from tests.console.served import PASSWORD, Served, Visitor, free_port

RELEASED = {
    "version": 1,
    "host": "127.0.0.1",
    "port": 8480,
    "password_hash": "pbkdf2:sha256:1000$r0xfBEDSI9ukZNPZ$"
    "62ad5b0221af05a0052fc6cc88d72a68c011d967194f9cebb313db04e809d451",
    "host_names": [],
    "certificate": None,
    "key": None,
    "device": None,
}


def test_enable_keeps_a_private_hash_and_disable_forgets_it(cli, state_dir):
    done = cli("console", "enable", "--password-stdin", input=f"{PASSWORD}\r\n")
    assert (done.returncode, done.stdout) == (0, "http://127.0.0.1:8480/\n")
    file = state_dir / SETUP_FILE
    assert file.stat().st_mode & 0o777 == 0o600
    assert PASSWORD not in file.read_text() + done.stderr
    assert is_password(read_setup(state_dir).password_hash, PASSWORD)

    file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 2}))
    with pytest.raises(EdgefaceError, match="newer edgeface"):
        read_setup(state_dir)
    assert [cli("console", "disable").returncode for _ in range(2)] == [0, 0]
    assert read_setup(state_dir) is None


@pytest.mark.parametrize(
    ("flags", "password", "complaint"),
    [
        ("", PASSWORD, "--password-stdin"),
        ("--password-stdin", "short", "8 to 256"),
        ("--password-stdin --listen 8480", PASSWORD, "a host and a port"),
        ("--password-stdin --host-name http://door", PASSWORD, "not a host name"),
        ("--password-stdin --key key.pem", PASSWORD, "needs --certificate"),
        ("--password-stdin --certificate absent.pem", PASSWORD, "No such file"),
        ("--password-stdin --certificate a.pem --no-tls", PASSWORD, "not both"),
    ],
)
def test_a_mistake_changes_nothing(cli, state_dir, flags, password, complaint):
    done = cli("console", "enable", *flags.split(), input=password)
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr
    assert not (state_dir / SETUP_FILE).exists()


@pytest.fixture
def enable(cli):
    return lambda *flags: cli("console", "enable", "--password-stdin", *flags, input=PASSWORD)


def test_off_loopback_it_serves_tls_unless_told_not_to(enable, state_dir):
    port = free_port()
    assert enable(f"--listen=127.0.0.1:{port}").stdout.startswith("http://")
    done = enable(f"--listen=0.0.0.0:{port}")
    assert done.stdout.startswith("https://") and done.stdout.endswith(f".local:{port}/\n")
    assert is_own(done.stdout.split("/")[2], "", ())
    setup = read_setup(state_dir)
    assert setup.certificate.stat().st_mode & 0o777 == 0o600
    assert renew_own_certificate(state_dir, setup) in done.stderr
    with closing(Served(certificate=setup.certificate)) as served:
        Visitor(served.url, verify=str(setup.certificate)).sign_in()

    for flags in (["--no-tls"], []):
        done = enable(*flags)
        assert done.stdout.startswith("http://") and "can read the password" in done.stderr


def test_its_own_certificate_is_kept_until_it_is_old_or_damaged(enable, state_dir):
    enable("--tls")
    setup = read_setup(state_dir)
    seen = [renew_own_certificate(state_dir, setup) for _ in range(2)]
    os.utime(setup.certificate, (0, 0))
    seen.append(renew_own_certificate(state_dir, setup))
    setup.certificate.write_text("-----BEGIN")
    seen.append(renew_own_certificate(state_dir, setup))
    assert seen[0] == seen[1] and len(set(seen)) == 3


def test_a_new_password_changes_nothing_else(enable, state_dir, certify):
    certificate, key = certify()
    flags = ("--host-name=door.example", "--device=back", f"--cert={certificate}", f"--key={key}")
    enable(f"--listen=127.0.0.2:{free_port()}", *flags)
    before = read_setup(state_dir)
    enable()
    assert {name for name, _ in set(read_setup(state_dir)) ^ set(before)} == {"password_hash"}


def test_a_file_of_the_first_release_still_signs_in(tmp_path):
    (tmp_path / SETUP_FILE).write_text(json.dumps(RELEASED))
    stored = read_setup(tmp_path).password_hash
    assert is_password(stored, PASSWORD) and not is_password(stored, "correct horsf")


def test_a_password_is_the_same_from_any_keyboard():
    assert is_password(hash_password("caf\u00e9 au lait"), "cafe\u0301 au lait")


def test_the_device_answers_to_its_own_names_and_address(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "Porch")
    for host in ("porch", "porch.local:8480", "PORCH.lan.", "192.168.1.9:8480", "[::1]:9"):
        assert is_own(host, "192.168.1.9", ()), host
    assert is_own("[fd00::9]:8480", "fd00::9", ())
    for host in ("", "porch.example", "192.168.1.8", "a@porch", "porch/x", "[", "a.porch.local"):
        assert not is_own(host, "192.168.1.9", ()), host


@given(st.text(), st.sampled_from(["", ":80", ".example"]))
def test_any_text_is_read_or_refused(text, ending):
    assert not is_own(f"elsewhere.example{text}", "192.168.1.9", ())
    with suppress(EdgefaceError):
        host, port = parse_listen(text + ending)
        assert parse_listen(with_port(host, port)) == (host, port)


@given(st.ip_addresses(), st.integers(1, 65535))
def test_every_address_can_be_listened_on(address, port):
    assert parse_listen(with_port(str(address), port)) == (host_name(str(address)), port)
