"""The features of Hennebert's POST toolkit: liftered LPC cepstra and energy, with their slopes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from diarizer.audio import RATE
from diarizer.features.cepstral import deltas
from diarizer.features.filterbank import FRAME_SAMPLES, HOP
from gmmspec import Array

_ORDER, _CEPSTRA = 10, 12
_DECIMATION = RATE // 8000  # The telephone band holds the words, and an empty band would waste the poles.


def predictors(correlations: Array) -> Array:
    """Levinson and Durbin's recursion on each row: a, such that x[n] is about the sum of a[k] x[n - 1 - k]."""
    found, error = np.zeros((len(correlations), correlations.shape[1] - 1)), correlations[:, 0].copy()
    for order in range(found.shape[1]):
        reflection = (
            correlations[:, order + 1] - np.vecdot(found[:, :order], correlations[:, order:0:-1])
        ) / error
        found[:, :order] -= reflection[:, None] * found[:, :order][:, ::-1]
        found[:, order], error = reflection, error * (1 - reflection**2)
    return found


def lpc_cepstra(coefficients: Array, count: int) -> Array:
    """Cepstral coefficients 1 to `count` of the all-pole filters."""
    padded = np.pad(coefficients, ((0, 0), (0, max(0, count - coefficients.shape[1]))))
    found = padded[:, :count].copy()
    for n in range(1, count):
        found[:, n] += (found[:, :n] * padded[:, n - 1 :: -1]) @ np.arange(1, n + 1) / (n + 1)
    return found


def word_features(sound: Array) -> Array:
    """(frames, 26), for a short sound at `RATE`."""
    from scipy.signal import resample_poly

    narrow = resample_poly(np.pad(sound.astype(float), (FRAME_SAMPLES - HOP) // 2), 1, _DECIMATION)
    window = FRAME_SAMPLES // _DECIMATION
    emphasised = np.pad(narrow[1:] - 0.95 * narrow[:-1], (0, max(1, window + 1 - len(narrow))))
    frames = sliding_window_view(emphasised, window)[:: HOP // _DECIMATION] * np.hamming(window)
    correlations = np.column_stack(
        [np.vecdot(frames[:, lag:], frames[:, : window - lag]) for lag in range(_ORDER + 1)]
    )
    # A trace of white noise keeps silence, and the recursion, well defined.
    correlations[:, 0] += 1e-6 * correlations[:, 0].max() + 1e-30
    lifter = 1 + _CEPSTRA / 2 * np.sin(np.pi * np.arange(1, _CEPSTRA + 1) / _CEPSTRA)
    static = np.column_stack(
        [
            lpc_cepstra(predictors(correlations), _CEPSTRA) * lifter,
            np.log(correlations[:, 0] / correlations[:, 0].max()),
        ]
    )
    return np.hstack([static, deltas(np.pad(static, ((2, 2), (0, 0)), mode="edge"))]).astype(np.float32)
