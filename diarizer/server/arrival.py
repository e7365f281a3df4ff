"""Waiting for an upload's bytes, without letting a slow one hold its place for ever."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

# In bytes a second. Below the first an upload is given up, and below the second it gives way to another.
_LEAST_RATE, _FAIR_RATE = 1000, 32_000
_GRACE_SECONDS = 10  # For so long an upload may fall behind the fair rate.


class Arrival:
    """Each byte earns time, but no more can be saved up than for one pause."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds, self._grace = idle_seconds, min(idle_seconds, _GRACE_SECONDS)
        self._clock = asyncio.get_running_loop().time
        self._last_bytes_at = self._clock()
        self._give_up_at, self.lags_from = self._clock() + idle_seconds, self._clock() + self._grace
        self._patience: asyncio.Timeout | None = None
        self._has_given_way = False

    @asynccontextmanager
    async def awaited(self) -> AsyncIterator[None]:
        """It raises TimeoutError, with the reason for the client."""
        try:
            async with asyncio.timeout_at(self._give_up_at) as self._patience:
                yield
        except TimeoutError:
            raise TimeoutError(self._reason()) from None
        finally:
            self._patience = None

    def _reason(self) -> str:
        if self._has_given_way:
            return "the upload was slow, and another needed its place; try again"
        if self._clock() - self._last_bytes_at > 0.99 * self._idle_seconds:
            return f"nothing arrived for {self._idle_seconds:g} s"
        return f"the upload came at less than {_LEAST_RATE} bytes a second"

    def count(self, size: int) -> None:
        now = self._last_bytes_at = self._clock()
        self._give_up_at = min(self._give_up_at + size / _LEAST_RATE, now + self._idle_seconds)
        self.lags_from = min(max(self.lags_from, now - self._grace) + size / _FAIR_RATE, now + self._grace)
        if self._patience and not self._has_given_way:
            self._patience.reschedule(self._give_up_at)

    @property
    def is_lagging(self) -> bool:
        is_awaited = self._patience is not None and not (self._has_given_way or self._patience.expired())
        return is_awaited and self._clock() > self.lags_from

    def give_way(self) -> None:
        assert self._patience
        self._has_given_way = True
        self._patience.reschedule(0)
