"""Work on many photos at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from edgeface.vision.networks import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 8


def in_parallel(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    ahead: int = 0,
) -> Iterator[Result]:
    """Results in order, from every core. A few, or `ahead` many, are made before they are asked."""
    workers = workers or min(usable_cores(), MOST_WORKERS)
    if workers == 1:
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > max(4 * workers, ahead):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
