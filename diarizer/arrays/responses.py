"""Where each quarter second of sound comes from, as the steered response of its onsets.

A steered response says how well the channels agree once they are delayed for a given direction. Those of
sounds that overlap add up.
"""

import numpy as np

from diarizer.arrays.spectra import music_spectra
from diarizer.arrays.stft import loudness, phases_only
from diarizer.audio import RATE
from gmmspec import Array, BackendName

STFT_HOP, STFT_SIZE = 250, 512  # In samples.
BLOCK_FRAMES = 16  # They span one block of the speaker models.
SECTION_FRAMES = 16 * BLOCK_FRAMES
_BINS = slice(16, 240)
_ABOVE_NOISE, _RISE = 5.0, 1.5
_SOFTNESS = 3.0  # So soft that the response is all but linear.


def _onsets(spectra: Array) -> tuple[Array, Array, Array]:
    """The snapshots where power rises, in which the direct sound is still ahead of its echoes; their bins and blocks."""
    power = loudness(spectra[_BINS])
    noise = np.sort(power[:, ::4], axis=1)[:, power.shape[1] // 40, None]
    rising = np.zeros(power.shape, bool)
    rising[:, 1:] = power[:, 1:] > np.maximum(_RISE * power[:, :-1], _ABOVE_NOISE * noise)
    cells = np.flatnonzero(rising) + _BINS.start * power.shape[1]
    bins = cells // power.shape[1]
    snapshots = spectra.reshape(-1, spectra.shape[2]).take(cells, axis=0)
    return snapshots, bins, (cells - bins * power.shape[1]) // BLOCK_FRAMES


def steered_responses(spectra: Array, steered: list[tuple[slice, Array]], backend: BackendName) -> Array:
    """(blocks, directions) for a section, given sets of channels and the seconds by which each leads in each direction."""
    snapshots, bins, blocks = _onsets(spectra)
    count, parts = -(-spectra.shape[1] // BLOCK_FRAMES), []
    for channels, leads in steered:
        cells, phases = phases_only(snapshots[:, channels]), 2 * np.pi * RATE / STFT_SIZE * leads.T
        part = music_spectra(cells, bins, blocks, count, phases, _SOFTNESS, np.sqrt(bins), backend)
        parts.append(part - part.mean(axis=1, keepdims=True))
    return np.hstack(parts)


class ResponseStore:
    """The responses of a whole recording, in half precision."""

    def __init__(self) -> None:
        self._stored = bytearray()  # It grows in place, where joining arrays would need twice the memory.
        self._blocks = 0

    def append(self, responses: Array) -> None:
        # With a dead channel the response is flat, and rounding errors must not pass for a pattern.
        self._stored += responses.round(1).astype(np.float16).tobytes()
        self._blocks += len(responses)

    def all(self) -> Array | None:
        """(blocks, directions), or None if there are none."""
        return np.frombuffer(self._stored, np.float16).reshape(self._blocks, -1) if self._blocks else None
