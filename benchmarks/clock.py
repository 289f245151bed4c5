"""Timing helpers."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest import mock


def timed(function, *arguments, **keywords):
    """(seconds, result) of one call."""
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start, result


def fastest(function, repeats=3):
    """(seconds, result) of the quickest of a few calls."""
    return min((timed(function) for _ in range(repeats)), key=lambda pair: pair[0])


def command(*arguments):
    subprocess.run([sys.executable, "-m", "regretopt", *map(str, arguments)], check=True, capture_output=True)


@contextmanager
def threads(count):
    with mock.patch.dict(os.environ, REGRETOPT_THREADS=str(count)):
        yield
