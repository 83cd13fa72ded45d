"""Trying the broker without disturbing a running daemon."""

import json
import secrets
from contextlib import closing

from edgeface.errors import EdgefaceError
from edgeface.mqtt.login import read_login
from edgeface.mqtt.options import MqttOptions
from edgeface.mqtt.session import PATIENCE_S, open_session
from edgeface.mqtt.topics import Topics


def check_broker(options: MqttOptions) -> str | None:
    """What is wrong and how to fix it, or None."""
    topics = Topics.of(options.device)
    probe = json.dumps({"probe": secrets.token_hex(8)})
    heard: set[bytes] = set()
    try:
        login = read_login(options)
        session = open_session(login, options.mqtt_version, lambda _, got, __: heard.add(got))
        with closing(session):
            session.subscribe([topics.claim, topics.presence])
            session.publish(topics.presence, probe)
            echoed = session.wait(lambda: probe.encode() in heard, PATIENCE_S)
            session.leave(None)
    except EdgefaceError as error:
        return str(error)
    if echoed:
        return None
    return (
        f"The broker at {login.address} lets this user in, but drops its messages on "
        f"{topics.presence}. Check that the broker's ACL names the device '{options.device}'."
    )
