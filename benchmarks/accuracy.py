"""The model card's tables: `python -m benchmarks.accuracy [TABLE...]`."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np
import typer
from scipy.stats import beta

from benchmarks.learning import learning
from benchmarks.own_model import own_model
from benchmarks.sets import TITLES, Photos, conditions_of, groups_of, photos_of
from benchmarks.stock import THRESHOLD
from benchmarks.tables import print_markdown
from benchmarks.trials import IDENTIFY, VERIFY, Trial, of, percent, surely_different
from edgeface.model.file import Model
from edgeface.recognizer.matcher import Matcher, References, same_person

DRAWS = range(10)
HOUSEHOLD = 30
Rows = Iterator[Sequence[str]]


def groups(model: Model, precision: str) -> Rows:
    """One photo against one, each pair once."""
    theirs = groups_of("stock")
    for name, photos in groups_of(precision).items():
        trial = Trial(model, photos, photos, 1)
        accepted, pairs = np.transpose([trial.false_claims(r) // 2 for r in (1e-2, 1e-3, VERIFY)])
        stock, _ = Trial(model, theirs[name], theirs[name], 1).stock_accepted(THRESHOLD)
        yield name, f"{pairs[0]:,}", *map(str, accepted), f"{stock[0] / stock[1]:.2%}"


def children(model: Model, precision: str) -> Rows:
    """Each draw enrols 30 at random, and every other child of that age tries."""
    for name, photos in [*groups_of(precision).items()][:3]:
        named, mixed = np.zeros(2, int), np.zeros(2, int)
        for seed in range(100):
            order = np.random.default_rng(seed).permutation(np.flatnonzero(photos.usable))
            members, others = photos[order[:HOUSEHOLD]], photos[order[HOUSEHOLD:]]
            named += Trial(model, members, others, 1).strangers_named()
            # The set has one photo of each child. A mean of several children is the harder case,
            # since only what all children share is left in it.
            fives = Photos(
                np.repeat([*"abcdef"], 5), members.files, members.vectors, members.usable
            )
            mixed += Trial(model, fives, others, 5).false_claims()
        yield name, f"{len(photos.names)}", of(named), of(mixed)


def every_trial(model: Model, name: str, condition: str, precision: str) -> Iterator[Trial]:
    """One draw each of 1, 3 and 8 photos, with the probes degraded and with both sides degraded."""
    for enrolled in dict.fromkeys(["plain", condition]):
        sides = photos_of(name, enrolled, precision), photos_of(name, condition, precision)
        yield from (Trial(model, *sides, photos, seed=photos) for photos in (1, 3, 8))


def strangers(model: Model, precision: str) -> Rows:
    for name, title in TITLES.items():
        counts = {
            condition: sum(
                np.array([trial.false_claims(), trial.strangers_named(), *trial.false_attempts()])
                for trial in every_trial(model, name, condition, precision)
            )
            for condition in conditions_of(name)
        }
        worst = max(counts, key=lambda each: counts[each][0, 0] / counts[each][0, 1])
        detail = f"{worst}: {of(counts[worst][0])}" if counts[worst][0, 0] else ""
        yield title, *map(of, sum(counts.values())), detail


def members(model: Model, precision: str) -> Rows:
    for name, title in TITLES.items():
        ours, theirs = (photos_of(name, "plain", pipeline) for pipeline in (precision, "stock"))
        for photos in (1, 3):
            trials = [Trial(model, ours, ours, photos, seed) for seed in DRAWS]
            verify, identify = (
                sum(trial.members_refused(mode) for trial in trials)
                for mode in ("verify", "identify")
            )
            false_claims, refused = sum(
                np.array(Trial(model, theirs, theirs, photos, seed).stock_accepted(THRESHOLD))
                for seed in DRAWS
            )
            yield (
                *(title, str(photos), f"{verify[1] // len(DRAWS):,}"),
                *(_with_interval(verify), percent(identify)),
                *(percent(refused), f"{false_claims[0] / false_claims[1]:.2%}"),
            )


def scenes(model: Model, precision: str) -> Rows:
    """Enrolled from three plain photos."""
    for condition in conditions_of("lfw"):
        cells = []
        for name in ("lfw", "gatech"):
            sides = photos_of(name, "plain", precision), photos_of(name, condition, precision)
            cells.append(percent(sum(Trial(model, *sides, 3, s).members_refused() for s in DRAWS)))
        yield condition, *cells


def rates(model: Model, precision: str) -> Rows:
    """All pairs within each set, and LFW's members from one photo."""
    lfw, fairface = (photos_of(name, "plain", precision) for name in ("lfw", "fairface"))
    for rate in 10.0 ** -np.arange(2, 9):
        (same, different), (_, others) = (_pairs(model, each, rate) for each in (lfw, fairface))
        yield f"{rate:.0e}", of(different), of(others), f"{1 - same[0] / same[1]:.1%}"


def gallery_sizes(model: Model, precision: str) -> Rows:
    """LFW's people with four photos or more are members, and FairFace fills the gallery."""
    lfw, filling = (photos_of(name, "plain", precision) for name in ("lfw", "fairface"))
    names, counts = np.unique(lfw.names, return_counts=True)
    regular = np.isin(lfw.names, names[counts >= 4])
    for size in (100, 1000, 2000):
        extra = filling[filling.usable][: size - (counts >= 4).sum()]
        sides = zip(vars(lfw[regular]).values(), vars(extra).values(), strict=True)
        everyone = Photos(*map(np.concatenate, sides))
        named = Trial(model, everyone, lfw[~regular], 3).strangers_named()
        trials = (Trial(model, everyone, lfw[regular], 3, seed) for seed in DRAWS)
        yield f"{size:,}", of(named), percent(sum(t.members_refused("identify") for t in trials))


def enrolment_checks(model: Model, precision: str) -> Rows:
    young = dict([*groups_of(precision).items()][:2])
    for title, photos in (
        young | {t: photos_of(n, "plain", precision) for n, t in TITLES.items()}
    ).items():
        photos = photos[photos.usable]
        linked, once = same_person(model, photos.vectors), ~np.tri(len(photos.names), dtype=bool)
        same = (photos.names[:, None] == photos.names) & once
        different = surely_different(photos.names, photos.names) & once
        trial = Trial(model, photos, photos, 1)
        columns = dict(zip(trial.groups, trial.strangers.T, strict=True))
        duplicates = sum(
            any(columns[other][row] for other in trial.matcher.duplicates(vector[None]))
            for row, vector in enumerate(photos.vectors)
        )
        apart = f"{1 - linked[same].mean():.1%}" if same.any() else ""
        yield title, f"{linked[different].mean():.2%}", apart, of((duplicates, len(once)))


def _pairs(model: Model, photos: Photos, rate: float) -> list[tuple[int, int]]:
    """Two counts of accepted pairs of photos: of one person, and of two."""
    photos = photos[photos.usable]
    people = {str(row): References(vector[None]) for row, vector in enumerate(photos.vectors)}
    accepted = Matcher(model).changed(people).compare(photos.vectors, rate).accepted
    once = ~np.tri(len(accepted), dtype=bool)
    kinds = (photos.names[:, None] == photos.names), surely_different(photos.names, photos.names)
    return [((accepted & kind & once).sum(), (kind & once).sum()) for kind in kinds]


def _with_interval(count: Any) -> str:
    """With a 95% interval for one draw, since the draws reuse the photos."""
    bad, good = count[0] / len(DRAWS), (count[1] - count[0]) / len(DRAWS)
    low, high = beta.ppf(0.025, bad, good + 1) if bad else 0, beta.ppf(0.975, bad + 1, good)
    return f"{percent(count)} ({100 * low:.1f}–{100 * high:.1f})"


TABLES = {
    groups: f"Both faces from|Pairs|Accepted at 1e-2|At 1e-3|At 1e-4|Stock at {THRESHOLD}",
    children: f"Group|Photos|Strangers named among {HOUSEHOLD}|False claims, templates of five",
    strangers: "Set|False claims: photos|Strangers named: photos|False claims: attempts"
    "|Strangers named: visits|Most false claims",
    members: "Set|Enrolment photos|Probes|Refused: `verify`|`identify`|Stock: refused"
    "|Stock: false claims",
    scenes: "Condition|LFW|Georgia Tech",
    rates: "Rate asked|False accepts: LFW|FairFace|LFW members refused",
    gallery_sizes: "People enrolled|Strangers named|Members refused",
    enrolment_checks: "Set|Two people taken for one|One person taken for two|Called a duplicate",
    learning: "Set|Refused: one photo|After four visits|Ratio|False claims afterwards"
    "|Look-alike accepted: without learning|With|Look-alike's vectors learned",
    own_model: "Adapted to|Tried on|Refused: shipped|Adapted|Ratio|False claims, adapted",
}


def main(
    tables: Annotated[list[str] | None, typer.Argument()] = None, precision: str = "int8"
) -> None:
    model = Model()
    print(f"Model {model.id}, {precision}, at rates of {VERIFY:g} and {IDENTIFY:g}.")
    for measure, headings in TABLES.items():
        if measure.__name__ in (tables or [measure.__name__]):
            print_markdown(measure.__name__, headings, measure(model, precision))


if __name__ == "__main__":
    typer.run(main)
