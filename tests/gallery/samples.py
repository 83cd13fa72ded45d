"""Faces and decisions to store. Every byte of a face follows from its label."""

import random
import secrets
from datetime import UTC, datetime, timedelta

from edgeface.decision.records import Decision, Reason
from edgeface.gallery.backup import open_backup
from edgeface.gallery.faces import StoredFace
from edgeface.gallery.restoring import plan_restore, restore

NOON = datetime(2027, 3, 1, 12, tzinfo=UTC)


def face(label, size=6000):
    png = random.Random(label).randbytes(size)
    return StoredFace(f"digest-{label}", png, (1.0, 2.0, 3.0, 4.5), (0.25,) * 10, "yunet")


def template(label):
    return random.Random(f"template {label}").randbytes(256)


def enrol(gallery, name, count=2, size=6000):
    labels = [f"{name}/{number}" for number in range(count)]
    faces = [face(label, size) for label in labels]
    return gallery.add_faces(name, faces, {f"digest-{x}": template(x) for x in labels}, "model")


def decision(person=None, reason=None, time=NOON, **fields):
    reason = reason or (Reason.MATCH if person else Reason.NO_MATCH)
    usual = {
        "id": secrets.token_hex(8),
        "device": "door",
        "source": "live",
        "mode": "identify",
        "decision": "accept" if person else "reject",
        "person": person and person.name,
        "person_id": person and person.id,
        "score": 1.5 if reason in (Reason.MATCH, Reason.NO_MATCH) else None,
    }
    return Decision(reason=reason, time=time, expires=time + timedelta(seconds=5), **usual | fields)


def all_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def restore_file(gallery, file, **flags):
    with open_backup(file) as backup:
        plan = plan_restore(gallery, backup, **flags)
        restore(gallery, backup, plan)
    return plan


def overwrite(file, piece):
    content = file.read_bytes()
    assert piece in content
    file.write_bytes(content.replace(piece, bytes(byte ^ 1 for byte in piece)))
