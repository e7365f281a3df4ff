"""The pipeline for each new stream or upload, which knows the voices that are enrolled at that moment."""

import threading
from collections.abc import Callable
from dataclasses import replace

from diarizer.pipeline import Pipeline
from diarizer.recognition.store import Voices
from diarizer.settings import Settings
from gmmspec.console import EXPECTED_ERRORS, explain


class Pipelines:
    """All of them share one prior. The folder of voices may be empty, since people can be enrolled later."""

    def __init__(self, settings: Settings, note: Callable[[str], None]) -> None:
        self._settings, self._note, self._lock = settings, note, threading.Lock()
        folder = settings.voices
        self.plain = Pipeline(settings if folder is None else replace(settings, voices=None, threshold=None))
        self._voices = None if folder is None else Voices(folder, self.plain.prior)
        self._latest, self._last_fault = self._loaded(), ""

    def _loaded(self) -> Pipeline:
        if self._voices is None or self._voices.is_empty():
            return self.plain
        return Pipeline(self._settings, prior=self.plain.prior, voices=self._voices)

    def current(self) -> Pipeline:
        """It may read files. If they cannot be used, streams go on with the voices that were read last."""
        with self._lock:
            try:
                self._latest, self._last_fault = self._loaded(), ""
            except EXPECTED_ERRORS as error:
                if (fault := explain(error)) != self._last_fault:
                    self._note(f"{fault}; streams keep the voices from before")
                self._last_fault = fault
            return self._latest
