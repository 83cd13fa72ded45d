"""Read badge ids from stdin, as a USB reader types them, and pulse a relay if the face matches.

SIGNING_KEY is what `edgeface key` prints. docs/signatures.md explains `signature`.
"""

import hmac
import json
import os
import re
import secrets
import sys
import time
from datetime import UTC, datetime, timedelta

from gpiozero import DigitalOutputDevice
from paho.mqtt.client import CallbackAPIVersion, Client

HOST, PORT, DEVICE = sys.argv[1:]
KEY = os.environ.get("SIGNING_KEY", "").strip()
TIMEOUT_S, RELAY_PIN, PULSE_S = 6, 17, 3
SIGNED_FIELDS = {
    "claim": "device request person badge expires",
    "decision": "id device source mode request claimed decision reason person person_id score "
    "threshold liveness model visit faces frames latency_ms time expires claim_signed",
}

if not re.fullmatch("[0-9a-f]{64}", KEY):
    sys.exit("Set SIGNING_KEY to what `edgeface key` prints.")
relay = DigitalOutputDevice(RELAY_PIN)
deadlines = {}  # by request, on this reader's own clock


def written(value):
    if isinstance(value, str):
        return f"{len(value.encode())}:{value}"
    return json.dumps(value) if value is None or isinstance(value, bool) else f"{value:.4f}"


def signature(kind, fields):
    lines = "".join(f"{name}={written(fields.get(name))}\n" for name in SIGNED_FIELDS[kind].split())
    return hmac.digest(KEY.encode(), f"edgeface {kind} 1\n{lines}".encode(), "sha256").hex()


def on_answer(client, _, message):
    answer = json.loads(message.payload)
    if not hmac.compare_digest(signature("decision", answer), answer["signature"]):
        return
    # Anyone on the broker can copy our request into a claim of their own, but cannot sign it.
    if answer["device"] != DEVICE or not answer["claim_signed"]:
        return
    in_time = time.monotonic() < deadlines.pop(answer["request"], 0)
    if in_time and answer["decision"] == "accept" and answer["source"] == "live":
        relay.blink(on_time=PULSE_S, off_time=0, n=1)


client = Client(CallbackAPIVersion.VERSION2)
client.suppress_exceptions = True  # or one unreadable message would end the network thread
client.username_pw_set(f"{DEVICE}-reader", os.environ.get("MQTT_PASSWORD"))
client.reconnect_delay_set(1, 2)
client.on_connect = lambda *_: client.subscribe(f"edgeface/{DEVICE}/decision/verify")
client.on_message = on_answer
client.connect_async(HOST, int(PORT))
client.loop_start()

for line in sys.stdin:
    request, expires = secrets.token_hex(16), datetime.now(UTC) + timedelta(seconds=TIMEOUT_S)
    for old in list(deadlines)[:-100]:  # never answered
        deadlines.pop(old, None)
    deadlines[request] = time.monotonic() + TIMEOUT_S
    claim = {"request": request, "badge": line.strip(), "expires": expires.isoformat()}
    claim["signature"] = signature("claim", claim | {"device": DEVICE})
    client.publish(f"edgeface/{DEVICE}/claim", json.dumps(claim))
