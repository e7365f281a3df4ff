"""Feature matrices that other tools made: HTK and NumPy files."""

import struct
from pathlib import Path

import numpy as np

from diarizer.audio.recording import refuse_if_too_long
from diarizer.features.filterbank import FRAME_RATE
from gmmspec import Array

_HTK_SUFFIXES = (".htk", ".mfc", ".mfcc", ".fea", ".feat", ".plp", ".fbank")
_COMPRESSED, _CHECKSUM, _KIND = 0o2000, 0o10000, 0o77
_MOST_DIMENSIONS = 512


def is_feature_file(path: Path) -> bool:
    return path.suffix.lower() in (".npy", *_HTK_SUFFIXES)


def _read_htk(path: Path) -> tuple[Array, float]:
    """The matrix, and the seconds per row."""
    with path.open("rb") as file:
        header = file.read(12).ljust(12, b"\0")
    # HTK writes big-endian unless it is told otherwise. Only the right order explains the file's size.
    for order in "><":
        rows, period, row_bytes, kind = struct.unpack(f"{order}iihH", header)
        extra = path.stat().st_size - 12 - rows * row_bytes
        if min(rows, period, row_bytes) > 0 and extra in (0, 2 * bool(kind & _CHECKSUM)):
            break
    else:
        raise ValueError(f"{path} is not an HTK feature file, or is cut short")
    if not kind & _KIND or row_bytes % (2 if kind & _COMPRESSED else 4):
        raise ValueError(f"{path} holds HTK samples or codes, not features")
    if not kind & _COMPRESSED:
        values = np.fromfile(path, f"{order}f4", rows * row_bytes // 4, offset=12)
        return values.reshape(rows, -1), period * 1e-7
    # A scale and an offset for each column take the place of the first four rows.
    scale, offset = np.fromfile(path, f"{order}f4", row_bytes, offset=12).reshape(2, -1)
    codes = np.fromfile(path, f"{order}i2", (rows - 4) * row_bytes // 2, offset=12 + 4 * row_bytes)
    return (codes.reshape(-1, len(scale)) + offset) / scale, period * 1e-7


def _read_npy(path: Path) -> Array:
    try:
        matrix = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path} is not a NumPy file of numbers, or is cut short") from error
    # librosa puts the frames in the columns.
    return np.asarray(matrix.T if matrix.ndim == 2 and len(matrix) < matrix.shape[1] else matrix)


def read_features(path: Path) -> Array:
    """A row for each 10 ms. A NumPy file is taken to have that rate already."""
    matrix, period = (_read_npy(path), 1 / FRAME_RATE) if path.suffix.lower() == ".npy" else _read_htk(path)
    if (
        matrix.ndim != 2
        or matrix.dtype.kind not in "iuf"
        or not matrix.size
        or matrix.shape[1] > _MOST_DIMENSIONS
    ):
        raise ValueError(
            f"{path} must hold numbers of shape (frames, up to {_MOST_DIMENSIONS} features), not {matrix.shape}"
        )
    refuse_if_too_long(len(matrix) * period, str(path))
    if not np.isfinite(matrix).all():
        raise ValueError(f"{path} contains NaN or infinity")
    step = round(period * FRAME_RATE, 6)
    if step == 1:
        return matrix
    return np.asarray(matrix[(np.arange(int(len(matrix) * step)) / step).astype(int)])
