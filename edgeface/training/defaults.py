"""The choices that nobody has to make.

Features have a length of about 1 in both face spaces, so a gamma means much the same in each.
"""

from typing import Any

from edgeface.training.options import TrainingOptions

EVERY_PAIR = 10**12

BY_FACE_SPACE: dict[str, dict[str, Any]] = {
    "sface": {
        "components": 128,
        "scaling": "none",
        "gamma": 0.5,
        "cost": 1.0,
        "same_weight": 1.0,
        "nu": 0.1,
        "same_pairs": 5000,
        "different_pairs": EVERY_PAIR,
    },
    "pixels": {
        "components": 30,
        "scaling": "standard",
        "gamma": 1.0,
        "cost": 3.0,
        "same_weight": 1.0,
        "nu": 0.4,
        "same_pairs": 2000,
        "different_pairs": 2000,
    },
}
BY_KERNEL: dict[str, dict[str, Any]] = {
    "polynomial": {"degree": 2, "coefficient": 1.0},
    # Only below zero does tanh curve the way that puts small differences inside the boundary.
    "sigmoid": {"gamma": 0.3, "coefficient": -1.0},
    "potential": {"sigma": 2.0},
}
# Without chunks and a factorised score, every pair goes to the solver or through the kernel.
PAIRS_WITHOUT_FAST_SCAN = 1500


def with_defaults(options: TrainingOptions) -> TrainingOptions:
    """`options` with every parameter of its SVM and kernel filled in."""
    defaults = dict(BY_FACE_SPACE[options.face_space])
    defaults["sigma"] = (2 * defaults["gamma"]) ** -0.5
    defaults |= BY_KERNEL.get(options.kernel, {})
    defaults["differences"] = options.differences or (
        "absolute" if options.odd_kernel else "signed"
    )
    factorises = options.kernel in ("rbf", "gaussian") and defaults["differences"] != "absolute"
    if options.svm != "c" or not factorises:
        defaults["same_pairs"] = defaults["different_pairs"] = PAIRS_WITHOUT_FAST_SCAN
    wanted = {"components", "scaling", "differences", "same_pairs", "different_pairs"}
    unset = {name for name in wanted | options.parameters if getattr(options, name) is None}
    return options.model_copy(update={name: defaults[name] for name in unset})
