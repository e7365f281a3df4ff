"""Microphone arrays: where sounds come from, and each of them alone."""

from diarizer.arrays.music import Source, locate, track
from diarizer.arrays.separation import separate

__all__ = ["Source", "locate", "separate", "track"]
