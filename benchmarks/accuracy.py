"""The false-accept promise and the false rejects, beside stock: `python -m benchmarks.accuracy`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, Any

import numpy as np
import typer
from scipy.stats import beta

from benchmarks.liveness import liveness
from benchmarks.own_model import own_model
from benchmarks.sets import CONDITIONS, Photos, photos_of
from benchmarks.stock import THRESHOLD
from benchmarks.tables import print_markdown, rare
from benchmarks.trials import Scored, Trial
from edgeface.decision.options import DecisionOptions
from edgeface.model.file import Model
from edgeface.recognizer.operating_point import OperatingPoint

SETS = ("lfw", "gatech", "orl", "yale-b", "yale-b frontal")
DRAWS = range(5)
DEFAULTS = DecisionOptions()
VERIFY, IDENTIFY = DEFAULTS.verify_false_accept_rate, DEFAULTS.identify_false_accept_rate
SHARES = np.arange(0, 0.4, 0.01)


def share(count: int, of: int) -> str:
    """With a 95% interval for one draw, since the draws reuse the photos."""
    good, bad = count / len(DRAWS), (of - count) / len(DRAWS)
    low, high = beta.ppf(0.025, good, bad + 1), beta.ppf(0.975, good + 1, bad) if bad else 1
    return f"{count / of:.1%} ({low:.1%} to {high:.1%})"


@cache
def trials(name: str, pipeline: str, enrol: str = "plain", probe: str = "plain") -> list[Trial]:
    enrolled, probes = photos_of(name, enrol, pipeline), photos_of(name, probe, pipeline)
    return [Trial(enrolled, probes, 3, seed) for seed in DRAWS]


def every_condition(name: str, precision: str, model: Model) -> Iterator[tuple[str, Scored]]:
    """One draw each of 1, 3 and 8 photos, with the probes degraded and with both sides degraded."""
    for probe in CONDITIONS:
        for enrol in dict.fromkeys(["plain", probe]):
            sides = photos_of(name, enrol, precision), photos_of(name, probe, precision)
            for photos in (1, 3, 8):
                yield probe, Scored(Trial(*sides, photos, seed=photos), model)


def promise(model: Model, precision: str) -> Iterator[Sequence[str]]:
    per_attempt = OperatingPoint(model, DEFAULTS).per_attempt
    for name in SETS:
        totals = {condition: np.zeros(8, int) for condition in CONDITIONS}
        for condition, scored in every_condition(name, precision, model):
            strangers = scored.trial.strangers & scored.trial.probes.usable[:, None]
            named = scored.false_accepts(IDENTIFY / (strangers.shape[1] - 1)).any(axis=1)
            totals[condition] += (
                *(scored.false_accepts(VERIFY).sum(), strangers.sum()),
                *(named.sum(), strangers.any(axis=1).sum()),
                *scored.false_attempts(per_attempt, DEFAULTS.attempts_per_visit),
            )
        for condition, counts in totals.items():
            refused = 1 - photos_of(name, condition, precision).usable.mean()
            yield name, condition, f"{refused:.0%}", *(rare(*two) for two in counts.reshape(4, 2))


def margins(model: Model, precision: str) -> Iterator[Sequence[str]]:
    """The site margin that each set needs, and how it fares on what the other sets need."""
    rates = {name: _worst_rates(name, precision, model) for name in SETS}
    needs = {name: int(np.argmax(worst <= VERIFY)) for name, worst in rates.items()}
    shipped = model.calibration.site_share + model.calibration.small_site_share
    spare = round(shipped / SHARES[1]) - max(needs.values())
    for name, worst in rates.items():
        others = spare + max(need for other, need in needs.items() if other[:3] != name[:3])
        yield name, f"{SHARES[needs[name]]:.2f}", f"{SHARES[others]:.2f}", f"{worst[others]:.1e}"


def _worst_rates(name: str, precision: str, model: Model) -> Any:
    counts = {condition: np.zeros(len(SHARES) + 1) for condition in CONDITIONS}
    for condition, scored in every_condition(name, precision, model):
        each = (replace(model.calibration, site_share=site, small_site_share=0) for site in SHARES)
        made = (scored.trial.strangers & scored.trial.probes.usable[:, None]).sum()
        counts[condition] += [*(scored.false_accepts(VERIFY, one).sum() for one in each), made]
    return np.max([row[:-1] / row[-1] for row in counts.values()], axis=0)


def members(model: Model, precision: str) -> Iterator[Sequence[str]]:
    held = max(_stock_threshold(name, VERIFY) for name in SETS)
    for name in SETS:
        ours = [Scored(trial, model) for trial in trials(name, precision)]
        count, size = sum(len(each.trial.members) for each in ours), len(ours[0].trial.people)
        theirs = _stock_genuine(name)
        yield (
            name,
            f"{count // len(DRAWS):,} of {size} people",
            share(sum(each.members_accepted("verify", VERIFY) for each in ours), count),
            share(sum(each.members_accepted("identify", IDENTIFY / size) for each in ours), count),
            f"{(theirs >= held).mean():.1%} at {held:.2f}",
            f"{(_stock_impostors(name) >= THRESHOLD).mean():.1e}",
        )


def gallery_sizes(model: Model, precision: str) -> Iterator[Sequence[str]]:
    """Strangers and members are test people. The other people of LFW only fill the gallery."""
    everyone = {pipeline: _all_of_lfw(pipeline) for pipeline in (precision, "stock")}
    tested = len(photos_of("lfw", "plain", precision).names)
    ours, theirs = (Trial(each, each[:tested], 3, 0) for each in everyone.values())
    scored, stock = Scored(ours, model), (theirs.stock_scores() >= THRESHOLD) & theirs.strangers
    draws = [Scored(trial, model) for trial in trials("lfw", precision)]
    count, most = sum(len(each.trial.members) for each in draws), len(ours.people)
    for size in (10, 100, 1000, most, 10_000):
        accepted = sum(each.members_accepted("identify", IDENTIFY / size) for each in draws)
        cells = ["not measured"] * 2
        if size <= most:  # every disjoint gallery of this size
            named, fooled = (
                hits[:, : most // size * size].reshape(tested, -1, size).any(axis=2)
                for hits in (scored.false_accepts(IDENTIFY / size), _widened(stock, most))
            )
            cells = [rare(named.sum(), named.size), f"{fooled.mean():.1%}"]
        yield f"{size:,}", *cells, share(accepted, count)


def false_rejects(model: Model, precision: str) -> Iterator[Sequence[str]]:
    """At thresholds taken from the test scores themselves, so these compare the two ROC curves."""
    for photos in (1, 3):
        cells = []
        for pipeline in (precision, "stock"):
            faces = photos_of("lfw", "plain", pipeline)
            genuine, impostors = [], []
            for trial in (Trial(faces, faces, photos, seed) for seed in range(20)):
                scores = (
                    trial.stock_scores() if pipeline == "stock" else Scored(trial, model).scores
                )
                genuine += [scores[pair] for pair in trial.members]
                impostors.append(scores[trial.strangers])
            for threshold in np.quantile(np.concatenate(impostors), [1 - 1e-4, 1 - 1e-5]):
                cells.append(f"{(np.array(genuine) < threshold).mean():.2%}")
        yield str(photos), f"{len(genuine) // 20}", *cells


def _widened(hits: Any, columns: int) -> Any:
    return np.pad(hits, ((0, 0), (0, max(columns - hits.shape[1], 0))))


def _all_of_lfw(pipeline: str) -> Photos:
    parts = [vars(photos_of(name, "plain", pipeline)) for name in ("lfw", "lfw-rest")]
    return Photos(**{key: np.concatenate([part[key] for part in parts]) for key in parts[0]})


@cache
def _stock_impostors(name: str) -> Any:
    return np.concatenate([each.stock_scores()[each.strangers] for each in trials(name, "stock")])


def _stock_threshold(name: str, rate: float) -> float:
    return float(np.quantile(_stock_impostors(name), 1 - rate))


def _stock_genuine(name: str) -> Any:
    return np.concatenate(
        [each.stock_scores()[tuple(np.transpose(each.members))] for each in trials(name, "stock")]
    )


def main(
    precision: Annotated[list[str], typer.Option()] = ["int8", "float32"],  # noqa: B006
) -> None:
    model = Model()
    tables = {
        promise: "Set|Condition|Refused|False claims, photos|Strangers named, photos"
        "|False claims, attempts|Strangers named, visits",
        margins: "Set|Site margin it needs|Margin from the other sets|Worst false-claim rate there",
        members: "Set|Probes|verify|identify|Stock, same promise|Stock's own false-claim rate",
        gallery_sizes: "People enrolled|Strangers named|By stock|Members identified",
        false_rejects: "Photos|Probes|FAR 1e-4|FAR 1e-5|Stock, 1e-4|Stock, 1e-5",
        own_model: "Exported from|Tested on|False claims|verify|identify",
        liveness: "Faces|Looks that pass as live",
    }
    for form in precision:
        for measure, headings in tables.items():
            title = f"{measure.__name__.replace('_', ' ').capitalize()}: {form}, model {model.id}"
            print_markdown(title, headings, measure(model, form))


if __name__ == "__main__":
    typer.run(main)
