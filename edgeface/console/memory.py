"""Giving memory back after a page that needed much."""

from flask import Response

from edgeface.heap import trim_heap


def give_back(response: Response) -> Response:
    """glibc keeps what a thread has freed, so one large photo would swell the daemon for good."""
    response.call_on_close(trim_heap)
    return response
