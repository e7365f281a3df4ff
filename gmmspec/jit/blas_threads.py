"""Keeping NumPy's matrix products to one thread while they take turns with kernels.

After each product, BLAS's other threads spin for milliseconds. That takes the cores from our
own kernels, and on a busy machine it uses up the time that the system grants this process.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_limit = ExitStack()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold NumPy's BLAS to one thread, in the whole process.

    threadpoolctl lets only the Python thread that set a limit lift it. So where several overlap, the limit is that
    of the first, and ends with it.
    """
    lock = _lock  # A fork meanwhile replaces the global one.
    if not lock.acquire(blocking=False):
        yield
        return
    try:
        # A limit of one that somebody else has set is theirs to lift. Ours would put it back afterwards.
        if any(library.num_threads != 1 for library in _blas().lib_controllers):
            _limit.enter_context(_blas().limit(limits=1))
        yield
    finally:
        _limit.close()
        lock.release()


def _start_afresh() -> None:
    """A forked child lacks the thread that held the limit and the lock."""
    global _lock
    _lock = threading.Lock()
    _limit.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
