"""From sound to frames: log mel energies every 10 ms, cepstra, and embeddings of voices."""

from diarizer.features.cepstral import cepstra
from diarizer.features.filterbank import FRAME_RATE
from diarizer.features.recording import Features
from diarizer.features.spectrogram import Spectrogram

__all__ = ["FRAME_RATE", "Features", "Spectrogram", "cepstra"]
