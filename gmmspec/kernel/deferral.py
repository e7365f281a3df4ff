"""Putting off a compile until it repays itself. Till then, `auto` runs a kernel's NumPy reference.

A build is compiled when the calls that a job has ahead would take the reference as long as a compile does, or when
the calls so far in this process have taken it somewhat longer than that. The times are estimates and not
measurements, so that a program takes the same path on every run.
"""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf

_COMPILE_SECONDS = 0.6
_PATIENCE_SECONDS = 1.0  # It is longer, because calls in the past only suggest that more will come.

_at_once = ContextVar("at_once", default=False)
# For each build: the seconds that its reference has taken. They are infinite once it is compiled.
_spent: dict[Hashable, float] = {}


@contextmanager
def compiling_at_once() -> Iterator[None]:
    """Have `auto` compile even for small calls, so that not even rounding depends on what the cache holds."""
    token = _at_once.set(True)
    try:
        yield
    finally:
        _at_once.reset(token)


def is_put_off(
    build: Hashable, is_cached: Callable[[], bool], seconds: Callable[[], float], calls: int
) -> bool:
    """Whether the reference should take this call, the first of about `calls` that each take it so many seconds."""
    spent = _spent.get(build)
    if spent == inf:
        return False
    if _at_once.get() or os.environ.get("GMMSPEC_COMPILE_AT_ONCE") or (spent is None and is_cached()):
        _spent[build] = inf
        return False
    spent, each = spent or 0.0, seconds()
    repays = calls * each >= _COMPILE_SECONDS or spent >= _PATIENCE_SECONDS
    _spent[build] = inf if repays else spent + each
    return not repays
