"""Where the microphones are, and what that lets them tell apart."""

import json
from collections.abc import Iterator
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from diarizer.audio import Recording, read_channels
from diarizer.audio.recording import MOST_CHANNELS, label_of
from diarizer.text import read_text
from gmmspec import Array
from gmmspec.files import FilePath

SPEED_OF_SOUND = 343.0
_KEY = "microphones_m"
# In metres. Even the smallest arrays, when given in centimetres, come out wider than the widest.
_NARROWEST, _WIDEST = 0.005, 3.0
_FLAT = 0.05  # An extent below this share of the largest tells nothing.


def unit_vectors(azimuths: Array, elevations: Array) -> Array:
    """From degrees: azimuth from +x towards +y, and elevation towards +z."""
    around, up = np.broadcast_arrays(np.radians(azimuths), np.radians(elevations))
    return np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], axis=-1)


class Geometry:
    """Positions in metres, about their centre, in the order of the channels."""

    def __init__(self, positions: ArrayLike, name: str = "the array") -> None:
        self.name = name
        try:
            points = np.array(positions, float)
        except (TypeError, ValueError, OverflowError):
            points = np.zeros(0)
        if points.ndim != 2 or points.shape[1] not in (2, 3) or not np.isfinite(points).all():
            raise ValueError(f"{name} must give each microphone's position as [x, y, z] or [x, y], in metres")
        if not 2 <= len(points) <= MOST_CHANNELS:
            raise ValueError(f"{name} must have 2 to {MOST_CHANNELS} microphones, not {len(points)}")
        self.positions = np.pad(points - points.mean(axis=0), ((0, 0), (0, 3 - points.shape[1])))
        self.distances = np.linalg.norm(self.positions[:, None] - self.positions, axis=2)
        self.width = float(self.distances.max())
        if not _NARROWEST <= self.width <= _WIDEST:
            hint = "; centimetres or millimetres, perhaps" * (self.width > _WIDEST)
            raise ValueError(
                f"{name} is {self.width:.3g} m wide, outside {_NARROWEST} to {_WIDEST:g} m: its unit must be metres{hint}"
            )
        _, extents, axes = np.linalg.svd(self.positions)
        self.rank = int((extents > _FLAT * extents[0]).sum())
        # A line or a plane hears a sound and its mirror image alike, so only the side of `_front` is searched.
        front = np.cross(axes[0], [0, 0, 1]) if self.rank == 1 else axes[2] * (self.rank == 2)
        if self.rank == 1 and np.linalg.norm(front) < 0.3:
            raise ValueError(f"{name} is an upright line, which cannot tell azimuths apart")
        self._front = front * np.sign(front[2 - np.abs(front[::-1]).round(6).argmax()])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """So that a geometry serves wherever positions do."""
        return np.array(self.positions, dtype, copy=copy)

    def mesh(self, azimuth_step: float, elevations: Array) -> tuple[Array, Array, Array]:
        """Azimuths, those of the elevations that matter, and which pairs to search, (elevations, azimuths)."""
        azimuths, elevations = np.arange(0, 360, azimuth_step), elevations if self.rank > 1 else np.zeros(1)
        searched = unit_vectors(azimuths, elevations[:, None]) @ self._front >= -0.02
        return azimuths, elevations[rows := searched.any(axis=1)], searched[rows]

    def leads(self, azimuths: Array, elevations: Array) -> Array:
        """By how many seconds a plane wave reaches each microphone before the centre, (..., microphones)."""
        return np.asarray(unit_vectors(azimuths, elevations) @ self.positions.T / SPEED_OF_SOUND)

    def read(self, recording: Recording, sample_rate: float | None) -> Iterator[Array]:
        """As `read_channels`, for a recording that must have a channel for each microphone."""
        for chunk in read_channels(recording, sample_rate):
            if (channels := chunk.shape[1]) != len(self.positions):
                found = f"{label_of(recording)} has {channels} channel{'s' * (channels > 1)}"
                raise ValueError(f"{self.name} has {len(self.positions)} microphones, but {found}")
            yield chunk


ArraySpec = FilePath | Geometry | ArrayLike


def as_geometry(array: ArraySpec) -> Geometry:
    """From a JSON file, or from positions."""
    if isinstance(array, Geometry):
        return array
    if not isinstance(array, str | PathLike):
        return Geometry(array)
    try:
        document = json.loads(read_text(array))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{array} is not JSON: {error}") from None
    entries = (
        {key.strip().lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    )
    if _KEY not in entries:
        raise ValueError(f'{array} must hold {{"{_KEY}": [[x, y, z], ...]}}, in metres')
    return Geometry(entries[_KEY], str(array))
