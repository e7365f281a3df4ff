"""What tells speech from other sounds, twenty times a second, whatever the level and the channel."""

from itertools import pairwise

import numpy as np

from diarizer.features import Spectrogram
from diarizer.features.filterbank import SILENCE, bands_between
from diarizer.features.windows import running_mean
from gmmspec import Array

CUE_FRAMES = 5  # The frames of one step, for which there is one row of cues.
TELEPHONE_BANDS = bands_between(150, 3700)  # What every channel carries, a telephone too.
_SECTION = 6000  # Frames that share a noise floor: a minute.
_FLOOR_INTERVAL, _FLOOR_REACH = 3000, 4000  # In frames: how often a floor is measured, and how far around.
_MARGIN = 80
_BELOW_CUTOFF, _ABOVE_CUTOFF = bands_between(2400, 3300), bands_between(4700, 6500)  # Of a telephone line.
_MOST_RANGE = 10.0  # In nats. However clean the sound, what lies this far below its peaks counts as noise.


def _in_groups(energies: Array, frames: int) -> Array:
    """The mean of each so many frames. This is several times faster than `mean`."""
    return np.asarray(np.einsum("ijk->ik", energies.reshape(-1, frames, energies.shape[1])) / frames)


def noise_floor(energies: Array) -> Array:
    """For each band. Digital silence is no guide to it."""
    smooth = _in_groups(energies[: len(energies) // 8 * 8], 8)
    audible = smooth[smooth.mean(axis=1) > SILENCE + 2]
    ranked = np.sort(audible if len(audible) else smooth, axis=0)
    peaks = ranked[int(0.98 * len(ranked))]
    return np.asarray(np.maximum(ranked[int(0.08 * len(ranked))] + 1, peaks - _MOST_RANGE))


def _per_step(values: Array) -> Array:
    return np.asarray(values.reshape(-1, CUE_FRAMES, *values.shape[1:]).mean(axis=1))


def _projections() -> tuple[Array, Array, Array]:
    """From bands to levels in four parts of the spectrum, to its broad shape, and to its harmonic ripple."""
    count = TELEPHONE_BANDS.stop - TELEPHONE_BANDS.start
    levels = np.repeat(np.eye(4), -(-count // 4), axis=0)[:count]
    shape = np.cos(np.pi / count * np.outer(np.arange(count) + 0.5, np.arange(1, 7))) * np.sqrt(2 / count)
    distances = np.arange(count)[:, None] - np.arange(count)
    blur = np.exp(-0.5 * (distances / 2.0) ** 2)
    ripple = (np.eye(count) - blur / blur.sum(axis=0))[:, :24]
    return (
        (levels / levels.sum(axis=0)).astype(np.float32),
        shape.astype(np.float32),
        ripple.astype(np.float32),
    )


_LEVELS, _SHAPE, _RIPPLE = _projections()


def cues_above_noise(energies: Array) -> Array:
    """From log energies less their floor. A step looks less than half a second each way."""
    above_noise = np.log(1 + np.exp(np.minimum(energies, 40)))
    levels, shape, ripple = above_noise @ _LEVELS, above_noise @ _SHAPE, above_noise @ _RIPPLE
    loudness = levels @ np.full(4, 0.25, np.float32)

    def lagged(values: Array, lag: int) -> Array:
        """The product of the frames half a lag before and after."""
        return np.pad(
            np.einsum("ij,ij->i", values[lag:], values[: len(values) - lag]), (lag // 2, lag - lag // 2)
        )

    def change(values: Array, lag: int) -> Array:
        step = values[lag:] - values[:-lag]
        return np.pad(np.einsum("ij,ij->i", step, step), (lag // 2, lag - lag // 2))

    # Speech swells and changes shape with every syllable, and its harmonics hold for some
    # hundredths of a second. Noise has none, and music holds them for longer.
    powers = [lagged(ripple, 0), change(levels, 2), change(levels, 10), change(shape, 2), change(shape, 10)]
    persistence = [lagged(ripple, lag) for lag in (2, 6, 20)]
    steps = _per_step(np.column_stack([*powers, *persistence, loudness, loudness**2, levels]))
    cues = [np.log(steps[:, 10:] + 0.1)]
    for width in (3, 15):
        means = running_mean(steps[:, :10], width)
        swell = np.maximum(means[:, 9:] - means[:, 8:9] ** 2, 0)
        cues += [np.log(means[:, :5] + 0.03), 3 * means[:, 5:8] / (means[:, :1] + 0.1), np.log(swell + 0.003)]
        cues += [np.log(means[:, 8:9] + 0.1)]
    return np.column_stack(cues)


def speech_cues(spectrogram: Spectrogram) -> Array:
    """(steps, cues), where a step is `CUE_FRAMES` frames. Priors without a speech rule were made for these."""
    steps = -(-len(spectrogram) // CUE_FRAMES)
    edges = np.linspace(0, steps, max(1, round(len(spectrogram) / _SECTION)) + 1).astype(int) * CUE_FRAMES
    sections = (spectrogram.around(first, end, _MARGIN, TELEPHONE_BANDS) for first, end in pairwise(edges))
    return np.concatenate(
        [
            cues_above_noise(section - noise_floor(section))[_MARGIN // CUE_FRAMES : -_MARGIN // CUE_FRAMES]
            for section in sections
        ]
    )


def step_levels(energies: Array, cues: Array) -> Array:
    """(steps, 4): the log energy, how far it stands above the noise, and that below and above a telephone's cutoff.

    `energies` has all the bands of the frames that the cues describe.
    """
    powers = np.exp(_in_groups(energies, CUE_FRAMES))
    level, below, above = (
        np.log(powers[:, bands].mean(axis=1)) for bands in (TELEPHONE_BANDS, _BELOW_CUTOFF, _ABOVE_CUTOFF)
    )
    return np.column_stack([level, np.log(np.exp(cues[:, :4]).mean(axis=1)), below, above])


def cues_and_levels(spectrogram: Spectrogram) -> tuple[Array, Array]:
    """The cues and the `step_levels` of a whole recording.

    The noise floor glides between measurements at fixed times. So it has no jumps, and sound that is added at
    the end changes nothing long before it.
    """

    def floor_at(frame: int) -> Array:
        first, end = max(frame - _FLOOR_REACH, 0), min(frame + _FLOOR_REACH, len(spectrogram))
        return noise_floor(spectrogram.around(first, max(end, first + 8), 0, TELEPHONE_BANDS))

    frames = -(-len(spectrogram) // CUE_FRAMES) * CUE_FRAMES
    firsts = range(0, frames, _FLOOR_INTERVAL)
    floors = map(floor_at, [*firsts, firsts[-1] + _FLOOR_INTERVAL])
    progress = np.arange(-_MARGIN, _FLOOR_INTERVAL + _MARGIN, dtype=np.float32)[:, None] / _FLOOR_INTERVAL
    cues, levels = [], []
    for first, (before, after) in zip(firsts, pairwise(floors), strict=True):
        section = spectrogram.around(first, min(first + _FLOOR_INTERVAL, frames), _MARGIN, slice(None))
        above_floor = section[:, TELEPHONE_BANDS] - before
        above_floor -= progress[: len(section)] * (after - before)
        found = cues_above_noise(above_floor)
        cues.append(found[_MARGIN // CUE_FRAMES : -_MARGIN // CUE_FRAMES])
        levels.append(step_levels(section[_MARGIN:-_MARGIN], cues[-1]))
    return np.concatenate(cues), np.concatenate(levels)
