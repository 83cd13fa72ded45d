"""What a reader must know before trusting the tables."""

from collections.abc import Iterator, Mapping

from edgeface.evaluation.baselines import MAX_VOTING_PEOPLE
from edgeface.evaluation.figures import (
    CANNOT_SEPARATE,
    CHANCE,
    MIN_FALSE_ACCEPTS,
    MIN_PEOPLE_FOR_INTERVAL,
)
from edgeface.evaluation.result import Table
from edgeface.evaluation.trials import MAX_DIFFERENT_PAIRS


def notes_on(tables: Mapping[str, Table], doubtful: int, doubtful_listed: int) -> Iterator[str]:
    widest = tables.get("all_pairs", tables["gallery"])
    if (widest.figures["svm"]["eer"].value or 0) > CHANCE:
        yield CANNOT_SEPARATE
    if doubtful_listed:
        yield (
            f"{doubtful} of the {doubtful_listed} doubtful pairs of names are in this folder. "
            "They count as neither the same person nor different people."
        )
    if any(f.value is None for table in tables.values() for f in table.figures["svm"].values()):
        yield (
            f"n/a: the data is too small. A rate takes enough comparisons for {MIN_FALSE_ACCEPTS} "
            "false accepts, rank 5 takes six people, and accuracy takes two folds."
        )
    if any(table.counts["people"] < MIN_PEOPLE_FOR_INTERVAL for table in tables.values()):
        yield f"A table of under {MIN_PEOPLE_FOR_INTERVAL} people is too small for intervals."
    if "one_versus_one" not in tables["identification"].figures:
        yield f"One-versus-one voting is left out past {MAX_VOTING_PEOPLE} people."
    if widest.counts["different_person_pairs"] > 0.999 * MAX_DIFFERENT_PAIRS:
        yield f"Past {MAX_DIFFERENT_PAIRS:,} different-person pairs, a random sample is used."
