"""Kill a busy writer again and again, and check what it had confirmed. Run by test_faults.py."""

import itertools
import json
import os
import random
import signal
import sys
import time
from pathlib import Path

from edgeface.gallery.log import DecisionLog
from edgeface.gallery.store import Gallery
from tests.gallery.samples import decision, enrol, face, template


def write_for_ever(state_dir, turn, pipe):
    gallery, log = Gallery(state_dir), DecisionLog(state_dir)
    for number in itertools.count():
        person = enrol(gallery, f"p{turn}-{number}", count=3)
        os.write(pipe, f"enrolled {person.name}\n".encode())
        log.append(decision(person, id=person.name))
        os.write(pipe, f"logged {person.name}\n".encode())
        gallery.update(person.name, badges=[person.name])
        if number % 2:
            os.write(pipe, f"removing {person.name}\n".encode())
            gallery.remove(person.name)
            os.write(pipe, f"removed {person.name}\n".encode())


def kill_a_writer(state_dir, turn, delay_s):
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            write_for_ever(state_dir, turn, writing)
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        lines = [pipe.readline()] if turn % 10 else []  # every tenth may die while it opens
        time.sleep(delay_s)
        os.kill(pid, signal.SIGKILL)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL
        return [line.split() for line in lines + pipe.readlines()]


def check(state_dir, confirmed, turn):
    gallery = Gallery(state_dir)
    assert not gallery.check()
    roster = gallery.roster()
    names = {person.name for person in roster}
    assert confirmed["enrolled"] - confirmed["removing"] <= names
    assert not confirmed["removed"] & names
    assert all(person.faces == 3 for person in roster)
    cached = {each.face_id: each.vector for each in gallery.vectors("model")}
    for person in (person for person in roster if person.name.startswith(f"p{turn}-")):
        for number, face_id in enumerate(gallery.face_ids(person.id)):
            label = f"{person.name}/{number}"
            assert (gallery.face(face_id), cached[face_id]) == (face(label), template(label))
    assert confirmed["logged"] <= {entry["id"] for entry in DecisionLog(state_dir).read()}


def main(state_dir, kills):
    confirmed = {kind: set() for kind in ("enrolled", "logged", "removing", "removed")}
    chance, mid_write = random.Random(0), 0
    for turn in range(kills):
        for kind, name in kill_a_writer(state_dir, turn, chance.uniform(0, 0.03)):
            confirmed[kind].add(name)
        mid_write += (state_dir / "gallery.db-journal").exists()
        check(state_dir, confirmed, turn)
    print(json.dumps({"mid_write": mid_write} | {k: len(v) for k, v in confirmed.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
