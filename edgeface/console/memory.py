"""Giving memory back after a page that needed much."""

import ctypes

from flask import Response


def give_back(response: Response) -> Response:
    """glibc keeps what a thread has freed, so one large photo would swell the daemon for good."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        response.call_on_close(lambda: trim(0))
    return response
