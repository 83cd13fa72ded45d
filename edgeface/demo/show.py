"""The demo from start to end."""

import json
import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import closing
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill
from typing import Any

from edgeface.demo.audience import Audience
from edgeface.demo.broker import embedded_broker
from edgeface.demo.commands import Commands, finish
from edgeface.demo.orl import orl_people
from edgeface.demo.script import ACT_S, ENROLMENT_PHOTOS, HOLD_S, Act, People, film, write_script
from edgeface.demo.setups import Variant, choose_setup
from edgeface.errors import needs_extra
from edgeface.settings import Settings, load_settings

DEVICE = "demo"
WIDTH = 100

Heard = list[dict[str, Any]]


def show(classic: bool) -> bool:
    """True if every decision was right."""
    people = orl_people()
    with needs_extra("demo"):
        import_module("amqtt")
    settings = load_settings()
    setup = choose_setup(settings, classic)
    acts = write_script(setup.members, setup.strangers)
    _introduce(setup)
    with TemporaryDirectory(prefix="edgeface-demo-") as scratch, embedded_broker() as url:
        folder = Path(scratch)
        _lay_out(people, setup, folder)
        film(acts, people, folder / "camera")
        commands = Commands(folder, _private_settings(settings, folder) | setup.relaxed)
        commands.run("export", "training", "-o", "model.onnx", *setup.export_flags)
        commands.run("enroll", "--folder", "members", "--model", "model.onnx")
        heard = _perform(acts, commands, url)
    return _conclude(acts, heard)


def _introduce(setup: Variant) -> None:
    relaxed = ", ".join(f"{name}={value}" for name, value in setup.relaxed.items())
    print(fill(setup.title, WIDTH))
    print("Faces: ORL (Olivetti Research Laboratory). The people shown are not in the training.")
    print(fill(f"Relaxed, because {setup.why}: {relaxed}.", WIDTH))


def _lay_out(people: People, setup: Variant, folder: Path) -> None:
    cast = {*setup.members, *setup.strangers}
    folders = {f"training/{name}": photos for name, photos in people.items() if name not in cast}
    folders |= {f"members/{name}": people[name][:ENROLMENT_PHOTOS] for name in setup.members}
    for name, photos in folders.items():
        (folder / name).mkdir(parents=True)
        for photo in photos:
            shutil.copyfile(photo, folder / name / photo.name)


def _private_settings(settings: Settings, folder: Path) -> dict[str, object]:
    """Only the weights are shared with the user's own set-up."""
    return {
        "state_dir": folder / "state",
        "weights_dir": settings.weights_dir and settings.weights_dir.absolute(),
        "cache_dir": settings.cache_dir and settings.cache_dir.absolute(),
        "image_hold_s": HOLD_S,
        "mqtt_version": "3.1.1",  # all that the embedded broker speaks
    }


def _perform(acts: Sequence[Act], commands: Commands, url: str) -> list[Heard]:
    flags = ("--source", "camera", "--broker", url, "--device", DEVICE, "--model", "model.onnx")
    with closing(Audience(url, DEVICE)) as audience, commands.start("run", *flags) as daemon:
        try:
            heard = _follow(acts, audience, daemon)
            finish(daemon)
        finally:
            daemon.terminate()
    return heard


def _follow(acts: Sequence[Act], audience: Audience, daemon: subprocess.Popen[str]) -> list[Heard]:
    while not audience.online.wait(0.1):
        if daemon.poll() is not None:
            return []
    print(f"  What a separate subscriber receives on edgeface/{DEVICE}/decision/#:\n")
    start = time.monotonic()
    heard: list[Heard] = []
    for number, act in enumerate(acts, start=1):
        print(f"  {act.caption}", flush=True)
        if act.claims:
            audience.claim(act.claims)
        heard.append([])
        # An act's turn ends a little early, so that a prompt decision falls under its own caption.
        for decision in audience.decisions(until=start + number * ACT_S - HOLD_S / 2):
            print(f"      {_in_short(decision)}", flush=True)
            heard[-1].append(decision)
    return heard


def _in_short(decision: dict[str, Any]) -> str:
    line = "{mode:<8} {decision} {:<12}".format(
        decision["person"] or decision["reason"], **decision
    )
    if decision["score"] is None:
        return line
    return line + "score {score:5.2f}, threshold {threshold:5.2f}, {frames} frames".format(
        **decision
    )


def _conclude(acts: Sequence[Act], heard: Sequence[Heard]) -> bool:
    wrong = [act.caption for act, got in zip(acts, heard, strict=True) if not _is_right(act, got)]
    if answers := [d for got in heard for d in got if d["mode"] == "verify"]:
        print(f"\nThe first claim's answer in full:\n{json.dumps(answers[0])}")
    print(f"\n{len(acts) - len(wrong)} of {len(acts)} were decided rightly.")
    for caption in wrong:
        print(f"Wrong or unanswered: {caption}.")
    return not wrong


def _is_right(act: Act, heard: Heard) -> bool:
    answered = any(d["mode"] == ("verify" if act.claims else "identify") for d in heard)
    accepted = {(d["mode"], d["person"]) for d in heard if d["decision"] == "accept"}
    return answered and accepted == act.rightly_accepted
