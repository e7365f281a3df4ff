"""Keeping NumPy's matrix products to one thread while a recording is worked on.

They are small, and after each one BLAS's other threads spin for milliseconds. That takes the cores from our
own kernels, and on a busy machine it uses up the time that the system grants this process.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the first Python thread to come sets it, and the last to go lifts it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_blas().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
