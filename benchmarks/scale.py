"""Every gallery command, `log`, `doctor` and the API, at 100 and 10,000 people.

EDGEFACE_DATA_DIR=... python -m benchmarks.scale [PEOPLE...]

Each person has three crops of Georgia Tech photos, as enrolment stores them, with made-up vectors.
The log is full. Each figure is one whole process, with Python's start. It needs 3 GB of disk.
"""

import itertools
import json
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.tables import print_markdown
from edgeface.decision.records import timestamp
from edgeface.gallery.changes import changed
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.reader import RosterReader
from edgeface.gallery.store import Addition, Gallery, in_batches
from edgeface.recognizer.engine import open_engine
from edgeface.recognizer.offers import Candidate, offers_from_photos
from edgeface.settings import load_settings
from tests.brokers import Broker

DATA = Path(os.environ["EDGEFACE_DATA_DIR"])
MEMBERS = sorted((DATA / "gatech").iterdir())
EDGEFACE = [sys.executable, "-m", "edgeface"]
# A child's peak memory starts from its parent's, so a small process stands in between.
METER = """
import json, os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, use = os.wait4(child, 0)
print(json.dumps([os.waitstatus_to_exitcode(status), time.perf_counter() - start,
                  use.ru_utime + use.ru_stime, use.ru_maxrss / 1024]))
"""
API = """
import sys, edgeface
door = edgeface.Recognizer()
assert door.verify("Member", sys.argv[1]).accepted
door.gallery.update("Member", hours="daily 00:00-24:00")
assert door.identify(sys.argv[1]).accepted
"""


def fill(state: Path, people: int) -> None:
    engine, rng = open_engine(load_settings(state_dir=state)), np.random.default_rng(0)
    photos = [photo for person in MEMBERS[2:12] for photo in sorted(person.iterdir())[:3]]
    offers = offers_from_photos(engine.extractor, photos)
    samples = itertools.cycle(offer for offer in offers if isinstance(offer, Candidate))
    for numbers in in_batches(range(people), 500):
        additions = []
        for number in numbers:
            three = [next(samples) for _ in range(3)]
            centre = rng.normal(size=three[0].vector.shape)
            vectors = {
                each.face.digest: rng.normal(centre, 0.5).astype("<f4").tobytes() for each in three
            }
            additions.append(Addition([each.face for each in three], vectors, f"Person {number}"))
        engine.gallery.add(additions, engine.extractor.key)
    engine.gallery.edit(lambda roster: [changed(p, {"badges": [p.id]}) for p in roster])
    fill_log(state, engine.gallery.person_ids())


def fill_log(state: Path, people: list[str]) -> None:
    log, now = DecisionLog(state), datetime.now(UTC)
    kinds = [("accept", "match", 1.0)] * 8 + [("reject", "no_face", None), ("reject", "busy", None)]
    for numbers in in_batches(range(load_settings().log_max_rows), 20_000):
        page = []
        for number in numbers:
            when = timestamp(now - timedelta(days=80) + timedelta(seconds=30 * number))
            row = dict(zip(("decision", "reason", "score"), kinds[number % 10], strict=True))
            row |= {name: secrets.token_hex(8) for name in ("id", "request", "visit", "model")}
            row |= {"about": people[number % len(people)], "time": when, "expires": when}
            page.append(("", row | {"device": "door", "source": "live", "mode": "verify"}))
        log.restore(page)


def commands(scratch: Path, broker: Broker) -> Iterator[tuple[str, list[object]]]:
    first, second, third = sorted(MEMBERS[0].iterdir())[:3]
    backup, sheet = scratch / "backup", scratch / "people.csv"
    with sheet.open("w") as out:
        subprocess.run([*EDGEFACE, "gallery", "list", "--csv"], stdout=out, check=True)
    sheet.write_text(sheet.read_text().replace(",yes,", ",no,"))
    door = ["--source", DATA / "video/signer-again.mkv", "--broker", broker.url]
    for title, *arguments in [
        ("`gallery list`", "gallery", "list"),
        ("`gallery show`", "gallery", "show", "Person 7"),
        ("`gallery history`", "gallery", "history"),
        ("`gallery set --disable`", "gallery", "set", "Person 7", "--disable"),
        ("`gallery set --badge`", "gallery", "set", "Person 7", "--badge", "1"),
        ("`gallery import`, changing everyone", "gallery", "import", sheet),
        ("`gallery remove`", "gallery", "remove", "Person 8"),
        ("`gallery backup`", "gallery", "backup", backup),
        ("`gallery restore`, in place", "gallery", "restore", backup),
        (
            "`gallery restore`, new card",
            "gallery",
            "restore",
            backup,
            "--state-dir",
            scratch / "new",
        ),
        ("`log`", "log"),
        ("`log --person`", "log", "--person", "Person 7"),
        ("`log --reason`, finding nothing", "log", "--reason", "not_live"),
        ("`log --csv`, all 200,000 rows", "log", "--csv"),
        ("`enroll`, two photos", "enroll", "Member", first, second),
        ("`verify`", "verify", "Member", third),
        ("`identify`", "identify", third),
        ("`doctor`", "doctor", *door),
    ]:
        yield title, [*EDGEFACE, *arguments]
    yield "The API: verify, update and identify", [sys.executable, "-c", API, third]


def measure(command: list[object]) -> str:
    meter = [sys.executable, "-S", "-c", METER, *map(str, command)]
    result = subprocess.run(meter, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    status, wall_s, cpu_s, megabytes = json.loads(result.stdout)
    allowed = (0, 1) if "doctor" in command else (0,)  # doctor may dislike the footage
    if status not in allowed or "Traceback" in result.stderr:
        raise SystemExit(f"{command} ended with {status}:\n{result.stderr}")
    return f"{wall_s:.2f} s, {cpu_s:.2f} s of CPU, {megabytes:.0f} MiB"


def slowest_revocation(state: Path, *arguments: object) -> str:
    """From asking to disable someone until a reader has seen it, while that command runs."""
    gallery, waits = Gallery(state), []
    reader, person = (
        RosterReader(gallery),
        gallery.add_faces(f"Visitor of {state.name}", [], {}, ""),
    )
    command = [*EDGEFACE, "gallery", *map(str, arguments), "--state-dir", str(state)]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, **quiet) as other:
        while other.poll() is None:
            enabled, start = bool(len(waits) % 2), time.perf_counter()
            wanted = gallery.update(person.name, enabled=enabled)
            while reader.roster.by_id(person.id) != wanted:
                reader.refresh()
            waits.append(time.perf_counter() - start)
            time.sleep(0.1)
    if other.returncode:
        raise SystemExit(f"{command} ended with {other.returncode}")
    return f"{max(waits):.2f} s"


def column(people: int) -> dict[str, str]:
    with TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        scratch, state = Path(folder), Path(folder, "state")
        os.environ["EDGEFACE_STATE_DIR"] = str(state)
        fill(state, people)
        cells = {title: measure(command) for title, command in commands(scratch, broker)}
        backup = scratch / "backup"
        return cells | {
            "The slowest revocation during a backup": slowest_revocation(state, "backup", backup),
            "The slowest revocation during a restore to a new card": slowest_revocation(
                scratch / "another", "restore", backup
            ),
            **{
                f"The size of {title}": f"{file.stat().st_size / 1e6:.0f} MB"
                for title, file in [
                    ("the gallery", state / "gallery.db"),
                    ("a backup", backup),
                    ("the log", state / "log.db"),
                ]
            },
        }


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or [100, 10_000]
    columns = [column(size) for size in sizes]
    print_markdown(
        "Commands by the gallery's size",
        "|".join(["What", *(f"{size:,} people" for size in sizes)]),
        ([title, *(cells[title] for cells in columns)] for title in columns[0]),
    )
