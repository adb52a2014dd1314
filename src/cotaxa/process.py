"""The settings of a process that runs nothing but cotaxa: a job or a command."""

import atexit
import gc
import os

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def dedicate() -> None:
    """Keep linear algebra that is still to be loaded on one thread, and seldom search for cycles.

    Further threads spin between small products, and change the rounding. Python's search for
    cycles among the libraries' objects, at work and at exit, takes up to a quarter of a short job.
    """
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    gc.freeze()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
