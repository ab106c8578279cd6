import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from shapeproof import _native

T = TypeVar("T")


def interruptibly(work: Callable[[_native.Stop], T]) -> T:
    """Python handles signals only between bytecodes of its main thread, so that thread waits."""
    stop = _native.Stop()
    if threading.current_thread() is not threading.main_thread():
        return work(stop)
    with ThreadPoolExecutor(1, "shapeproof") as pool:
        try:
            return pool.submit(work, stop).result()
        finally:
            stop.request()
