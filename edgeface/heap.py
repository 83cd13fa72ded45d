"""Keeping a long-lived process small under glibc. With another C library these do nothing."""

import ctypes

M_ARENA_MAX = -8


def share_heap() -> None:
    """Otherwise each new thread gets a heap of its own, and none reuses what another has freed."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)


def trim_heap() -> None:
    """Give what has been freed back to the system."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
