"""Noticing an array's dead and inverted channels.

Two microphones less than a sixth of a wavelength apart move together, wherever the sound comes from. So at low
frequencies a channel that moves against its neighbours is inverted, and one that ignores them hears nothing.
"""

import numpy as np

from diarizer.arrays.geometry import SPEED_OF_SOUND, Geometry
from diarizer.result import warn
from gmmspec import Array

_LOWEST_HERTZ, _HIGHEST_HERTZ = 90, 800
# Two that are near only below this have so few frequencies that a standing wave can fool us.
_NEIGHBOURS_HERTZ = 200
_LEAST_FRAMES = 30
_SILENT = 1e-3  # Of the power of a usual channel.
_CLEAR = 0.6  # The best coherence of two neighbours must reach this, or the section tells nothing.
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

    def __init__(self, geometry: Geometry, hertz: Array, recording_name: str) -> None:
        self._name = recording_name
        self._bins = slice(*np.searchsorted(hertz, [_LOWEST_HERTZ, _HIGHEST_HERTZ]))
        count = len(geometry.positions)
        # (bins, channels, channels)
        self._is_near = (
            6 * geometry.distances * np.maximum(hertz[self._bins, None, None], _NEIGHBOURS_HERTZ)
            < SPEED_OF_SOUND
        )
        self._is_near &= ~np.eye(count, dtype=bool)
        self.gains = np.ones(count, np.float32)  # 0 for a dead channel, and -1 for an inverted one.
        self._last_clear_gains = self.gains
        self._told: set[str] = set()

    @property
    def alive(self) -> Array:
        return np.asarray(self.gains != 0)

    def _coherences(self, products: Array, powers: Array) -> Array:
        """Between each two channels, over the frequencies at which they are near. It is 0 if there are none."""
        most = np.sqrt(powers[:, :, None] * powers[:, None, :])
        return np.asarray(
            products.sum(axis=0, where=self._is_near) / (most.sum(axis=0, where=self._is_near) + 1e-30)
        )

    def _gains_by(self, coherences: Array) -> Array:
        is_linked = np.abs(coherences) >= _DEAF * np.abs(coherences).max()
        hears = is_linked.any(axis=1)
        # Only a channel whose neighbours hear something can be found not to.
        has_witness = (self._is_near[0] & hears).any(axis=1)
        gains = np.where(has_witness & ~hears, 0, 1)
        for group in _groups(is_linked):
            gains[group] *= _polarities(coherences[np.ix_(group, group)])
        return gains

    def _judge(self, spectra: Array) -> None:
        low = spectra[self._bins]
        products = (low.conj().swapaxes(1, 2) @ low).real.astype(float)
        powers = products.diagonal(axis1=1, axis2=2)
        levels = powers.sum(axis=0)
        if spectra.shape[1] < _LEAST_FRAMES or not levels.any():
            return
        is_loud = levels >= _SILENT * np.median(levels[levels > 0])
        coherences = self._coherences(products, powers) * np.outer(is_loud, is_loud)
        if np.abs(coherences).max() >= _CLEAR:
            self._last_clear_gains = self._gains_by(coherences)
        gains = self._last_clear_gains * is_loud
        self.gains = (gains if gains.any() else is_loud).astype(np.float32)

    def mended(self, spectra: Array) -> Array:
        """(bins, frames, channels), with dead channels silent and inverted ones turned back."""
        self._judge(spectra)
        for channel in np.flatnonzero(self.gains != 1):
            fault = (
                "is inverted, and is turned back"
                if self.gains[channel]
                else "is dead or too faint, and is left out"
            )
            if (note := f"channel {channel + 1} of {self._name} {fault}") not in self._told:
                self._told.add(note)
                warn(note)
        return spectra if (self.gains == 1).all() else spectra * self.gains
