"""Whisper as a transcriber, by way of faster-whisper."""

import logging
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from diarizer.audio import RATE
from diarizer.result import Word
from gmmspec import Array, BackendName, default_threads
from gmmspec.files import FilePath

# The smallest size that is good in many languages. On two cores it still runs faster than the sound plays.
DEFAULT_MODEL = "small"
# Whisper's own thresholds: for how well its text compresses, its probability of no speech, and its log-probability.
_MOST_REPETITIVE, _SURE_OF_NO_SPEECH, _SURE_OF_WORDS = 2.4, 0.6, -1.0
_MOST_UNHEARD = 3  # Seconds after a window's last word.
_SHORTEST_WORD = 0.1  # Seconds.
_FILES = ("model.bin", "config.json", "tokenizer.json")
_CONVERTING = "convert it with ct2-transformers-converter, and give the folder as the model"


def _from_hub(name: str) -> Path:
    from faster_whisper import available_models, download_model

    if name not in available_models() and name.count("/") != 1:
        raise ValueError(
            f"the model {name} is no folder, no hub name, and none of {', '.join(available_models())}"
        )
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)  # It would print two lines for each attempt.
    try:
        # Asking the hub for a newer copy would make every run wait for the network.
        with suppress(OSError):
            if ((folder := Path(download_model(name, local_files_only=True))) / _FILES[0]).is_file():
                return folder
        return Path(download_model(name))
    except Exception as error:  # The errors of its HTTP library, which varies by version, come through too.
        raise ValueError(
            f"cannot download the model {name} ({type(error).__name__}); "
            "check its name and the connection, or give a folder with --model"
        ) from error
    finally:
        logger.setLevel(level)


@lru_cache(maxsize=1)
def _loaded(model: str, device: str, threads: int) -> Any:
    from faster_whisper import WhisperModel

    folder = Path(model) if Path(model).is_dir() else _from_hub(model)
    if absent := [name for name in _FILES if not (folder / name).is_file()]:
        raise ValueError(
            f"the model {model} has no {absent[0]}, so it is not in CTranslate2's format; {_CONVERTING}"
        )
    try:
        return WhisperModel(
            str(folder), device, compute_type="int8" if device == "cpu" else "auto", cpu_threads=threads
        )
    except Exception as error:  # Its tokenizer raises nothing more exact.
        raise ValueError(f"cannot load the model {model}: {error}") from error


class Whisper:
    """It can be sent to other processes, each of which loads the model once."""

    def __init__(
        self, model: FilePath | None = None, language: str | None = None, backend: BackendName = "auto"
    ) -> None:
        if not find_spec("faster_whisper"):
            raise ValueError("transcribing needs faster-whisper; install gmmspec with its transcribe extra")
        name = DEFAULT_MODEL if model is None else model
        self._name = str(Path(name).absolute()) if Path(name).is_dir() else str(name)
        self._device = "cuda" if backend == "cuda" else "cpu"
        if language not in (None, *(known := self.languages)):
            raise ValueError(
                f"the model {name} does not know the language {language}; it knows {' '.join(known)}"
            )

    @property
    def _model(self) -> Any:
        return _loaded(self._name, self._device, default_threads())

    @property
    def languages(self) -> list[str]:
        return list(self._model.supported_languages)

    def language_of(self, sound: Array) -> str:
        known = self.languages
        return str(known[0] if len(known) == 1 else self._model.detect_language(sound)[0])

    def __call__(self, sound: Array, language: str | None, /) -> list[Word]:
        """All of the sound is speech. So if Whisper stops early, as it does at its limit of tokens, it is asked again."""
        words: list[Word] = []
        reached = 0.0
        while more := self._words(sound[round(reached * RATE) :], language):
            words += [Word(word.start + reached, word.end + reached, word.text) for word in more]
            reached = max(words[-1].end, reached + 1)
            if reached > len(sound) / RATE - _MOST_UNHEARD:
                break
        return words

    def _words(self, sound: Array, language: str | None) -> list[Word]:
        from faster_whisper import BatchedInferencePipeline

        if len(sound) < _SHORTEST_WORD * RATE:
            return []
        # Unlike the model's own method, this decodes a window once, and invents nothing for its last moment.
        whole = [{"start": 0, "end": len(sound) / RATE}]
        found, _ = BatchedInferencePipeline(self._model).transcribe(
            sound, language=language, word_timestamps=True, clip_timestamps=whole
        )
        segments = list(found)
        if any(segment.compression_ratio > _MOST_REPETITIVE for segment in segments):
            # It is caught in a loop. That method gets out of one, by sampling.
            found, _ = self._model.transcribe(
                sound, language=language, word_timestamps=True, condition_on_previous_text=False
            )
            segments = list(found)
        return [
            Word(word.start, word.end, word.word)
            for segment in segments
            if segment.no_speech_prob <= _SURE_OF_NO_SPEECH or segment.avg_logprob > _SURE_OF_WORDS
            for word in segment.words
        ]
