"""An evaluation in words and cells, for the terminal and the report alike."""

from collections.abc import Iterator
from dataclasses import dataclass

from edgeface.evaluation.bootstrap import Estimate
from edgeface.evaluation.door import Errors
from edgeface.evaluation.result import Evaluation, Table
from edgeface.tables import printable, table_lines

METHODS = {
    "svm": "SVM",
    "pca_l2": "PCA, L2",
    "scaled_l2": "Scaled PCA, L2",
    "per_person_svm": "Per-person SVM",
    "one_versus_one": "One-versus-one",
}
PROTOCOLS = {"splits": "Trained and tested on disjoint people", "paper": "The paper's protocol"}
SVMS = {"c": "C-SVC", "nu": "nu-SVC", "one-class": "one-class SVM"}
TITLES = {
    "listed_pairs": "Listed pairs",
    "all_pairs": "Verification, every pair of photos",
    "gallery": "Verification, probes against the gallery",
    "identification": "Identification, closed set",
    "open_set": "Identification, open set",
}


@dataclass(frozen=True)
class TextTable:
    title: str
    counts: str
    columns: list[str]
    rows: list[list[str]]  # a heading, then a cell for each column


def introduction(result: Evaluation) -> list[str]:
    options = result.example.options
    subject = f"Model {result.model}"
    if result.model is None:
        splits = "1 split" if result.splits == 1 else f"{result.splits} splits"
        subject = f"{PROTOCOLS[result.protocol]}, {splits}"
    parameters = "".join(
        f", {n.replace('_', ' ')} {getattr(options, n):g}" for n in sorted(options.parameters)
    )
    return [
        f"{subject}: {options.face_space}, {options.components} components, "
        f"{SVMS[options.svm]}, {options.kernel} kernel{parameters}.",
        f"{result.photos:,} photos of {result.people:,} people. Failures to find a face: "
        f"{len(result.missed):,} ({len(result.missed) / result.photos:.2%}).",
        "The verification and identification tables use the best threshold for these photos. "
        "They are percentages"
        + (", the mean over splits" if result.splits > 1 else "")
        + ", with 95% intervals from resampling people.",
    ]


def sheets(result: Evaluation) -> Iterator[TextTable]:
    if result.door and result.rates:
        rates = f"FAR {result.rates.verify:g} for claims, FPIR {result.rates.identify:g} watching"
        columns = ["Claims refused", "False claims accepted", "Members missed", "Strangers named"]
        rows = [
            [
                each.group,
                *map(_errors, (each.claims_refused, each.false_claims_accepted)),
                *map(_errors, (each.members_missed, each.strangers_named)),
            ]
            for each in result.door
        ]
        yield TextTable("At the door", rates, columns, rows)
    for name, table in result.tables.items():
        counts = ", ".join(f"{n:,} {_counted(what)}" for what, n in table.counts.items() if n)
        yield TextTable(
            TITLES[name], counts, [METHODS[m] for m in table.figures], _rows(name, table)
        )
    if result.thresholds:
        rows = [
            [
                f"Asked for FAR {each.asked:.0e}",
                f"{each.false_accepts:,} ({each.false_accept_rate:.1e})"
                if each.false_accepts
                else "0",
                f"{each.false_rejects:,} ({each.false_reject_rate:.2%})",
            ]
            for each in result.thresholds
        ]
        columns = ["False accepts", "False rejects"]
        yield TextTable("At the model's own thresholds", "every pair of photos", columns, rows)


def as_text(result: Evaluation) -> str:
    lines = introduction(result)
    for sheet in sheets(result):
        rows = ([printable(cell) for cell in row] for row in sheet.rows)
        lines += ["", f"{sheet.title} ({sheet.counts})"]
        lines += [f"  {line}" for line in table_lines(["", *sheet.columns], rows, gap="   ")]
    return "\n".join([*lines, "", *result.notes]).rstrip()


def _rows(name: str, table: Table) -> list[list[str]]:
    return [
        [_heading(name, key), *(_cell(figures[key]) for figures in table.figures.values())]
        for key in table.figures["svm"]
    ]


def _heading(table: str, key: str) -> str:
    at_rate = "Members missed at stranger rate " if table == "open_set" else "False rejects at FAR "
    if key.startswith("frr_at_"):
        return key.replace("frr_at_", at_rate)
    return "EER" if key == "eer" else key.replace("_", " ").capitalize()


def _counted(what: str) -> str:
    return what.replace("_person", "-person").replace("_", " ")


def _cell(figure: Estimate) -> str:
    if figure.value is None:
        return "n/a"
    if figure.low is None or figure.high is None:
        return f"{100 * figure.value:.2f}"
    return f"{100 * figure.value:.2f} ({100 * figure.low:.2f}-{100 * figure.high:.2f})"


def _errors(errors: Errors) -> str:
    share = f" ({100 * errors.count / errors.of:.3g}%)" if errors.count else ""
    return f"{errors.count:,} of {errors.of:,}{share}" if errors.of else "n/a"
