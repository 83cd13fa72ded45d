"""What `export` says about the model that it wrote."""

from collections.abc import Iterator

from edgeface.evaluation.bootstrap import CANNOT_SEPARATE, CHANCE, FALSE_ACCEPT_RATES, supports
from edgeface.evaluation.trials import all_pairs
from edgeface.model.file import Model
from edgeface.training.faces import FaceSet
from edgeface.training.people import count_people


def describe_export(model: Model, held_out: FaceSet, advice: str) -> Iterator[str]:
    trials = all_pairs(model, held_out.vectors, held_out.people)
    curve, same, different = trials.roc(), trials.same.sum(), (~trials.same).sum()
    yield (
        f"Wrote {model.path}: model {model.id}, face space {model.face_space}, "
        f"{int(model.metadata['support_vectors']):,} support vectors."
    )
    yield (
        f"On {count_people(held_out):,} held-out people "
        f"({same:,} same-person and {different:,} different-person pairs):"
    )
    yield f"  equal error rate (EER)      {curve.equal_error_rate():7.2%}"
    for name, rate in FALSE_ACCEPT_RATES.items():
        if supports(different, rate):
            yield f"  false rejects at FAR {name}   {curve.false_rejects_at(rate):7.2%}"
    strictest = model.calibration.strictest_rate
    yield f"The strictest false-accept rate that this data supports is {strictest:.2g}."
    if curve.equal_error_rate() > CHANCE:
        yield f"Do not use this model. {CANNOT_SEPARATE}"
    elif advice:
        yield advice
