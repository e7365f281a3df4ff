"""A speaker model of the user's own."""

from math import isnan
from numbers import Real
from typing import Any, Protocol

import numpy as np

from diarizer.cluster import SpeakerModel
from diarizer.features import Features
from diarizer.settings import Settings
from diarizer.speakers.labels import FindsOverlap
from gmmspec import Array

_METHODS = [name for name in vars(SpeakerModel) if not name.startswith("_")]


class SpeakerModelFactory(Protocol):
    """Usually the model's class."""

    def __call__(self, features: Features, speech: Array, settings: Settings, /) -> SpeakerModel[Any]:
        """The model of one recording. `speech` has a flag for each frame, and at least one is set."""


def _require(holds: object, method: str, expected: str) -> None:
    if not holds:
        raise ValueError(f"a speaker model's {method}() must return {expected}")


def _is_array(value: object, shape: tuple[int, ...], kinds: str) -> bool:
    return isinstance(value, np.ndarray) and value.shape == shape and value.dtype.kind in kinds


def _is_pair(value: object) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2


class CheckedModel:
    """Passes each call on, and refuses a malformed answer before it can cause an obscure error elsewhere."""

    def __init__(self, model: SpeakerModel[Any], speech_frames: int) -> None:
        if missing := [name for name in _METHODS if not callable(getattr(model, name, None))]:
            raise ValueError(f"the speaker model, a {type(model).__name__}, lacks the method {missing[0]}()")
        self._model, self._frames = model, speech_frames

    def start(self) -> list[Any]:
        speakers = self._model.start()
        _require(isinstance(speakers, list) and speakers, "start", "a list of one or more speakers")
        return speakers

    def resegment(self, speakers: list[Any]) -> Array:
        return self._model.resegment(speakers)  # Only the model itself reads this.

    def retrain(self, speakers: list[Any], segmentation: Array) -> list[Any]:
        kept = self._model.retrain(speakers, segmentation)
        # With more speakers than before, the loop might never end.
        is_right = isinstance(kept, list) and 0 < len(kept) <= len(speakers)
        _require(is_right, "retrain", f"a list of 1 to {len(speakers)} speakers")
        return kept

    def divergences(self, speakers: list[Any]) -> Array:
        found, shape = self._model.divergences(speakers), (len(speakers), len(speakers))
        is_right = _is_array(found, shape, "iuf") and not np.isnan(found).any()
        _require(is_right, "divergences", f"a NumPy array of shape {shape}, without NaN")
        return found

    def merge(self, a: Any, b: Any) -> tuple[Any, float]:
        found = self._model.merge(a, b)
        is_right = _is_pair(found) and isinstance(found[1], Real) and not isnan(found[1])
        _require(is_right, "merge", "the merged speaker and a gain, which is a number and not NaN")
        return found

    def labels(self, speakers: list[Any]) -> tuple[Array, Array]:
        found = self._model.labels(speakers)
        _require(_is_pair(found), "labels", "two arrays, of labels and of confidences")
        labels, confidences = found
        is_right = (
            _is_array(confidences, (self._frames,), "iuf")
            and 0 <= confidences.min() <= confidences.max() <= 1
        )
        _require(
            is_right,
            "labels",
            f"a NumPy array of {self._frames} confidences from 0 to 1, one for each frame of speech",
        )
        return self._indices(labels, "labels", 0, len(speakers) - 1), confidences

    def overlaps(self, speakers: list[Any], labels: Array) -> Array:
        if not isinstance(self._model, FindsOverlap):
            return np.full(self._frames, -1)
        return self._indices(self._model.overlaps(speakers, labels), "overlaps", -1, len(speakers) - 1)

    def _indices(self, found: Array, method: str, low: int, high: int) -> Array:
        is_right = _is_array(found, (self._frames,), "iu") and low <= found.min() <= found.max() <= high
        _require(
            is_right,
            method,
            f"a NumPy array of {self._frames} integers from {low} to {high}, one for each frame of speech",
        )
        return found.astype(np.int64)
