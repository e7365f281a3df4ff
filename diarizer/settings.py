"""What a user may choose, as plain data."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf, isnan
from numbers import Real
from os import PathLike
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from gmmspec import BackendName
from gmmspec.files import FilePath

Method = Literal["bayes", "paper"]
SegmenterName = Literal["mixtures", "neural"]
Channels = Literal["separate", "mixed"]
# A file, or what a recognizer has returned.
Transcript = FilePath | Mapping[str, Any]
Spans = Iterable[tuple[float, float]]  # Starts and ends, in seconds.
Regions = FilePath | Spans

_MOST_SPEAKERS = 100


def _is_counting_number(value: object) -> bool:
    return isinstance(value, int | np.integer) and int(value) > 0


def checked_spans(spans: Spans) -> Spans:
    """As a tuple, because an iterator would serve only the first recording."""
    try:
        pairs = tuple((start, end) for start, end in spans)
        impossible = [(start, end) for start, end in pairs if not 0 <= start <= end < inf]
    except (TypeError, ValueError) as error:
        raise ValueError("speech must be a file, or pairs of seconds such as [(0, 2.5), (4, 9)]") from error
    if impossible:
        raise ValueError("a speech region cannot run from {} to {}".format(*impossible[0]))
    return pairs


def check_channel(channel: object) -> None:
    if channel is not None and not _is_counting_number(channel):
        raise ValueError(f"there is no channel {channel!r}; give a whole number, counted from 1")


def check_threshold(threshold: object) -> None:
    if threshold is not None and (not isinstance(threshold, Real) or isnan(threshold)):
        raise ValueError(f"the threshold must be a number, got {threshold!r:.40}")


def _language_code(language: object) -> str:
    """Without any region, so that "en-US" and "EN" give "en"."""
    if not isinstance(language, str) or not (code := re.match(r"([a-z]{2,3})($|[-_])", language.lower())):
        raise ValueError(f"give the language by its code, such as en or de; got {language!r}")
    return code[1]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The choices of `diarize`. They are checked here, but the files that they name only when those are read.

    Args:
        method: "bayes", or "paper" for that of Gonina et al. By default the former, except for feature files.
        speakers: Their number, if it is known.
        min_speakers: The fewest that there can be.
        max_speakers: The most that there can be.
        speech: Known speech regions: an RTTM, UEM, lab or Kaldi file, a folder of them, or
            pairs of start and end in seconds.
        segmenter: "mixtures", or "neural", which also finds overlap and needs the extra of that name.
            By default the former, unless there is a `segmenter_model`.
        segmenter_model: The neural segmenter's ONNX file, or a folder with it. By default it is downloaded.
        channel: The one to use, counted from 1. By default all are used.
        channels: "separate" treats each channel or track on its own, and "mixed" never does. By default they are
            separate if each holds a party of its own.
        array: A JSON file with the microphones' positions, or those positions, to beamform and use direction.
        prior: A file that `diarize train` wrote.
        voices: A folder of enrolled voices, whose names the known speakers then get.
        threshold: The least score that gets one of those names. By default it follows from their number.
        transcript: Subtitles or a recognizer's output, as a file or a dict, to get who said what.
        transcribe: Get who said what from Whisper, which needs the extra of this name. The next two imply it.
        model: Whisper's size, or the hub name or folder of a model in CTranslate2's format.
        language: Its code, such as "en". By default it is recognized.
        backend: Where the mixtures run, as for `gmmspec.GMM`.
    """

    method: Method | None = None
    speakers: int | None = None
    min_speakers: int | None = None
    max_speakers: int | None = None
    speech: Regions | None = None
    segmenter: SegmenterName | None = None
    segmenter_model: FilePath | None = None
    channel: int | None = None
    channels: Channels | None = None
    array: FilePath | ArrayLike | None = None
    prior: FilePath | None = None
    voices: FilePath | None = None
    threshold: float | None = None
    transcript: Transcript | None = None
    transcribe: bool = False
    model: FilePath | None = None
    language: str | None = None
    backend: BackendName = "auto"

    def __post_init__(self) -> None:
        if self.method is not None and self.method not in get_args(Method):
            raise ValueError(f"method must be {' or '.join(get_args(Method))}, got {self.method!r}")
        if self.segmenter is not None and self.segmenter not in (names := get_args(SegmenterName)):
            raise ValueError(f"segmenter must be {' or '.join(names)}, got {self.segmenter!r}")
        if self.segmenter == "mixtures" and self.segmenter_model is not None:
            raise ValueError("a segmenter model is for the neural segmenter, not for the mixtures")
        if self.backend not in (backends := get_args(BackendName)):
            raise ValueError(f"backend must be one of {', '.join(backends)}; got {self.backend!r}")
        for count in (self.speakers, self.min_speakers, self.max_speakers):
            if count is not None and not (_is_counting_number(count) and count <= _MOST_SPEAKERS):
                raise ValueError(
                    f"a number of speakers must be a whole number from 1 to {_MOST_SPEAKERS}, got {count!r}"
                )
        if self.fewest > self.most:
            raise ValueError(f"there cannot be at least {self.fewest} speakers and at most {self.most}")
        check_channel(self.channel)
        if self.channel is not None and self.array is not None:
            raise ValueError("an array needs all channels; give a channel or an array, not both")
        if self.channels is not None and self.channels not in (ways := get_args(Channels)):
            raise ValueError(f"channels must be {' or '.join(ways)}, got {self.channels!r}")
        if self.channels == "separate" and (self.channel is not None or self.array is not None):
            raise ValueError("channels cannot be separate if you give one channel or an array")
        check_threshold(self.threshold)
        if self.transcribes and self.transcript is not None:
            raise ValueError("give a transcript or have one made, not both")
        if self.language is not None:
            object.__setattr__(self, "language", _language_code(self.language))
        if self.speech is not None and not isinstance(self.speech, str | PathLike):
            object.__setattr__(self, "speech", checked_spans(self.speech))

    @property
    def is_neural(self) -> bool:
        """Whether the neural segmenter is asked for, by its name or by its model."""
        return self.segmenter == "neural" or self.segmenter_model is not None

    @property
    def transcribes(self) -> bool:
        """Whether words are to be recognized, which a model or a language implies."""
        return bool(self.transcribe) or self.model is not None or self.language is not None

    @property
    def fewest(self) -> int:
        """The least number of speakers that the settings allow."""
        return max(self.speakers or 1, self.min_speakers or 1)

    @property
    def most(self) -> float:
        """The greatest number of speakers that the settings allow, which may be infinite."""
        return min(self.speakers or inf, self.max_speakers or inf)


def as_settings(settings: Settings | None) -> Settings:
    """The ones given, or the defaults."""
    if not isinstance(settings, Settings | None):
        raise TypeError(
            f"settings must be a diarizer.Settings, got {settings!r:.60}; give anything else by keyword"
        )
    return settings or Settings()


def check_own_stage(stage: object, name: str, settings: Settings, rival: str) -> None:
    """A stage of the user's own must be callable, and excludes the setting that it takes the place of."""
    if stage is not None and not callable(stage):
        raise ValueError(f"{name} must be a function or a class, got an instance of {type(stage).__name__}")
    if stage is not None and getattr(settings, rival) is not None:
        raise ValueError(f"give {name} or {rival}, not both")
