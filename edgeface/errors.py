"""Failures that a user can fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class EdgefaceError(Exception):
    """Its message says what was wrong, where, and what to do. Shown without a traceback."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into advice on which extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise EdgefaceError(
            f"This needs {error.name}, from the '{extra}' extra. "
            f"In the edgeface source folder, run: pip install '.[{extra}]'"
        ) from error
