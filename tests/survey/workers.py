"""Runs for other processes, which must be able to import them."""

import os
import signal
import sys
from itertools import count

from survey.blobs import BlobDetector, detect


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def killed_run(drive, out, lines_to_live):
    """Die at some line of the code that stores results, or of its callers."""
    lines = count()

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.endswith(("durable.py", "job.py", "tables.py")):
            return None
        if next(lines) == lines_to_live:
            die()
        return trace

    sys.settrace(trace)
    detect(drive, out)


def worker(drive, out, together, calls, dies_at=None):
    def before_call(number):
        if number == 0:
            together.wait(30)
        if number == dies_at:
            die()

    detector = BlobDetector(before_call=before_call)
    detect(drive, out, detector)
    calls.put(detector.calls)
