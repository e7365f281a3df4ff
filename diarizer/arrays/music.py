"""Locating sounds by MUSIC.

Lin et al. decompose one correlation matrix for each frequency. Here a matrix covers one frequency for 60 ms, at
an onset. In such a cell one direct path tends to prevail, so the signal subspace has rank one, echoes matter
less, and there can be more sources than microphones.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from diarizer.arrays.geometry import SPEED_OF_SOUND, ArraySpec, Geometry, as_geometry
from diarizer.arrays.spectra import music_spectra
from diarizer.arrays.stft import Stft, loudness, padded_to_multiple, phases_only
from diarizer.arrays.wiring import Wiring
from diarizer.audio import RATE, Recording
from diarizer.audio.recording import label_of
from gmmspec import Array, BackendName

MOST_SOURCES = 16
WINDOW_SECONDS = 0.5  # Of the track.
_HOP, _SIZE = 250, 512
_CELL_FRAMES, _WINDOW_STEPS, _SECTION_WINDOWS = 4, 8, 8
_BANDS, _BAND_CELLS = 4, 16
_MOST_WINDOWS = 1200  # A longer recording is thinned evenly.
_AZIMUTH_STEP, _ELEVATIONS = 3, np.arange(-84, 85, 7)
_LEAST_APART = 4  # Steps of azimuth.
_LEAST_GAIN = 0.015  # Of all cells' weight, for a source that is neither the strongest nor ever leads.
_PROBES, _CLEAR = 47, 9.0  # A clear peak stands so many deviations above so many directions from all over.
# A source explains this share of what the strongest does, or leads in this number and share of the clear windows.
_LEAST_SHARE, _LEAST_LEADS, _LEAST_LEAD_SHARE = 0.12, 3, 0.015
_LEAST_SHARE_OF_PAIR, _LEAST_SHARE_WITH_GAP = 0.7, 0.25


class Source(NamedTuple):
    azimuth: float  # Degrees from +x towards +y.
    elevation: float | None  # Degrees towards +z. None where the microphones are in a line.
    strength: float  # Its share of the sound that has a direction, from 0 to 1.


class Cells(NamedTuple):
    """Those of some windows. Each field is (windows, cells, ...)."""

    vectors: Array
    bins: Array
    weights: Array


def check_count(sources: int | None) -> None:
    if sources is not None and not (isinstance(sources, int | np.integer) and 0 < sources <= MOST_SOURCES):
        raise ValueError(
            f"the number of sources must be a whole number from 1 to {MOST_SOURCES}, got {sources}"
        )


def _least_share(cells: Cells) -> float:
    """A pair's echoes explain much, and the gap that a dead microphone leaves raises the side lobes."""
    is_alive = cells.vectors.any(axis=(0, 1))
    if is_alive.sum() <= 2:
        return _LEAST_SHARE_OF_PAIR
    return _LEAST_SHARE if is_alive.all() else _LEAST_SHARE_WITH_GAP


class Music:
    def __init__(self, geometry: Geometry, backend: BackendName) -> None:
        self._geometry, self._backend = geometry, backend
        self.azimuths, self.elevations, self._searched = geometry.mesh(_AZIMUTH_STEP, _ELEVATIONS)
        self._phases = self._phases_towards(self.azimuths, self.elevations[:, None])[self._searched].T
        # Higher up, a wide array's peaks would fall between the directions searched.
        highest = np.clip(1500 / geometry.width, 1000, 5000)
        self.bins = slice(int(highest / 10 * _SIZE / RATE), int(highest * _SIZE / RATE))
        # This makes peaks about six degrees wide at mid-band, as far as noise allows.
        radius = np.sqrt(np.square(geometry.positions).sum(axis=1).mean() / 2)
        self._softness = float(
            np.clip((0.1 * radius * 2 * np.pi * 0.6 * highest / SPEED_OF_SOUND) ** 2, 0.02, 0.2)
        )

    def _phases_towards(self, azimuths: Array, elevations: Array) -> Array:
        return np.asarray(2 * np.pi * RATE / _SIZE * self._geometry.leads(azimuths, elevations), np.float32)

    def _decomposed(self, spectra: Array) -> Cells:
        spectra = padded_to_multiple(spectra[self.bins], _CELL_FRAMES * _WINDOW_STEPS)
        bins, _, channels = spectra.shape
        level = np.log(np.einsum("bsf->sb", loudness(spectra).reshape(bins, -1, _CELL_FRAMES)) + 1e-20)
        level -= np.sort(level, axis=0)[len(level) // 5]
        promise = 1.3 * level - np.maximum(np.concatenate([level[:1], level[:-1]]), 0)
        # Each part of the spectrum has its quota, or a bright voice would hide a dull one.
        width, windows = bins // _BANDS, len(level) // _WINDOW_STEPS
        by_band = promise[:, : width * _BANDS].reshape(windows, _WINDOW_STEPS, _BANDS, width).swapaxes(1, 2)
        chosen = np.argpartition(by_band.reshape(windows, _BANDS, -1), -_BAND_CELLS)[:, :, -_BAND_CELLS:]
        steps = (chosen // width).reshape(windows, -1) + _WINDOW_STEPS * np.arange(windows)[:, None]
        columns = (chosen % width + width * np.arange(_BANDS)[:, None]).reshape(windows, -1)
        snapshots = spectra.reshape(bins, -1, _CELL_FRAMES, channels)[columns, steps].swapaxes(2, 3)
        snapshots /= np.abs(snapshots).max(axis=(2, 3), keepdims=True) + np.float32(1e-20)
        # X^H X has the eigenvalues of X X^H, and is 4 x 4 for any number of microphones.
        values, mixtures = np.linalg.eigh(snapshots.conj().swapaxes(2, 3) @ snapshots)
        purity = 1 - values[..., -2] / (values[..., -1] + 1e-20)
        vectors = phases_only(np.matvec(snapshots, mixtures[..., -1]))
        # Higher frequencies tell directions better apart.
        weights = purity**2 * (values[..., -1] > 0) * (columns + self.bins.start) / self.bins.stop
        return Cells(vectors, columns + self.bins.start, weights.astype(np.float32))

    def cells(self, recording: Recording, sample_rate: float | None) -> Iterator[Cells]:
        chunks = self._geometry.read(recording, sample_rate)
        frames = _CELL_FRAMES * _WINDOW_STEPS * _SECTION_WINDOWS
        stft = Stft(_HOP, _SIZE, self._backend)
        wiring = Wiring(self._geometry, stft.hertz, label_of(recording))
        for spectra in stft.analyse(chunks, frames):
            cells = self._decomposed(wiring.mended(spectra))
            # The channels that are alive stand for all, or no direction could fit fully and the peaks would be blunt.
            yield cells._replace(vectors=cells.vectors / np.float32(wiring.alive.mean()))

    def _summed(self, cells: Cells, phases: Array, parts: int) -> Array:
        """The spectra of so many equal runs of the cells, (parts, directions)."""
        vectors, bins, weights = (field.reshape(-1, *field.shape[2:]) for field in cells)
        groups = np.arange(parts).repeat(len(bins) // parts)
        return music_spectra(vectors, bins, groups, parts, phases, self._softness, weights, self._backend)

    def spectra(self, cells: Cells, each_window: bool) -> Array:
        """(windows or 1, elevations, azimuths)"""
        count = len(cells.bins) if each_window else 1
        result = np.zeros((count, *self._searched.shape), np.float32)
        result[:, self._searched] = self._summed(cells, self._phases, count)
        return result

    def _peaks(self, spectrum: Array) -> tuple[Array, Array]:
        """The azimuth and elevation of each local maximum in azimuth, between the mesh's points."""
        profile, rows = spectrum.max(axis=0), spectrum.argmax(axis=0)
        around = (np.arange(len(profile))[:, None] + np.arange(-_LEAST_APART, _LEAST_APART + 1)) % len(
            profile
        )
        columns = np.flatnonzero((profile[around].argmax(axis=1) == _LEAST_APART) & (profile > 0))
        rows, padded = rows[columns], np.pad(spectrum, ((1, 1), (0, 0)))

        def vertex(before: Array, peak: Array, after: Array) -> Array:
            return np.asarray(
                (before * after > 0) * (after - before) / (4 * peak - 2 * (before + after) + 1e-20)
            )

        across = vertex(*(spectrum[rows, (columns + step) % len(profile)] for step in (-1, 0, 1)))
        up = vertex(*(padded[rows + step, columns] for step in (0, 1, 2)))
        return self.azimuths[columns] + across * _AZIMUTH_STEP, self.elevations[rows] + up * np.diff(
            _ELEVATIONS
        )[0]

    def _fits(self, cells: Cells, phases: Array) -> Array:
        """What each cell adds to the spectrum in some directions, (windows, cells, directions)."""
        return self._summed(cells, phases, cells.bins.size).reshape(*cells.bins.shape, -1)

    def _leads(self, cells: Cells, fits: Array) -> Array | None:
        """For each peak, in how many windows it is clearly the highest. None if all of that could be chance."""
        anywhere = self._fits(cells, self._phases[:, :: self._phases.shape[1] // _PROBES + 1])
        heights = fits.sum(axis=1) - anywhere.mean(axis=2).sum(axis=1, keepdims=True)
        variances = anywhere.var(axis=2).sum(axis=1)
        clear = heights.max(axis=1) > _CLEAR * np.sqrt(variances)
        if clear.sum() < _LEAST_LEADS and heights.sum(axis=0).max() <= _CLEAR * np.sqrt(variances.sum()):
            return None
        return np.bincount(heights.argmax(axis=1), clear, fits.shape[2])

    def sources(self, cells: Cells, spectrum: Array, wanted: int | None) -> list[Source]:
        """Peaks in the order of how much they explain that stronger ones do not, which leaves side lobes last."""
        azimuths, elevations = self._peaks(spectrum)
        if not len(azimuths):
            return []
        fits = self._fits(cells, self._phases_towards(azimuths, elevations).T)
        leads = None if wanted else self._leads(cells, fits)
        if not wanted and leads is None:
            return []
        # A cell fits most directions a little.
        usual = 1.5 * np.median(spectrum[self._searched]) * cells.weights[:, :, None] / cells.weights.sum()
        unexplained, gains = np.maximum(fits - usual, 0).reshape(-1, len(azimuths)), dict[int, float]()
        for _ in range(min(len(azimuths), wanted or MOST_SOURCES)):
            totals = unexplained.sum(axis=0)
            totals[list(gains)] = -1
            gains[best := int(totals.argmax())] = float(totals.max())
            unexplained = np.maximum(unexplained - unexplained[:, best, None], 0)
        if leads is not None:
            # Somebody who says little explains little, but leads while speaking.
            share, strongest = _least_share(cells), max(gains.values())
            least = min(max(share * strongest, _LEAST_GAIN * cells.weights.sum()), strongest)
            often = leads >= max(_LEAST_LEADS, _LEAST_LEAD_SHARE * leads.sum())
            gains = {peak: gain for peak, gain in gains.items() if gain >= least or often[peak]}
        return [
            Source(
                round(float(azimuths[peak]), 1) % 360,
                round(float(elevations[peak]), 1) if self._geometry.rank > 1 else None,
                round(gain / (sum(gains.values()) or 1), 3),
            )
            for peak, gain in gains.items()
        ]


def locate(
    recording: Recording,
    array: ArraySpec,
    *,
    sources: int | None = None,
    sample_rate: float | None = None,
    backend: BackendName = "auto",
) -> list[Source]:
    """Where the sounds of a recording come from, strongest first.

    Args:
        recording: As for `diarize`, with a channel for each microphone.
        array: A JSON file with `microphones_m`, or the positions themselves.
        sources: Their number, if it is known.
        sample_rate: Of an array of samples, in hertz.
        backend: Where the kernels run.
    """
    check_count(sources)
    music, kept, stride = Music(as_geometry(array), backend), {}, 1
    windows = (
        Cells(*fields) for cells in music.cells(recording, sample_rate) for fields in zip(*cells, strict=True)
    )
    for index, window in enumerate(windows):
        if index % stride == 0 and window.weights.any():
            kept[index] = Cells(*map(np.copy, window))
        if len(kept) > _MOST_WINDOWS:
            stride *= 2
            kept = {index: window for index, window in kept.items() if index % stride == 0}
    if not kept:
        return []
    cells = Cells(*map(np.stack, zip(*kept.values(), strict=True)))
    return music.sources(cells, music.spectra(cells, each_window=False)[0], sources)


def track(
    recording: Recording,
    array: ArraySpec,
    *,
    sources: int | None = None,
    sample_rate: float | None = None,
    backend: BackendName = "auto",
) -> Iterator[tuple[float, Source]]:
    """As `locate`, for each half second, with the time of its middle. `sources` is the most at one time."""
    check_count(sources)
    music, done = Music(as_geometry(array), backend), 0
    for cells in music.cells(recording, sample_rate):
        for row, spectrum in enumerate(music.spectra(cells, each_window=True)):
            window = Cells(*(field[row : row + 1] for field in cells))
            for source in music.sources(window, spectrum, None)[:sources]:
                yield (done + row + 0.5) * WINDOW_SECONDS, source
        done += len(cells.bins)
