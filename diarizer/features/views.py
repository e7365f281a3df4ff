"""Three views of one person's speech, from which voices are recognized across recordings.

The wide view has all the detail. The other two throw away what a telephone or a distant microphone would lose,
so that a voice looks much the same in them with and without that loss.
"""

from collections.abc import Callable

import numpy as np

from diarizer.features.filterbank import FRAME_RATE, bands_between
from diarizer.features.spectrogram import Spectrogram
from diarizer.features.voice import MARGIN, mean_cepstrum, voice_features
from diarizer.features.windows import running_mean
from gmmspec import GMM, Array

_CEPSTRA = 20  # Finer detail changes too much from one day's recording to another's.
_SECTION = 60 * FRAME_RATE
MOST_SECONDS = 1200  # Of one recording's speech. More is thinned, since it would add nothing.
_TELEPHONE_BANDS = bands_between(150, 3700)
# A room's echo of one frame in each of the following ones, and its noise against the speech, both in power.
_ECHO, _NOISE = 0.075 * 0.75 ** np.arange(12, dtype=np.float32), np.exp(-4, dtype=np.float32)


def _wide(spectrogram: Spectrogram, speech: Array) -> Spectrogram:
    return spectrogram


def _narrow(spectrogram: Spectrogram, speech: Array) -> Spectrogram:
    return Spectrogram.over(Spectrogram.packed(spectrogram[:, _TELEPHONE_BANDS]))


def _distant(spectrogram: Spectrogram, speech: Array) -> Spectrogram:
    power = np.exp(spectrogram[:])
    smooth_spectrum = np.exp(running_mean(np.log(power[speech].mean(axis=0)), 9))
    heard = power + _NOISE * smooth_spectrum
    for delay, share in enumerate(_ECHO, 2):
        heard[delay:] += share * power[:-delay]
    return Spectrogram.over(Spectrogram.packed(np.log(heard)))


# Stored voices and priors rely on these, and on their order.
VIEWS: dict[str, Callable[[Spectrogram, Array], Spectrogram]] = {
    "wide": _wide,
    "narrow": _narrow,
    "distant": _distant,
}


def excerpt(spectrogram: Spectrogram, speech: Array, most_seconds: float) -> tuple[Spectrogram, Array]:
    """The flagged frames with their context and nothing else. Too many are thinned, in pieces of a second."""
    frames = np.flatnonzero(speech)
    pieces = np.arange(len(frames)) // FRAME_RATE
    share = min(most_seconds * FRAME_RATE / len(frames), 1)
    frames = frames[np.floor(pieces * share) > np.floor((pieces - 1) * share)]
    firsts = frames[np.diff(frames, prepend=-2) > 1]
    lasts = frames[np.diff(frames, append=-1) != 1]
    context = np.arange(1, MARGIN + 1)
    around = np.concatenate([frames, *(firsts[:, None] - context), *(lasts[:, None] + context)])
    kept = np.unique(around.clip(0, len(speech) - 1))
    return Spectrogram.over(Spectrogram.packed(spectrogram[kept])), np.isin(kept, frames)


def speaker_frames(spectrogram: Spectrogram, speech: Array, background: GMM | None) -> Array:
    """The features of the flagged frames, less the microphone's colouring.

    A short clip's mean depends on what is said. The offset under which `background` is likeliest depends on it less.
    """
    wanted = speech & (np.cumsum(speech) % (speech.sum() // (MOST_SECONDS * FRAME_RATE + 1) + 1) == 0)
    offset, parts = mean_cepstrum(spectrogram, wanted), []
    for first in range(0, len(wanted), _SECTION):
        if (flags := wanted[first : first + _SECTION]).any():
            parts.append(
                voice_features(spectrogram, first, first + len(flags), offset).coarse(_CEPSTRA)[flags]
            )
    frames, cepstra = np.concatenate(parts), slice(1, 1 + _CEPSTRA)
    if background is None:
        return frames
    for _ in range(3):
        (counts, sums), precisions = (
            background.statistics(frames[:: len(frames) // 3000 + 1]),
            1 / background.covariances,
        )
        frames[:, cepstra] -= ((sums * precisions).sum(axis=0) / (counts @ precisions))[cepstra]
    return frames


def frames_in(view: str, spectrogram: Spectrogram, speech: Array, background: GMM | None) -> Array:
    """`speaker_frames`, as one of `VIEWS` has them."""
    return speaker_frames(VIEWS[view](spectrogram, speech), speech, background)
