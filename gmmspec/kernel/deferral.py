"""Putting off a compile until it repays itself. Till then, `auto` runs a kernel's NumPy reference.

A lone call decides for its own build. A job of many calls decides once, for all the builds that it needs, so that it
does not change course halfway, unless another thread compiles them. The times are estimates and not measurements, so that a program takes the same path on
every run.
"""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from math import inf

_BUILD_SECONDS = 0.6
_JOB_SECONDS = 4 * _BUILD_SECONDS  # The compiles of a whole job.
# After a job that has saved the time of a further build, such as that for scoring, a call this long compiles.
_NOTICEABLE_SECONDS = 0.005


@dataclass
class _Account:
    """The seconds that references have taken for a build, or for a kind of job. They are infinite once it compiles."""

    spent: float = 0.0
    last_sizes: Hashable = None


_builds: dict[Hashable, _Account] = {}
_kinds: dict[Hashable, _Account] = {}
_saved_seconds = 0.0
_job: ContextVar[_Account | None] = ContextVar("job", default=None)


@contextmanager
def _charged_to(account: _Account) -> Iterator[None]:
    token = _job.set(account)
    try:
        yield
    finally:
        _job.reset(token)


@contextmanager
def compiling_at_once() -> Iterator[None]:
    """Have `auto` compile even for small calls, so that not even rounding depends on what the cache holds."""
    with _charged_to(_Account(inf)):
        yield


def as_one_job(
    kind: Hashable, sizes: Hashable, seconds: Callable[[], float], at_once: bool
) -> AbstractContextManager[None]:
    """Decide for all the calls within. They would take the references so many `seconds`.

    Jobs of one `kind` need the same builds, and those that also have the same `sizes` count as repeats.
    A job that must compile `at_once` is still credited with what it saves.
    """
    global _saved_seconds
    account = _job.get() or _kinds.setdefault(kind, _Account())
    if account.spent < inf:
        # A job that is run again is likely to be compared with its first run, and so should be rounded alike.
        patience = 2 * _JOB_SECONDS if sizes == account.last_sizes else _JOB_SECONDS
        saving = seconds() - _JOB_SECONDS
        _saved_seconds += max(saving, 0)
        if at_once or saving >= 0 or account.spent >= patience:
            account.spent = inf
        account.last_sizes = sizes
    return _charged_to(account)


def _repays_alone(spent: float, needed: float) -> bool:
    global _saved_seconds
    if spent + needed >= _BUILD_SECONDS:
        return True
    if needed < _NOTICEABLE_SECONDS or _saved_seconds < _BUILD_SECONDS:
        return False
    _saved_seconds -= _BUILD_SECONDS
    return True


def is_put_off(build: Hashable, is_cached: Callable[[], bool], seconds: Callable[[], float]) -> bool:
    """Whether the reference should take this call, for which it needs so many seconds."""
    if (own := _builds.get(build)) is None:
        own = _builds[build] = _Account(inf if is_cached() else 0.0)
    if own.spent == inf:
        return False
    job, needed = _job.get(), seconds()
    repays = job.spent == inf if job else _repays_alone(own.spent, needed)
    if repays or os.environ.get("GMMSPEC_COMPILE_AT_ONCE"):
        own.spent = inf
        return False
    (job or own).spent += needed
    return True
