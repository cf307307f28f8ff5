"""Keeps the suite's time for its tests."""

import gc
import os

# The tests already fill the cores, where the threads of NumPy's BLAS only spin for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    """Or else the collector would walk every module and test again and again."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
