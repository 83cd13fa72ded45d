"""Read badge ids from stdin, as a USB reader types them, and pulse a relay if the face matches."""

import json
import os
import secrets
import sys
import time
from datetime import UTC, datetime, timedelta

from gpiozero import DigitalOutputDevice
from paho.mqtt.client import CallbackAPIVersion, Client

HOST, PORT, DEVICE = sys.argv[1:]
TIMEOUT_S, RELAY_PIN, PULSE_S = 6, 17, 3

relay = DigitalOutputDevice(RELAY_PIN)
deadlines = {}  # by request, on this reader's own clock


def on_answer(client, _, message):
    answer = json.loads(message.payload)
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
    client.publish(f"edgeface/{DEVICE}/claim", json.dumps(claim))
