"""The time delays between channels whose geometry is unknown. They stand in for directions."""

from collections.abc import Iterable, Iterator

import numpy as np

from diarizer.arrays.responses import (
    BLOCK_FRAMES,
    SECTION_FRAMES,
    STFT_HOP,
    STFT_SIZE,
    ResponseStore,
    steered_responses,
)
from diarizer.arrays.stft import Stft
from diarizer.audio import RATE
from diarizer.features.recording import SteeredResponses
from gmmspec import Array, BackendName

_LAGS = np.unique(np.concatenate([np.arange(-8, 8, 0.5), np.arange(-55, 57)]))  # Samples: up to 1.2 m.
_LEADS = np.outer(_LAGS / RATE, [0, 1])
_MOST_PAIRS = 4
_LEAN_SAMPLES = 1.5  # How far a seated speaker's delay moves when they lean.


def _is_one_sound(chunk: Array) -> bool:
    """Whether all channels are multiples of one, as in much stereo. Then there are no delays to look for."""
    some = chunk[:: len(chunk) // 1000 + 1].astype(float)
    scatter = np.einsum("ti,tj->ij", some, some)
    return bool(np.square(scatter).sum() >= 0.9999 * scatter.trace() ** 2)


def nearness_of_delays(count: int) -> Array:
    """Between each two of `count` delays, which are those of one pair of channels after another."""
    within_pair = np.exp(-0.5 * (np.subtract.outer(_LAGS, _LAGS) / _LEAN_SAMPLES) ** 2)
    return np.kron(np.eye(count // len(_LAGS)), within_pair)


class DelayMeter:
    """It measures one recording, as the sound passes by."""

    def __init__(self, backend: BackendName) -> None:
        self._stft, self._store, self._backend = Stft(STFT_HOP, STFT_SIZE, backend), ResponseStore(), backend
        self._pairs = np.zeros((0, 2), int)  # Of channels. They are chosen once the channels differ.

    def measure(self, chunks: Iterable[Array]) -> Iterator[Array]:
        """Pass chunks of (samples, channels) on as they are."""
        skipped = 0
        for chunk in chunks:
            if not len(self._pairs) and not _is_one_sound(chunk):
                self._begin(chunk.shape[1], skipped)
            if len(self._pairs):
                # Files that were joined can lose channels on the way.
                paired = chunk[:, self._pairs.ravel() % chunk.shape[1]]
                self._record(self._stft.feed(paired, SECTION_FRAMES))
            else:
                skipped += len(chunk)
            yield chunk
        self._record(self._stft.flush())

    def directions(self) -> SteeredResponses | None:
        """Once all the sound has passed. None if its channels do not differ."""
        if (responses := self._store.all()) is None:
            return None
        return SteeredResponses(responses, nearness_of_delays(responses.shape[1]))

    def _begin(self, channels: int, skipped: int) -> None:
        # Channels are mostly numbered around an array or along it, so those of these pairs lie far apart.
        firsts = np.unique(np.linspace(0, (channels - 1) // 2, _MOST_PAIRS).round().astype(int))
        self._pairs = np.column_stack([firsts, firsts + channels // 2])
        # The samples that were skipped count as silence, so that later blocks keep their times. Sections
        # keep theirs too, since the blocks of one share a noise floor.
        sections, samples = divmod(skipped, STFT_HOP * SECTION_FRAMES)
        blocks = sections * SECTION_FRAMES // BLOCK_FRAMES
        self._store.append(np.zeros((blocks, len(firsts) * len(_LAGS)), np.float16))
        self._record(self._stft.feed(np.zeros((samples, self._pairs.size), np.float32), SECTION_FRAMES))

    def _record(self, sections: Iterable[Array]) -> None:
        steered = [(slice(2 * pair, 2 * pair + 2), _LEADS) for pair in range(len(self._pairs))]
        for spectra in sections:
            self._store.append(steered_responses(spectra, steered, self._backend))
