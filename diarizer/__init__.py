"""Who spoke when."""

from diarizer.cluster import SpeakerModel
from diarizer.compat import keep_old_programs_working
from diarizer.corpus.people import link
from diarizer.features import Features
from diarizer.live.session import LiveTurn
from diarizer.live.stream import Stream
from diarizer.output.diarization import Diarization
from diarizer.pipeline import Pipeline, diarize
from diarizer.recognition.embeddings import Embedding
from diarizer.recognition.scores import compare
from diarizer.recognition.store import Voices
from diarizer.recognition.words import WordRecognizer
from diarizer.result import DiarizationWarning, Turn, Utterance, Word
from diarizer.segmentation.custom import Segmenter
from diarizer.settings import Settings
from diarizer.speakers.custom import SpeakerModelFactory
from diarizer.transcription.transcriber import Transcriber

__all__ = [
    "Diarization",
    "DiarizationWarning",
    "Embedding",
    "Features",
    "LiveTurn",
    "Pipeline",
    "Segmenter",
    "Settings",
    "SpeakerModel",
    "SpeakerModelFactory",
    "Stream",
    "Transcriber",
    "Turn",
    "Utterance",
    "Voices",
    "Word",
    "WordRecognizer",
    "compare",
    "diarize",
    "link",
]

keep_old_programs_working()
