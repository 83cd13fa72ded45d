"""A small gallery, log and backup as the first release wrote them."""

import hashlib
import json
import sqlite3
from contextlib import closing

import cv2
import numpy as np

ADA, BOB, GONE = "a" * 16, "b" * 16, "c" * 16
GALLERY = """
    PRAGMA application_id = 0x45464731; PRAGMA user_version = 1;
    CREATE TABLE state (revision INTEGER NOT NULL) STRICT;
    INSERT INTO state VALUES (7);
    CREATE TABLE people (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, name_key TEXT NOT NULL UNIQUE,
        badges TEXT NOT NULL, enabled INTEGER NOT NULL, start_date TEXT, end_date TEXT,
        hours TEXT NOT NULL
    ) STRICT;
    CREATE TABLE faces (
        id INTEGER PRIMARY KEY AUTOINCREMENT, person_id TEXT NOT NULL REFERENCES people,
        digest TEXT NOT NULL, detector TEXT NOT NULL, geometry TEXT NOT NULL,
        UNIQUE (person_id, digest)
    ) STRICT;
    CREATE TABLE crops (
        face_id INTEGER PRIMARY KEY REFERENCES faces,
        padding BLOB NOT NULL DEFAULT (zeroblob(4096)), png BLOB NOT NULL
    ) STRICT;
    CREATE TABLE templates (
        face_id INTEGER NOT NULL REFERENCES faces, key TEXT NOT NULL, template BLOB NOT NULL,
        UNIQUE (face_id, key)
    ) STRICT;
"""
LOG = """
    PRAGMA application_id = 0x45464C31; PRAGMA user_version = 1;
    CREATE TABLE decisions (
        position INTEGER PRIMARY KEY, queue TEXT NOT NULL, turn INTEGER NOT NULL, about TEXT,
        id TEXT NOT NULL, device TEXT, source TEXT NOT NULL, mode TEXT NOT NULL, request TEXT,
        decision TEXT NOT NULL, reason TEXT NOT NULL, score REAL, threshold REAL,
        liveness TEXT, model TEXT, visit TEXT, faces INTEGER, frames INTEGER,
        latency_ms INTEGER, time TEXT NOT NULL, expires TEXT NOT NULL
    ) STRICT;
    CREATE INDEX by_turn ON decisions (queue, turn);
    CREATE INDEX by_time ON decisions (time);
"""


def png(number):
    noise = np.random.default_rng(number).integers(0, 256, (40, 40, 3), np.uint8)
    return cv2.imencode(".png", noise)[1].tobytes()


def write(state_dir):
    state_dir.mkdir()
    with closing(sqlite3.connect(state_dir / "gallery.db")) as gallery, gallery:
        gallery.executescript(GALLERY)
        gallery.executemany(
            "INSERT INTO people VALUES (?,?,?,?,?,?,?,?)",
            [
                (ADA, "Adélaïde", "adélaïde", '["007"]', 1, None, None, "daily 09:00-05:00"),
                (BOB, "Bob", "bob", "[]", 0, "2027-01-01", "2027-12-31", ""),
            ],
        )
        geometry = json.dumps([[1.0] * 4, [2.0] * 10])
        for number, owner in enumerate([ADA, ADA, BOB], 1):
            row = number, owner, f"digest-{number}", "yunet", geometry
            gallery.execute("INSERT INTO faces VALUES (?,?,?,?,?)", row)
            gallery.execute("INSERT INTO crops (face_id, png) VALUES (?,?)", [number, png(number)])
            gallery.execute("INSERT INTO templates VALUES (?, 'model', ?)", [number, b"old vector"])
    with closing(sqlite3.connect(state_dir / "log.db")) as log, log:
        log.executescript(LOG)
        for turn, about in enumerate([ADA, GONE], 1):
            log.execute(
                "INSERT INTO decisions VALUES (?1, 'judged', ?1, ?2, 'id' || ?1, 'door', 'live', "
                "'verify', 'asked-' || ?2, 'accept', 'match', 1.0, 0.5, 'passed', 'm', 'v', 1, 2, "
                "90, ?3, ?3)",
                [turn, about, "2027-01-04T16:49:59.716Z"],
            )


def backup(state_dir, file):
    content = (state_dir / "gallery.db").read_bytes()
    file.write_bytes(content + hashlib.sha256(content).digest())
    return file
