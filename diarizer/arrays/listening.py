"""One pass over several channels: sound to diarize, and for each block a signature of where it came from.

A signature is the steered response of the block's onsets: to directions if the geometry is known, and otherwise
to time delays within pairs of channels. Signatures of sounds that overlap add up.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from diarizer.arrays.geometry import Geometry, unit_vectors
from diarizer.arrays.stft import Stft, in_whole, loudness, phases_only
from diarizer.audio import RATE, Recording, mixed, read_channels
from gmmspec.toolkit import Array, BackendName, music_spectra

_HOP, _SIZE = 250, 512
_BLOCK_FRAMES = 16  # They span `voices.BLOCK`.
_SECTION_FRAMES = 16 * _BLOCK_FRAMES
_BINS = slice(16, 240)
_ABOVE_NOISE, _RISE = 5.0, 1.5
_SOFTNESS = 3.0  # So soft that the response is all but linear.
_AZIMUTH_STEP, _ELEVATIONS = 5, np.array([-50, -15, 15, 50])
_LAGS = np.unique(np.concatenate([np.arange(-8, 8, 0.5), np.arange(-55, 57)]))  # Samples: up to 1.2 m.
_MOST_PAIRS = 4
_LEAN_DEGREES, _LEAN_SAMPLES = 12, 1.5


class Signatures(NamedTuple):
    responses: Array  # (blocks, places)
    nearness: Array  # (places, places). It is high between those that somebody reaches by leaning.


def nearness(geometry: Geometry | None, places: int) -> Array:
    if geometry is None:
        within_pair = np.exp(-0.5 * (np.subtract.outer(_LAGS, _LAGS) / _LEAN_SAMPLES) ** 2)
        return np.kron(np.eye(places // len(_LAGS)), within_pair)
    azimuths, elevations, searched = geometry.mesh(_AZIMUTH_STEP, _ELEVATIONS)
    directions = unit_vectors(azimuths, elevations[:, None])[searched]
    return np.asarray(np.exp((directions @ directions.T - 1) / np.radians(_LEAN_DEGREES) ** 2))


def _is_one_sound(chunk: Array) -> bool:
    """Whether all channels are multiples of one, as in much stereo. Then there are no delays to look for."""
    some = chunk[:: len(chunk) // 1000 + 1].astype(float)
    scatter = np.einsum("ti,tj->ij", some, some)
    return bool(np.square(scatter).sum() >= 0.9999 * scatter.trace() ** 2)


class Listener:
    def __init__(self, geometry: Geometry | None, backend: BackendName) -> None:
        self._geometry, self._backend = geometry, backend
        self._stored, self._blocks = bytearray(), 0
        self._stft = Stft(_HOP, _SIZE, backend)

    def signatures(self) -> Signatures | None:
        """Once the sound has been taken. None if its channels do not differ."""
        if not self._stored:
            return None
        responses = np.frombuffer(self._stored, np.float16).reshape(self._blocks, -1)
        return Signatures(responses, nearness(self._geometry, responses.shape[1]))

    def _onsets(self, spectra: Array) -> tuple[Array, Array, Array]:
        """The snapshots where power rises, in which the direct sound is still ahead of its echoes; their bins and blocks."""
        power = loudness(spectra[_BINS])
        noise = np.sort(power[:, ::4], axis=1)[:, power.shape[1] // 40, None]
        rising = np.zeros(power.shape, bool)
        rising[:, 1:] = power[:, 1:] > np.maximum(_RISE * power[:, :-1], _ABOVE_NOISE * noise)
        cells = np.flatnonzero(rising) + _BINS.start * power.shape[1]
        bins = cells // power.shape[1]
        snapshots = spectra.reshape(-1, spectra.shape[2]).take(cells, axis=0)
        return snapshots, bins, (cells - bins * power.shape[1]) // _BLOCK_FRAMES

    def _respond(self, spectra: Array, steered: list[tuple[slice, Array]]) -> Array:
        """Keep and return a section's signatures, given sets of channels and the seconds by which each leads."""
        (snapshots, bins, blocks), count = self._onsets(spectra), -(-spectra.shape[1] // _BLOCK_FRAMES)
        parts = []
        for channels, leads in steered:
            cells, phases = phases_only(snapshots[:, channels]), 2 * np.pi * RATE / _SIZE * leads.T
            part = music_spectra(cells, bins, blocks, count, phases, _SOFTNESS, np.sqrt(bins), self._backend)
            parts.append(part - part.mean(axis=1, keepdims=True))
        # With a dead channel the response is flat, and rounding errors must not pass for a pattern.
        self._stored += (signatures := np.hstack(parts)).round(1).astype(np.float16).data
        self._blocks += count
        return signatures

    def _beamformed(self, sections: Iterable[Array], geometry: Geometry) -> Iterator[Array]:
        """Delay and sum, towards whatever is strongest around each block."""
        azimuths, elevations, searched = geometry.mesh(_AZIMUTH_STEP, _ELEVATIONS)
        leads = geometry.leads(azimuths, elevations[:, None])[searched]
        weights = (
            np.exp(-2j * np.pi * leads * self._stft.hertz[:, None, None]).astype(np.complex64)
            / leads.shape[1]
        )
        before = np.zeros((1, len(leads)), np.float32)
        for spectra in sections:
            signatures = self._respond(spectra, [(slice(None), leads)])
            around = np.vstack([before, signatures, signatures[-1:]])
            aims, before = (around[:-2] + 2 * signatures + around[2:]).argmax(axis=1), signatures[-1:]
            whole = in_whole(spectra, _BLOCK_FRAMES)
            beam = whole.reshape(len(whole), len(aims), _BLOCK_FRAMES, -1) @ weights[:, aims, :, None]
            yield beam.reshape(len(beam), -1, 1)[:, : spectra.shape[1]]

    def _with_delays(self, chunks: Iterator[Array]) -> Iterator[Array]:
        """The chunks as they are."""
        skipped = 0
        for first in chunks:
            if not _is_one_sound(first):
                break
            skipped += len(first)
            yield first
        else:
            return
        count, (self._blocks, late) = first.shape[1], divmod(skipped, _HOP * _BLOCK_FRAMES)
        # Channels are mostly numbered around an array or along it, so these lie far apart.
        firsts = np.unique(np.linspace(0, (count - 1) // 2, _MOST_PAIRS).round().astype(int))
        leads = np.outer(_LAGS / RATE, [0, 1])
        pairs = [(slice(2 * pair, 2 * pair + 2), leads) for pair in range(len(firsts))]
        channels, passed = np.column_stack([firsts, firsts + count // 2]).ravel(), []

        self._stored += np.zeros((self._blocks, len(pairs) * len(_LAGS)), np.float16).tobytes()

        def paired() -> Iterator[Array]:
            yield np.zeros((late, len(channels)), np.float32)
            for chunk in chain([first], chunks):
                passed.append(chunk)
                # Files that were joined can lose channels on the way.
                yield chunk[:, channels % chunk.shape[1]]

        for spectra in self._stft.analyse(paired(), _SECTION_FRAMES):
            self._respond(spectra, pairs)
            yield from passed
            passed.clear()

    def sound(self, recording: Recording, sample_rate: float | None) -> Iterator[Array]:
        """As one channel."""
        if self._geometry is None:
            return mixed(self._with_delays(read_channels(recording, sample_rate)))
        sections = self._stft.analyse(self._geometry.read(recording, sample_rate), _SECTION_FRAMES)
        return (beams[0] for beams in self._stft.synthesise(self._beamformed(sections, self._geometry)))
