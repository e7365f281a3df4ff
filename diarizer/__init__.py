"""Who spoke when."""

from diarizer.live.session import LiveTurn
from diarizer.live.stream import Stream
from diarizer.pipeline import diarize
from diarizer.recognition.store import Voices
from diarizer.recognition.words import WordRecognizer
from diarizer.result import Diarization
from diarizer.turns import DiarizationWarning, Turn, Utterance

__all__ = [
    "Diarization",
    "DiarizationWarning",
    "LiveTurn",
    "Stream",
    "Turn",
    "Utterance",
    "Voices",
    "WordRecognizer",
    "diarize",
]
