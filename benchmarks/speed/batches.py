"""Whole commands on many photos, from the start of the process to its end, on every core."""

from collections.abc import Iterator

from benchmarks.sets import DATA
from benchmarks.speed.rig import Rig, Row, alternately, python, run
from edgeface.gallery.store import Gallery
from tests.daemon.running import EDGEFACE


def batches(rig: Rig) -> Iterator[Row]:
    folder, state, model = DATA / "lfw", rig.scratch / "lfw", rig.scratch / "lfw.onnx"
    count, found = len([*folder.glob("*/*")]), []
    stock, *ours = alternately(
        [
            lambda _: found.append(int(python("-m", "benchmarks.stock", *rig.stock_files, folder))),
            lambda _: run(
                *EDGEFACE, "enroll", "--folder", folder, "--state-dir", state, may_refuse=True
            ),
            lambda _: run(*EDGEFACE, "export", folder, "-o", model),
        ],
        rounds=1,
    )
    enrolled = sum(person.faces for person in Gallery(state).roster())
    assert min(enrolled, *found) > 0.9 * count and model.stat().st_size, (enrolled, found, count)
    notes = f", {enrolled:,} added", ""
    for command, seconds, note in zip(("enroll --folder", "export"), ours, notes, strict=True):
        rates = f"{count / seconds:.0f} against {count / stock:.0f} a second{note}"
        yield (
            f"`{command}`, {count:,} LFW photos of 250×250",
            f"{stock / seconds:.1f}× stock ({rates})",
        )
