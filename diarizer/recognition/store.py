"""Enrolled voices in a folder.

Each enrolled recording is a file of its own that arrives whole, by rename. So no crash,
and no second writer, can lose one. File names are digests, so any name is safe.
"""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from math import inf
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from diarizer.audio import Recording, read_audio
from diarizer.audio.inputs import Given, opened
from diarizer.audio.recording import path_of
from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.prior import Prior, as_prior, match_rule_of
from diarizer.recognition.enrolling import (
    Selection,
    selected_speech,
    warn_of_odd_recordings,
    warn_of_other_voices,
)
from diarizer.recognition.speakers import Match, Recognizer
from diarizer.recognition.statistics import Backgrounds, Statistics, added, statistics_of
from diarizer.result import Result, warn
from diarizer.segmentation.speech import find_speech
from diarizer.settings import Spans, check_channel, check_threshold, checked_spans
from diarizer.text import UNSTORABLE, one_line
from gmmspec import Array, one_blas_thread
from gmmspec.files import FilePath, load_arrays, save_arrays

_FORMAT, _VERSION = "gmmspec enrolled voice", 2
_MOST_CHARACTERS = 200
_SHORT_CLIP = 2 * FRAME_RATE


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def tidy_name(name: str) -> str:
    """One line, with accents stored one way, so that the same name typed twice is the same."""
    name = unicodedata.normalize("NFC", one_line(name, UNSTORABLE))
    if not 0 < len(name) <= _MOST_CHARACTERS:
        raise ValueError(f"a name must have 1 to {_MOST_CHARACTERS} characters")
    if re.fullmatch(r"unknown|speaker[_ ]\d+", name):
        raise ValueError(f"the name {name!r} is kept for speakers who are not enrolled")
    return name


def _as_list(recordings: Any, channel: int | None) -> list[Any]:
    """One recording may stand for a list of one. The rows of an array are recordings, unless they are samples or channels."""
    if recordings is None or isinstance(recordings, str | PathLike | Mapping) or hasattr(recordings, "read"):
        return [recordings]
    if (shape := getattr(recordings, "shape", None)) and np.asarray(recordings[:1]).dtype.kind in "fiu":
        is_one = len(shape) == 1 or (len(shape) == 2 and (shape[0] > shape[1] or channel is not None))
        return [recordings] if is_one else list(recordings)
    return list(recordings)


def identify_with(
    recognizer: Recognizer,
    recording: Recording,
    claim: str | None,
    threshold: float | None,
    sample_rate: float | None = None,
    channel: int | None = None,
) -> Match:
    with opened(recording, sample_rate) as given:
        spectrogram = Spectrogram(read_audio(given.recording, channel, given.sample_rate))
    speech = find_speech(spectrogram, recognizer.prior)
    must_answer = threshold == -inf or len(speech) < _SHORT_CLIP
    if must_answer and len(speech) and not speech.any() and np.ptp(spectrogram[::10]) > 0:
        speech[:] = True  # The detector needs some context, which a short clip lacks.
    return recognizer.match(spectrogram, speech, claim, threshold) if speech.any() else Match(None, -inf)


class Voices:
    """The voices enrolled in a folder, under the shipped prior or the one in the file `prior`."""

    def __init__(self, folder: FilePath, prior: FilePath | Prior | None = None) -> None:
        self.folder, self._prior = Path(folder), as_prior(prior)
        self._backgrounds = Backgrounds(self._prior)
        self._loaded: tuple[list[tuple[Path, int, int]], Recognizer] | None = None

    def _files(self, name: str | None = None) -> list[Path]:
        if not self.folder.is_dir():
            raise ValueError(f"{self.folder} is not a folder of enrolled voices")
        pattern = "*.voice" if name is None else f"{_digest(name.encode())}-*.voice"
        return sorted(path for path in self.folder.glob(pattern) if not path.name.startswith("."))

    def is_empty(self) -> bool:
        return not self._files()

    def _versions(self) -> list[tuple[Path, int, int]]:
        """Enrolling the same speech again replaces its file, so a path alone does not say what it holds."""
        versions = []
        for path in self._files():
            with suppress(FileNotFoundError):
                status = path.stat()
                versions.append((path, status.st_mtime_ns, status.st_size))
        return versions

    def _records(self, name: str | None = None) -> Iterator[tuple[Path, str, dict[str, Array]]]:
        for path in self._files(name):
            with suppress(FileNotFoundError):  # Somebody has just removed it.
                stored = load_arrays(path, _FORMAT, _VERSION, {"name", "prior", "counts", "sums"})
                yield path, json.loads(str(stored["name"])), stored

    def _statistics(self, only: str | None = None) -> Iterator[tuple[str, Statistics]]:
        for path, name, stored in self._records(only):
            if not self._backgrounds.fit(stored):
                raise ValueError(
                    f"{name!r} in {self.folder} was enrolled under another prior; give that prior, or enrol again in a new folder"
                )
            try:
                yield name, self._backgrounds.statistics_in(stored)
            except (KeyError, ValueError) as error:
                raise ValueError(f"{path} is damaged: {error}") from None

    def seconds(self) -> dict[str, float]:
        """How much speech each name has."""
        totals: dict[str, float] = {}
        for _, name, stored in self._records():
            totals[name] = totals.get(name, 0) + float(stored["counts"].sum()) / FRAME_RATE
        return dict(sorted(totals.items()))

    @one_blas_thread()
    def add(
        self,
        name: str,
        recordings: Iterable[Given] | Given | None = None,
        sample_rate: float | None = None,
        *,
        channel: int | None = None,
        spans: Spans | None = None,
        result: Result | None = None,
        speaker: str | None = None,
    ) -> None:
        """Enrol a speaker, or add to one. If any recording is unusable, none is added.

        Args:
            recordings: One or several. A result that knows its sound needs none. The files of one recording's tracks
                make one entry, as in [["host.wav", "guest.wav"]].
            sample_rate: Of arrays of samples.
            channel: Take only this one, counted from 1.
            spans: Take only the speech between these starts and ends, in seconds.
            result: Take only one speaker of this diarization of the recording.
            speaker: That speaker.
        """
        name, recordings = tidy_name(name), _as_list(recordings, channel)
        check_channel(channel)
        selection = Selection(channel, None if spans is None else checked_spans(spans), result, speaker)
        if result is None and (speaker is not None or any(each is None for each in recordings)):
            raise ValueError("give one or more recordings, and with a speaker the result that has them")
        if result is not None and not isinstance(result, Result):
            raise TypeError(f"result must be a Diarization, as Diarization.load gives it; got {result!r:.60}")
        if not recordings:
            warn(f"no recordings were given, so nothing is added to {name}")
        if len(recordings) > 1 and (result is not None or spans is not None):
            raise ValueError("a result or a time range belongs to one recording, but several were given")
        earlier = []
        if self.folder.exists():
            next(self._statistics(), None)  # It refuses another prior.
            earlier = [statistics for _, statistics in self._statistics(name)]

        rule, labels, new = match_rule_of(self._prior), {}, {}
        for number, recording in enumerate(recordings, 1):
            label = str(
                path_of(recording) or (f"recording {number}" if len(recordings) > 1 else "the recording")
            )
            spectrogram, speech = selected_speech(recording, sample_rate, selection, self._prior, label)
            # The same speech gets the same file, so enrolling it twice changes nothing.
            part = b"" if spans is None and result is None else np.packbits(speech).tobytes()
            sound = _digest(spectrogram[::50].tobytes() + part)
            labels[sound], new[sound] = label, statistics_of(spectrogram, speech, self._backgrounds.mixtures)
            if rule:
                warn_of_other_voices(spectrogram, speech, self._prior, rule, label)
        if rule and new:
            warn_of_odd_recordings(name, list(labels.values()), list(new.values()), earlier, rule)

        self.folder.mkdir(parents=True, exist_ok=True)
        for sound, statistics in new.items():
            arrays = {"name": json.dumps(name), **self._backgrounds.arrays_of(statistics)}
            save_arrays(self.folder / f"{_digest(name.encode())}-{sound}.voice", _FORMAT, _VERSION, arrays)

    def remove(self, name: str) -> None:
        if not (paths := self._files(tidy_name(name))):
            raise ValueError(f"{name!r} is not enrolled in {self.folder}")
        for path in paths:
            path.unlink(missing_ok=True)

    def recognizer(self, claim: str | None = None) -> Recognizer:
        """Of the voices as they are now. With `claim`, that name must be among them."""
        if not (files := self._versions()):
            raise ValueError(f"no voices are enrolled in {self.folder}")
        if self._loaded is None or self._loaded[0] != files:
            parts: dict[str, list[Statistics]] = {}
            for name, statistics in self._statistics():
                parts.setdefault(name, []).append(statistics)
            self._loaded = files, Recognizer({name: added(own) for name, own in parts.items()}, self._prior)
        if claim is not None and claim not in self._loaded[1].names:
            raise ValueError(f"{claim!r} is not enrolled in {self.folder}")
        return self._loaded[1]

    @one_blas_thread()
    def identify(
        self,
        recording: Recording,
        *,
        closed_set: bool = False,
        claim: str | None = None,
        threshold: float | None = None,
        sample_rate: float | None = None,
        channel: int | None = None,
    ) -> Match:
        """The best voice if it scores `threshold` or more, or always with `closed_set`. With `claim`, only that one.

        By default the threshold rises with the number of voices, so that strangers get names no more often.
        """
        check_threshold(threshold)
        check_channel(channel)
        claim = None if claim is None else tidy_name(claim)
        least = -inf if closed_set else threshold
        return identify_with(self.recognizer(claim), recording, claim, least, sample_rate, channel)


KnownVoices = FilePath | Voices | Recognizer


def as_recognizer(voices: KnownVoices | None, prior: Prior) -> Recognizer | None:
    if voices is None or isinstance(voices, Recognizer):
        return voices
    return (voices if isinstance(voices, Voices) else Voices(voices, prior)).recognizer()
