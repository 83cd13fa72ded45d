"""Finding the form and the threads with which the face network is fastest on this machine."""

import logging
import time
from dataclasses import dataclass

import numpy as np

from edgeface.vision.align import PORTRAIT_SIDE
from edgeface.vision.networks import (
    MOST_THREADS,
    Networks,
    Tuning,
    tuning_path,
    usable_cores,
    write_prepared,
)
from edgeface.vision.options import Precision, VisionOptions
from edgeface.vision.spaces import FaceSpace

ROUNDS = 12
REST_S = 0.005  # at the door, a run begins with the other cores asleep
WORTH_MORE = 1.1  # the gain for which another thread, or the larger form, is taken

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Timing:
    tuning: Tuning
    seconds: float


def time_network(space: FaceSpace, options: VisionOptions) -> list[Timing]:
    """Each choice that the settings leave open, from the most frugal on."""
    forms: list[Precision] = ["int8", "float32"]
    forms = [form for form in forms if options.precision in ("auto", form)]
    counts = sorted({min(count, usable_cores()) for count in (1, 2, MOST_THREADS)})
    choices = [Tuning(precision=form, threads=count) for form in forms for count in counts]
    embedders = [space.open(Networks(options.model_copy(update=dict(each)))) for each in choices]
    portrait = np.random.default_rng(0).integers(0, 256, (PORTRAIT_SIDE,) * 2 + (3,), np.uint8)
    seconds = np.empty((ROUNDS, len(choices)))
    for turn, index in np.ndindex(seconds.shape):  # in turns, so that heat and load fall on all
        time.sleep(REST_S)
        started = time.perf_counter()
        embedders[index].embed(portrait)
        seconds[turn, index] = time.perf_counter() - started
    return list(map(Timing, choices, np.quantile(seconds, 0.25, axis=0).tolist()))


def keep_fastest(timings: list[Timing], options: VisionOptions) -> Timing:
    least = min(each.seconds for each in timings)
    chosen = next(each for each in timings if each.seconds <= WORTH_MORE * least)
    try:
        write_prepared(tuning_path(options), chosen.tuning.model_dump_json().encode())
    except OSError as error:
        log.warning("The timing is not kept: %s", error)
    return chosen
