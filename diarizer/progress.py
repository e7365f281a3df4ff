"""Telling a caller how far the work has come."""

import inspect
from collections.abc import Callable
from contextlib import suppress

# It gets the name of the stage and the seconds of sound that this has dealt with.
Progress = Callable[..., object]


def no_progress(stage: str, seconds: float) -> None:
    """For a caller who does not watch."""


def _takes_total(progress: Progress) -> bool:
    with suppress(TypeError, ValueError):  # Some functions that are written in C have no signature.
        signature = inspect.signature(progress)
        signature.bind("stage", 0.0, total=0.0)  # It fails if the seconds go to a parameter of that name.
        return "total" in signature.parameters
    return False


class Reporter:
    """It also gives the recording's seconds to a function with a parameter `total`, or None while they are unknown."""

    def __init__(self, progress: Progress | None, total: float | None) -> None:
        self._progress: Progress = progress or no_progress
        self.total = total
        self._takes_total = progress is not None and _takes_total(progress)

    def __call__(self, stage: str, seconds: float) -> None:
        if self._takes_total:
            # A header's length can be a guess.
            self._progress(stage, seconds, total=None if self.total is None else max(self.total, seconds))
        else:
            self._progress(stage, seconds)
