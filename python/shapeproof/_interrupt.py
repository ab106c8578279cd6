import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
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
            future = pool.submit(work, stop)
            # A signal that lands on another thread does not wake this one.
            while not future.done():
                wait([future], timeout=0.05)
            return future.result()
        finally:
            stop.request()
