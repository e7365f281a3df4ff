"""Sound: any recording to float32 samples at 16 kHz."""

from diarizer.audio.reader import read_audio, read_channels
from diarizer.audio.recording import RATE, Recording, sound_files

__all__ = ["RATE", "Recording", "read_audio", "read_channels", "sound_files"]
