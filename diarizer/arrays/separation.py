"""Separating located sources by GHDSS."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from diarizer.arrays.demixing import demix
from diarizer.arrays.geometry import SPEED_OF_SOUND, ArraySpec, Geometry, as_geometry
from diarizer.arrays.music import MOST_SOURCES, Source
from diarizer.arrays.stft import Stft
from diarizer.arrays.wiring import Wiring
from diarizer.audio import Recording
from diarizer.audio.recording import label_of
from gmmspec import Array, BackendName

_HOP, _SECTION_FRAMES = 512, 256
_RATE, _SLOPE = 0.3, 3.0
_MISMATCH = 0.01  # The power of what microphones do not share, relative to the room's echoes.
_PASSES = 2  # Over each section. Only the last is heard, so the first words are separated too.
_LEAST_GAIN = 0.1  # Of the post-filter. Deeper holes would be audible.


class _Separator:
    """For the microphones that are alive. It adapts from section to section."""

    def __init__(
        self, hertz: Array, geometry: Geometry, alive: Array, sources: Sequence[Source], backend: BackendName
    ) -> None:
        self.alive, self._backend = alive, backend
        azimuths, elevations = np.array([(s.azimuth, s.elevation or 0) for s in sources]).T
        leads, distances = geometry.leads(azimuths, elevations)[:, alive], geometry.distances[alive][:, alive]
        # Whitening against a diffuse field makes the start superdirective, and the descent fast at low frequencies.
        diffuse = np.sinc(2 * hertz[:, None, None] * distances / SPEED_OF_SOUND)
        whitening = np.linalg.inv(np.linalg.cholesky(diffuse + _MISMATCH * np.eye(len(distances))))
        self._whitening = whitening.swapaxes(1, 2).astype(np.complex64)
        steering = np.exp(2j * np.pi * hertz[:, None, None] * leads) @ self._whitening
        self._lengths = np.linalg.norm(steering, axis=2, keepdims=True)
        self._steering = steering / self._lengths
        self._matrices, self._power = self._steering.conj(), np.zeros((len(hertz), 1, 1), np.float32)

    def separated(self, spectra: Array) -> Array:
        """From (bins, frames, channels) to (bins, frames, sources)."""
        snapshots = spectra if self.alive.all() else spectra[:, :, self.alive]
        # It falls slowly, so that a pause does not count as much as speech.
        self._power = np.maximum(
            0.8 * self._power, np.mean(np.abs(snapshots) ** 2, axis=(1, 2), keepdims=True)
        )
        level = np.sqrt(self._power) + np.float32(1e-15)
        whitened = snapshots @ (self._whitening / level)
        for _ in range(_PASSES):
            outputs, self._matrices = demix(
                whitened, self._steering, self._matrices, _RATE, _SLOPE, self._backend
            )
        outputs *= level / self._lengths.swapaxes(1, 2)
        # No linear filter removes the others' echoes. What is left of them lies where their own outputs are loud.
        powers = np.abs(outputs) ** 2
        return np.asarray(
            outputs * np.maximum(powers / (powers.sum(axis=2, keepdims=True) + 1e-30), _LEAST_GAIN)
        )


def _separated(
    sections: Iterable[Array],
    hertz: Array,
    geometry: Geometry,
    sources: Sequence[Source],
    backend: BackendName,
    name: str,
) -> Iterator[Array]:
    wiring, separator = Wiring(geometry, hertz, name), None
    for spectra in map(wiring.mended, sections):
        if separator is None or (separator.alive != wiring.alive).any():
            separator = _Separator(hertz, geometry, wiring.alive, sources, backend)
        yield separator.separated(spectra)


def check_separable(sources: int, geometry: Geometry) -> None:
    if not 0 < sources <= (most := min(len(geometry.positions), MOST_SOURCES)):
        raise ValueError(
            f"{len(geometry.positions)} microphones can separate 1 to {most} sources, not {sources}"
        )


def separate(
    recording: Recording,
    array: ArraySpec,
    sources: Sequence[Source],
    *,
    sample_rate: float | None = None,
    backend: BackendName = "auto",
) -> Iterator[Array]:
    """The sound of each of the sources that `locate` found, in chunks of (sources, samples) at 16 kHz."""
    geometry, stft = as_geometry(array), Stft(_HOP, 2 * _HOP, backend)
    check_separable(len(sources), geometry)
    sections = stft.analyse(geometry.read(recording, sample_rate), _SECTION_FRAMES)
    return stft.synthesise(_separated(sections, stft.hertz, geometry, sources, backend, label_of(recording)))
