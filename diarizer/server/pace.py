"""Telling a recording that is sent as fast as possible from sound that arrives as it plays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LEAD_SECONDS, _SPEED = 4, 1.5


class Pace:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._opened = clock, clock()
        self._held, self._has_led = 0.0, False

    @contextmanager
    def holding(self) -> Iterator[None]:
        """While the server does not read. A client is not to blame for that time."""
        began = self._clock()
        yield
        self._held += self._clock() - began

    def is_recording(self, seconds_of_sound: float) -> bool:
        elapsed = self._clock() - self._opened
        # Live sound comes fast too after a stall, but it never overtakes the clock.
        self._has_led = self._has_led or seconds_of_sound > elapsed + _LEAD_SECONDS
        # The speed keeps a live stream with a head start from passing for a recording for long.
        return self._has_led and seconds_of_sound > _SPEED * (elapsed - self._held)
