"""One channel from an array of known geometry, and the directions that its sound came from."""

from collections.abc import Iterable, Iterator

import numpy as np

from diarizer.arrays.geometry import Geometry, unit_vectors
from diarizer.arrays.responses import (
    BLOCK_FRAMES,
    SECTION_FRAMES,
    STFT_HOP,
    STFT_SIZE,
    ResponseStore,
    steered_responses,
)
from diarizer.arrays.stft import Stft, padded_to_multiple
from diarizer.arrays.wiring import Wiring
from diarizer.features.recording import SteeredResponses
from gmmspec import Array, BackendName

_AZIMUTH_STEP, _ELEVATIONS = 5, np.array([-50, -15, 15, 50])
_LEAN_DEGREES = 12  # How far a seated speaker's direction moves when they lean.


class Beamformer:
    """Delay and sum, towards whatever is strongest around each block. It serves one recording."""

    def __init__(self, geometry: Geometry, backend: BackendName, recording_name: str = "the input") -> None:
        azimuths, elevations, searched = geometry.mesh(_AZIMUTH_STEP, _ELEVATIONS)
        self._vectors = unit_vectors(azimuths, elevations[:, None])[searched]
        self._leads = geometry.leads(azimuths, elevations[:, None])[searched]
        self._stft, self._store, self._backend = Stft(STFT_HOP, STFT_SIZE, backend), ResponseStore(), backend
        self._wiring = Wiring(geometry, self._stft.hertz, recording_name)

    def mono(self, chunks: Iterable[Array]) -> Iterator[Array]:
        """From chunks of (samples, microphones) to chunks of one channel."""
        sections = map(self._wiring.mended, self._stft.analyse(chunks, SECTION_FRAMES))
        return (outputs[0] for outputs in self._stft.synthesise(self._steered(sections)))

    def directions(self) -> SteeredResponses | None:
        """Once all the sound has passed."""
        if (responses := self._store.all()) is None:
            return None
        return SteeredResponses(responses, self.nearness())

    def nearness(self) -> Array:
        """Between each two of the directions that are searched."""
        return np.asarray(np.exp((self._vectors @ self._vectors.T - 1) / np.radians(_LEAN_DEGREES) ** 2))

    def _steered(self, sections: Iterable[Array]) -> Iterator[Array]:
        """From (bins, frames, microphones) to (bins, frames, 1)."""
        leads, hertz = self._leads, self._stft.hertz[:, None, None]
        weights = np.exp(-2j * np.pi * leads * hertz).astype(np.complex64) / leads.shape[1]
        before = np.zeros((1, len(leads)), np.float32)
        for spectra in sections:
            responses = steered_responses(spectra, [(slice(None), leads)], self._backend)
            self._store.append(responses)
            # A block's neighbours have a say in its aim, which steadies the beam.
            around = np.vstack([before, responses, responses[-1:]])
            aims, before = (around[:-2] + 2 * responses + around[2:]).argmax(axis=1), responses[-1:]
            whole = padded_to_multiple(spectra, BLOCK_FRAMES)
            beam = whole.reshape(len(whole), len(aims), BLOCK_FRAMES, -1) @ weights[:, aims, :, None]
            yield beam.reshape(len(beam), -1, 1)[:, : spectra.shape[1]]
