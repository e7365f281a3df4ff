"""Noticing an array's dead and inverted channels.

Two microphones less than a quarter of a wavelength apart move together, wherever the sound comes from. So at low
frequencies a channel that moves against its neighbours is inverted, and one that ignores them hears nothing.
"""

import numpy as np

from diarizer.arrays.geometry import SPEED_OF_SOUND, Geometry
from diarizer.result import warn
from gmmspec import Array

_LOWEST_HERTZ, _HIGHEST_HERTZ = 90, 800
_LEAST_FRAMES = 30
_SILENT = 1e-3  # Of the power of a usual channel.
_CLEAR = 0.5  # A usual channel's coherence with its neighbour must reach this, or the section tells nothing.
_DEAF = 0.3  # Of that coherence.


def _polarities(coherences: Array) -> Array:
    """The signs that make the channels agree best. Most are positive, and in a tie the first is."""
    signs = np.where(np.linalg.eigh(coherences)[1][:, -1] < 0, -1, 1)
    return np.asarray(signs * (np.sign(signs.sum()) or signs[0]))


def _groups(is_linked: Array) -> list[Array]:
    """The channels that are linked, directly or through others. A wide array may have several clusters."""
    reaches = is_linked | np.eye(len(is_linked), dtype=bool)
    for _ in range(len(reaches).bit_length()):
        reaches = reaches @ reaches
    return [np.flatnonzero(row) for row in np.unique(reaches, axis=0)]


class Wiring:
    """It judges each section of one recording, since a microphone can fail at any time."""

    def __init__(self, geometry: Geometry, hertz: Array) -> None:
        self._bins = slice(*np.searchsorted(hertz, [_LOWEST_HERTZ, _HIGHEST_HERTZ]))
        count = len(geometry.positions)
        # (bins, channels, channels)
        self._is_near = 4 * geometry.distances * hertz[self._bins, None, None] < SPEED_OF_SOUND
        self._is_near &= ~np.eye(count, dtype=bool)
        self.gains = np.ones(count, np.float32)  # 0 for a dead channel, and -1 for an inverted one.
        self._told: set[str] = set()

    @property
    def alive(self) -> Array:
        return np.asarray(self.gains != 0)

    def _coherences(self, products: Array, powers: Array) -> Array:
        """Between each two channels, over the frequencies at which they are near. It is 0 if there are none."""
        scales = 1 / (np.sqrt(powers) + 1e-15)
        each = products * scales[:, :, None] * scales[:, None, :]
        weights = self._is_near * np.median(powers, axis=1)[:, None, None]
        return np.asarray((each * weights).sum(axis=0) / (weights.sum(axis=0) + 1e-30))

    def _judged(self, spectra: Array) -> Array:
        low = spectra[self._bins]
        products = (low.conj().swapaxes(1, 2) @ low).real.astype(float)
        powers = products.diagonal(axis1=1, axis2=2)
        levels = powers.sum(axis=0)
        if spectra.shape[1] < _LEAST_FRAMES or not levels.any():
            return self.gains
        is_silent = levels < _SILENT * np.median(levels[levels > 0])
        coherences = self._coherences(products, powers)
        best = np.abs(coherences).max(axis=1)
        if (usual := np.median(best[~is_silent])) < _CLEAR:
            gains = np.where(is_silent, 0, self.gains)
            return gains if gains.any() else np.where(is_silent, 0, 1)
        # Only a channel whose neighbours hear something can be found not to.
        has_witness = (self._is_near[0] & (best >= _DEAF * usual)).any(axis=1)
        alive = ~is_silent & ~(has_witness & (best < _DEAF * usual))
        gains, compared = alive.astype(int), np.flatnonzero(alive & (best >= _DEAF * usual))
        for group in _groups(np.abs(coherences[np.ix_(compared, compared)]) >= _DEAF * usual):
            gains[compared[group]] = _polarities(coherences[np.ix_(compared[group], compared[group])])
        return np.asarray(gains)

    def mended(self, spectra: Array) -> Array:
        """(bins, frames, channels), with dead channels silent and inverted ones turned back."""
        self.gains = self._judged(spectra).astype(np.float32)
        for channel in np.flatnonzero(self.gains != 1):
            fault = (
                "is inverted, and is turned back"
                if self.gains[channel]
                else "is dead or too faint, and is left out"
            )
            if (note := f"channel {channel + 1} {fault}") not in self._told:
                self._told.add(note)
                warn(note)
        return spectra if (self.gains == 1).all() else spectra * self.gains
