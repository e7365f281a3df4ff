"""Enrolled voices in a folder.

Each enrolled recording is a file of its own that arrives by rename and is never changed. So no crash,
and no second writer, can lose one. File names are digests, so any name is safe.
"""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path

import numpy as np

from diarizer.audio import Recording, read_audio
from diarizer.audio.recording import path_of
from diarizer.features import FRAME_RATE, Spectrogram
from diarizer.prior import Prior, as_prior
from diarizer.recognition.speakers import THRESHOLD, Enrolment, Match, Recognizer, enrolment_of
from diarizer.segmentation.speech import find_speech
from diarizer.text import UNSTORABLE, one_line
from gmmspec import Array
from gmmspec.files import FilePath, load_arrays, save_arrays

_FORMAT, _VERSION = "gmmspec enrolled voice", 1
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


def _speech_of(recording: Recording, prior: Prior, sample_rate: float | None) -> tuple[Spectrogram, Array]:
    spectrogram = Spectrogram(read_audio(recording, sample_rate=sample_rate))
    return spectrogram, find_speech(spectrogram, prior)


def identify_with(
    recognizer: Recognizer,
    recording: Recording,
    claim: str | None,
    threshold: float,
    sample_rate: float | None = None,
) -> Match:
    spectrogram, speech = _speech_of(recording, recognizer.prior, sample_rate)
    must_answer = threshold == -inf or len(speech) < _SHORT_CLIP
    if must_answer and len(speech) and not speech.any() and np.ptp(spectrogram[::10]) > 0:
        speech[:] = True  # The detector needs some context, which a short clip lacks.
    return recognizer.match(spectrogram, speech, claim, threshold) if speech.any() else Match(None, -inf)


class Voices:
    """The voices enrolled in a folder, under the shipped prior or the one in the file `prior`."""

    def __init__(self, folder: FilePath, prior: FilePath | Prior | None = None) -> None:
        self.folder, self._prior = Path(folder), as_prior(prior)
        self._loaded: tuple[list[Path], Recognizer] | None = None

    def _files(self, pattern: str = "*") -> list[Path]:
        if not self.folder.is_dir():
            raise ValueError(f"{self.folder} is not a folder of enrolled voices")
        return sorted(path for path in self.folder.glob(f"{pattern}.voice") if not path.name.startswith("."))

    def _records(self, same_prior: bool) -> Iterator[tuple[str, Enrolment]]:
        for path in self._files():
            with suppress(FileNotFoundError):  # Somebody has just removed it.
                stored = load_arrays(path, _FORMAT, _VERSION, {"name", "prior", "counts", "sums"})
                name = json.loads(str(stored["name"]))
                if same_prior and str(stored["prior"]) != self._prior.digest:
                    raise ValueError(
                        f"{name!r} in {self.folder} was enrolled under another prior; give that prior, or enrol again in a new folder"
                    )
                yield name, Enrolment(stored["counts"], stored["sums"])

    def seconds(self) -> dict[str, float]:
        """How much speech each name has."""
        totals: dict[str, float] = {}
        for name, enrolment in self._records(same_prior=False):
            totals[name] = totals.get(name, 0) + float(enrolment.counts.sum()) / FRAME_RATE
        return dict(sorted(totals.items()))

    def add(self, name: str, recordings: Sequence[Recording], sample_rate: float | None = None) -> None:
        """Enrol a speaker, or add to one. If any recording is unusable, none is added."""
        name, enrolments = tidy_name(name), []
        if self.folder.exists():
            next(self._records(same_prior=True), None)
        for recording in recordings:
            spectrogram, speech = _speech_of(recording, self._prior, sample_rate)
            if not speech.any():
                raise ValueError(f"no speech found in {path_of(recording) or 'a recording'}")
            # The same sound gets the same file, so enrolling it twice changes nothing.
            enrolments.append(
                (_digest(spectrogram[::50].tobytes()), enrolment_of(spectrogram, speech, self._prior))
            )
        self.folder.mkdir(parents=True, exist_ok=True)
        for sound, enrolment in enrolments:
            arrays = {"name": json.dumps(name), "prior": self._prior.digest, **enrolment._asdict()}
            save_arrays(self.folder / f"{_digest(name.encode())}-{sound}.voice", _FORMAT, _VERSION, arrays)

    def remove(self, name: str) -> None:
        if not (paths := self._files(f"{_digest(tidy_name(name).encode())}-*")):
            raise ValueError(f"{name!r} is not enrolled in {self.folder}")
        for path in paths:
            path.unlink(missing_ok=True)

    def recognizer(self, claim: str | None = None) -> Recognizer:
        """Of the voices as they are now. With `claim`, that name must be among them."""
        if not (files := self._files()):
            raise ValueError(f"no voices are enrolled in {self.folder}")
        if self._loaded is None or self._loaded[0] != files:
            voices: dict[str, Enrolment] = {}
            for name, more in self._records(same_prior=True):
                voices[name] = Enrolment(*map(np.add, voices[name], more)) if name in voices else more
            self._loaded = files, Recognizer(voices, self._prior)
        if claim is not None and claim not in self._loaded[1].names:
            raise ValueError(f"{claim!r} is not enrolled in {self.folder}")
        return self._loaded[1]

    def identify(
        self,
        recording: Recording,
        *,
        closed_set: bool = False,
        claim: str | None = None,
        threshold: float = THRESHOLD,
        sample_rate: float | None = None,
    ) -> Match:
        """The best voice if it scores `threshold` or more, or always with `closed_set`. With `claim`, only that one."""
        claim = None if claim is None else tidy_name(claim)
        return identify_with(
            self.recognizer(claim), recording, claim, -inf if closed_set else threshold, sample_rate
        )


def as_recognizer(voices: FilePath | Recognizer | None, prior: Prior) -> Recognizer | None:
    return voices if voices is None or isinstance(voices, Recognizer) else Voices(voices, prior).recognizer()
