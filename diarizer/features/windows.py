"""Windows and runs along a sequence of frames."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gmmspec import Array


def running_mean(values: Array, width: int) -> Array:
    """Over an odd number of neighbouring rows, repeating the outermost."""
    padded = values.take(np.arange(-(width // 2), len(values) + width // 2), axis=0, mode="clip")
    windows = sliding_window_view(padded, width, axis=0)
    # This sums a short axis several times faster than `mean` does.
    return np.asarray(np.einsum("...i->...", windows) / width, np.float32)


def runs(values: Array) -> Iterator[tuple[int, int, int]]:
    """The start, end and value of each stretch of equal values."""
    edges = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)] if len(values) else []
    return zip(edges[:-1], edges[1:], values[edges[:-1]].tolist(), strict=True)


def split_evenly(lengths: Sequence[int], size: int) -> Array:
    """Cut each length into equal parts of about `size`, and return the lengths of all the parts."""
    cuts = (np.linspace(0, length, max(1, round(length / size)) + 1).round() for length in lengths)
    return np.concatenate([np.diff(points) for points in cuts]).astype(np.int64)
