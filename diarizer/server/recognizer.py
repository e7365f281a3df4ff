"""The server's one Whisper, in a process of its own."""

import threading
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache, partial

from threadpoolctl import threadpool_limits

from diarizer.result import Utterance
from diarizer.server.processes import Processes
from diarizer.server.system import lower_priority
from diarizer.settings import Settings
from diarizer.transcription.tape import Window
from diarizer.transcription.transcriber import hear
from diarizer.transcription.whisper import Whisper
from gmmspec import Array


def _prepare() -> None:
    threadpool_limits(1, "blas")  # Its threads would spin beside the model's own.
    # faster-whisper's progress bars would make a semaphore, which Python reports as leaked when this process leaves.
    with suppress(ImportError):  # `Whisper` says what to install.
        from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]

        tqdm.set_lock(threading.RLock())


@cache
def _whisper(settings: Settings) -> Whisper:
    """It is loaded by the first work and not by `_prepare`, whose errors would not reach the server."""
    whisper = Whisper(settings.model, settings.language, settings.backend)
    lower_priority()  # Only now, because the server waits for the model, and the machine may be busy.
    return whisper


def _languages(settings: Settings) -> list[str]:
    return _whisper(settings).languages


def _language_of(settings: Settings, sound: Array) -> str | None:
    return _whisper(settings).language_of(sound)


def _hear(settings: Settings, window: Window, language: str | None) -> list[Utterance]:
    said, _ = hear(_whisper(settings), window, language)
    return said


class WhisperProcess:
    def __init__(self, settings: Settings) -> None:
        self._settings = Settings(model=settings.model, language=settings.language, backend=settings.backend)
        self._process = Processes(1, _prepare)

    async def load(self) -> list[str]:
        """Returns the languages that it knows. A bad model or language raises ValueError."""
        try:
            return await self._process.run(partial(_languages, self._settings))
        except BrokenProcessPool:
            raise ValueError(
                "the process that loads the model died; is there enough memory for it?"
            ) from None

    async def language_of(self, sound: Array) -> str | None:
        return await self._process.run(partial(_language_of, self._settings, sound))

    async def hear(self, window: Window, language: str | None) -> list[Utterance]:
        return await self._process.run(partial(_hear, self._settings, window, language))

    def close(self) -> None:
        self._process.close(at_once=True)  # A large model can take a minute over words that nobody awaits.
