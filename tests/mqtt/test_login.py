"""Passwords, certificates and the shipped ACL, against real Mosquitto."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from edgeface.errors import EdgefaceError
from edgeface.mqtt.check import check_broker
from edgeface.mqtt.login import read_login
from edgeface.mqtt.options import MqttOptions
from tests.brokers import Broker, needs_mosquitto, wait_until
from tests.mqtt.decisions import accept
from tests.site.doors import Club

DEPLOY = Path(__file__).parents[2] / "deploy/mosquitto"
SECRET = "hunter2 p@ss/é"
USERS = ["front-door", "front-door-reader", "homeassistant", "back-door", "guest"]
both_versions = pytest.mark.parametrize("version", ["auto", "5", "3.1.1"])


def check(url, **options):
    return check_broker(MqttOptions(broker=url, **{"device": "front-door"} | options))


@pytest.fixture
def guarded(tmp_path):
    """The shipped configuration, with a second door, on loopback."""
    acl = (DEPLOY / "acl").read_text()
    (tmp_path / "edgeface.acl").write_text(acl + acl.replace("front-door", "back-door"))
    passwords = tmp_path / "edgeface.passwd"
    passwords.write_text("".join(f"{user}:{SECRET}\n" for user in USERS))
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
    config = (DEPLOY / "edgeface.conf").read_text().replace("/etc/mosquitto", str(tmp_path))
    assert config.count("\nlistener") == 1
    with Broker(tmp_path, config.replace("listener 1883\n", "")) as broker:
        yield broker


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    for name, issuer in [("ca", None), ("rogue", None), ("server", "ca"), ("client", "ca")]:
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
            f"-subj /CN={name} -keyout {name}.key -out {name}.crt"
        )
        if issuer:
            command += " -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def tls_url(pki):
    config = (
        f"cafile {pki}/ca.crt\ncertfile {pki}/server.crt\nkeyfile {pki}/server.key\n"
        "require_certificate true\nuse_identity_as_username true"
    )
    with Broker(pki, config) as broker:
        yield broker.url.replace("mqtt:", "mqtts:")


def identity(pki, name="client"):
    return {
        "mqtt_ca_file": pki / "ca.crt",
        "mqtt_cert_file": pki / f"{name}.crt",
        "mqtt_key_file": pki / f"{name}.key",
    }


@needs_mosquitto
@both_versions
def test_a_password_from_a_setting_a_file_or_the_url(guarded, tmp_path, version):
    file = tmp_path / "credential"
    file.write_bytes(f"\ufeff{SECRET}\r\n".encode())
    url = guarded.url.replace("//", "//front-door:hunter2%20p%40ss%2F%C3%A9@")
    assert check(guarded.url, mqtt_password=SECRET, mqtt_version=version) is None
    assert check(guarded.url, mqtt_password_file=file, mqtt_version=version) is None
    assert check(url, mqtt_version=version) is None
    assert "wants a password" in check(guarded.url, mqtt_version=version)


@needs_mosquitto
@both_versions
def test_a_wrong_password_is_named_once_and_never_shown(guarded, start_link, caplog, version):
    url = guarded.url.replace("//", "//front-door:hunter3@")
    link = start_link(url, wait=False, mqtt_version=version)
    wait_until(lambda: "refused the user name or password" in link.problem and caplog.records)
    assert len(caplog.records) == 1
    assert "hunter" not in link.problem + caplog.text + repr(MqttOptions(broker=url))


@needs_mosquitto
def test_a_corrected_password_file_needs_no_restart(guarded, start_link, tmp_path):
    file = tmp_path / "credential"
    file.write_text("wrong")
    link = start_link(guarded.url, wait=False, mqtt_password_file=file)
    wait_until(lambda: "password" in link.problem)
    file.write_text(SECRET)
    assert link.wait_connected(30)


@needs_mosquitto
@both_versions
def test_tls_with_a_client_certificate(tls_url, pki, start_link, version):
    assert start_link(tls_url, mqtt_version=version, **identity(pki)).publish_decision(accept())
    assert check(tls_url, mqtt_version=version, **identity(pki)) is None


@needs_mosquitto
def test_each_certificate_fault_is_named(tls_url, pki, broker):
    good = identity(pki)
    assert "not trusted" in check(tls_url, **good | {"mqtt_ca_file": pki / "rogue.crt"})
    assert "not trusted" in check(tls_url)
    assert "mismatch" in check(tls_url.replace("127.0.0.1", "localhost"), **good)
    assert "want a client certificate" in check(tls_url, mqtt_ca_file=pki / "ca.crt")
    assert "refused the client certificate" in check(tls_url, **identity(pki, "rogue"))
    assert "matching pair" in check(tls_url, **good | {"mqtt_key_file": pki / "ca.key"})
    assert "use mqtts://" in check(tls_url.replace("mqtts:", "mqtt:"))
    assert "not encrypted" in check(broker.url, **good)
    assert "speaks TLS" in check(broker.url.replace("mqtt:", "mqtts:"))


@pytest.mark.parametrize("setting", ["mqtt_password_file", "mqtt_ca_file", "mqtt_cert_file"])
def test_a_missing_file_stops_the_start(start_link, tmp_path, setting):
    with pytest.raises(EdgefaceError, match=setting):
        start_link("mqtts://127.0.0.1:1", **{setting: tmp_path / "missing"})


@pytest.mark.parametrize(
    "url", ["host", "http://host", "mqtt://", "mqtt://me:hunter2/x@host", "mqtt://me:hunter2"]
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(ValidationError, match="mqtt://host:port") as error:
        MqttOptions(broker=url)
    assert "hunter2" not in str(error.value)


@given(st.text(":/@[]?#%.a1 é\n"))
def test_any_accepted_url_gives_a_host_and_port(rest):
    try:
        login = read_login(MqttOptions(broker=f"mqtt://{rest}"))
    except ValidationError:
        return
    assert login.host and 0 < login.port < 65536


@pytest.mark.parametrize(("host", "device"), [("Front Door.lan", "front-door"), ("", "door")])
def test_the_device_id_defaults_to_the_host_name(monkeypatch, host, device):
    monkeypatch.setattr("socket.gethostname", lambda: host)
    assert MqttOptions().device == device


@needs_mosquitto
def test_the_acl_gives_each_user_only_its_own_part(guarded):
    clients = {user: guarded.subscribe("#", user, SECRET) for user in USERS}
    leaves = ["claim", "decision/verify", "decision/identify", "health", "status", "presence"]
    for user, client in clients.items():
        for leaf in leaves:
            client.publish(f"edgeface/front-door/{leaf}", user)
    for client in clients.values():  # an acknowledgement comes after all that was sent before it
        client.publish("nowhere", "")
    heard = {
        user: {(m.topic.removeprefix("edgeface/front-door/"), m.text) for m in client.messages}
        for user, client in clients.items()
    }

    def from_daemon(*leaves):
        return {(leaf, "front-door") for leaf in leaves}

    assert heard == {
        "front-door": {("claim", "front-door-reader"), ("claim", "homeassistant")}
        | from_daemon("status", "presence"),
        "front-door-reader": from_daemon("decision/verify", "status"),
        "homeassistant": from_daemon("decision/verify", "decision/identify", "health", "status"),
        "back-door": set(),
        "guest": set(),
    }


@needs_mosquitto
def test_a_site_works_under_the_acl_and_says_when_an_acl_stops_it(guarded, tmp_path, monkeypatch):
    monkeypatch.setattr("edgeface.site.source.ECHO_S", 1)
    with Club(tmp_path, guarded) as club:
        club.source.start(mqtt_username="guest", mqtt_password=SECRET)
        wait_until(lambda: "ACL" in club.source.problem and not club.source.status["publishing"])
        club.source.stop()
        club.source.start(mqtt_username="front-door", mqtt_password=SECRET)
        club.settle(club.invited("back").start(mqtt_username="back-door", mqtt_password=SECRET))


@needs_mosquitto
def test_the_daemon_has_all_it_needs_under_the_acl(guarded, start_link):
    home = guarded.subscribe("#", "homeassistant", SECRET)
    link, other = (start_link(guarded.url, mqtt_password=SECRET) for _ in range(2))
    link.publish_decision(accept())
    home.wait_for(lambda message: message.topic.endswith("/config"))
    home.wait_for(lambda message: message.topic.endswith("/verify"))
    wait_until(lambda: link.duplicate_id and other.duplicate_id)
    assert "ACL" in check(guarded.url, mqtt_username="guest", mqtt_password=SECRET)
