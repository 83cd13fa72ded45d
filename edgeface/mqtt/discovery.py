"""What Home Assistant is told about a device. It is retained, so it names nobody."""

import json
from typing import Any

from edgeface import __version__
from edgeface.mqtt.topics import Topics

# Replays get event types of their own, so that an automation on `accept` never sees one.
_EVENT_TYPES = ["accept", "reject", "replay_accept", "replay_reject"]
_EVENT = (
    "{{ dict(value_json, event_type=('' if value_json.source == 'live' else 'replay_')"
    " ~ value_json.decision) | tojson }}"
)
_OUTCOMES = ["known", "stranger", "unclear"]
_VISIT = "{{ dict(value_json, event_type=value_json.outcome) | tojson }}"
_CAMERA_FAULT = "{{ 'OFF' if value_json.camera in ['ok', 'starting', 'ended'] else 'ON' }}"


def discovery_topic(prefix: str, device: str) -> str:
    return f"{prefix}/device/edgeface_{device}/config"


def discovery_payload(device: str, replay: bool, pictures: bool) -> str:
    topics = Topics.of(device)
    event = {"event_types": _EVENT_TYPES, "value_template": _EVENT}
    health = {"state_topic": topics.health, "entity_category": "diagnostic"}
    components: dict[str, dict[str, Any]] = {
        "verify": {"p": "event", "state_topic": topics.decision["verify"], **event},
        "identify": {"p": "event", "state_topic": topics.decision["identify"], **event},
        "visit": {
            "p": "event",
            "state_topic": topics.visit,
            "event_types": _OUTCOMES,
            "value_template": _VISIT,
        },
        "picture": {"p": "image", "image_topic": topics.picture, "content_type": "image/jpeg"},
        "camera": {"p": "sensor", "value_template": "{{ value_json.camera }}", **health},
        "camera_problem": {
            "p": "binary_sensor",
            "device_class": "problem",
            "value_template": _CAMERA_FAULT,
            **health,
        },
    }
    for key, component in components.items():
        component["name"] = key.replace("_", " ").capitalize()
        component["unique_id"] = f"edgeface_{device}_{key}"
        component["default_entity_id"] = f"{component['p']}.edgeface_{device}_{key}".replace(
            "-", "_"
        )
    if not pictures:
        components["picture"] = {"p": "image"}  # which removes the entity, and its last picture
    return json.dumps(
        {
            "dev": {
                "ids": [f"edgeface_{device}"],
                "name": f"edgeface {device}" + (" (replay)" if replay else ""),
                "mdl": "Replay of a recording" if replay else "Face verification",
                "sw": __version__,
            },
            "o": {"name": "edgeface", "sw": __version__},
            "availability_topic": topics.status,
            "cmps": components,
        }
    )
