"""`edgeface`, saying at its end how many CPU seconds it spent decoding JPEGs."""

import atexit
import sys
import time

import simplejpeg

from edgeface.cli.main import main

decode, seconds = simplejpeg.decode_jpeg, 0.0


def metered(*args: object, **kwargs: object) -> object:
    global seconds
    started = time.thread_time()
    image = decode(*args, **kwargs)
    seconds += time.thread_time() - started
    return image


simplejpeg.decode_jpeg = metered
atexit.register(lambda: print(f"Decoding took {seconds}", file=sys.stderr))
main()
