"""Choosing how a recording's channels become one."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from diarizer.arrays.beamformer import Beamformer
from diarizer.arrays.delays import DelayMeter
from diarizer.arrays.geometry import Geometry
from diarizer.audio import Recording, read_audio, read_channels
from diarizer.audio.channels import mixed
from diarizer.audio.recording import label_of
from diarizer.features.recording import SteeredResponses
from diarizer.settings import Settings
from gmmspec import Array


class Downmix(NamedTuple):
    sound: Iterator[Array]  # Chunks of one channel.
    directions: Callable[[], SteeredResponses | None]  # To be called once all the sound has passed.


def downmix(
    recording: Recording, sample_rate: float | None, settings: Settings, geometry: Geometry | None
) -> Downmix:
    """A beam if the geometry is known, and otherwise the channel that was asked for or the mean of all."""
    if geometry is not None:
        beamformer = Beamformer(geometry, settings.backend, label_of(recording))
        return Downmix(beamformer.mono(geometry.read(recording, sample_rate)), beamformer.directions)
    if settings.channel is not None or settings.method == "paper":  # That method has no use for directions.
        return Downmix(read_audio(recording, settings.channel, sample_rate), lambda: None)
    meter = DelayMeter(settings.backend)
    return Downmix(mixed(meter.measure(read_channels(recording, sample_rate))), meter.directions)
