"""A user's own `sface` export from a few dozen people, at the default rates."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.sets import DATA, photos_of
from benchmarks.tables import rare
from benchmarks.trials import Trial
from edgeface.decision.records import Reason
from edgeface.decision.verdict import judge
from edgeface.model.file import Model
from edgeface.recognizer.matcher import Matcher, Rates
from edgeface.recognizer.operating_point import OperatingPoint
from edgeface.settings import Settings, load_settings
from edgeface.training.export import export
from edgeface.training.options import TrainingOptions
from edgeface.vision.networks import Networks
from edgeface.vision.spaces import SFace

TESTED_ON = {
    "orl": ("gatech", "lfw", "yale-b frontal"),
    "gatech": ("orl", "lfw", "yale-b frontal"),
    "yale-b": ("gatech", "lfw", "orl"),
}


def own_model(_: Model, precision: str) -> Iterator[Sequence[str]]:
    settings = load_settings(precision=precision)
    for source, names in TESTED_ON.items():
        with TemporaryDirectory() as scratch:
            path = Path(scratch) / "model.onnx"
            export(DATA / source, path, TrainingOptions(), settings, aligned=source == "yale-b")
            model = Model(path)
        for name in names:
            photos = photos_of(name, "plain", precision)
            trial = Trial(photos, photos, 3, 0)
            counts = _accepts(trial, model, settings)
            members = (
                f"{counts[mode] / len(trial.members):.1%}" for mode in ("verify", "identify")
            )
            yield source, name, rare(counts["false"], counts["claims"]), *members


def _accepts(trial: Trial, model: Model, settings: Settings) -> Counter[str]:
    """Members let in by each mode, and every false claim that each photo could make."""
    size, promise = len(trial.people), OperatingPoint(model, settings)
    promise.require()
    matcher = Matcher(model, promise.guard, SFace(Networks(settings)), trial.gallery)
    counts: Counter[str] = Counter()
    for row, column in trial.members:
        name = trial.people[column]
        evidence = matcher.evidence(trial.probes.vectors[row], promise.per_photo, name)
        for mode in ("verify", "identify"):
            verdict = judge(mode, [evidence])
            right = verdict.reason is Reason.MATCH and verdict.match.person_id == name
            counts[mode] += bool(right and trial.probes.usable[row])
    # Ranking everyone at the claim's rate gives each person's answer to a claim in one call.
    as_claims = Rates(0, promise.per_photo.verify * size)
    for row in np.flatnonzero(trial.probes.usable):
        strangers = set(trial.people[trial.strangers[row]])
        ranked = matcher.evidence(trial.probes.vectors[row], as_claims, top=size).ranked
        counts["false"] += sum(m.margin >= 0 and m.person_id in strangers for m in ranked)
        counts["claims"] += len(strangers)
    return counts
