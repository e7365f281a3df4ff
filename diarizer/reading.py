"""From passing sound to the features that the later stages take."""

from typing import Any

from diarizer.features import Features
from diarizer.features.recording import SteeredResponses
from diarizer.features.spectrogram import GrowingSpectrogram
from diarizer.segmentation.network import Network
from diarizer.segmentation.tracks import TrackedFeatures, Tracker
from gmmspec import Array, BackendName


class FeatureReader:
    """It takes the spectrogram of one channel and runs any network on it, chunk by chunk."""

    def __init__(self, backend: BackendName, network: Network | None) -> None:
        self._spectrogram = GrowingSpectrogram(backend)
        self._tracker = network and Tracker(network.classifier())

    def add(self, chunk: Array) -> None:
        self._spectrogram.add(chunk)
        if self._tracker:
            self._tracker.add(chunk)

    def features(
        self, name: str, directions: SteeredResponses | None, source: tuple[Any, ...] | None
    ) -> Features:
        """To be called once, when all the sound has been added."""
        spectrogram = self._spectrogram.finished()
        if self._tracker:
            return TrackedFeatures(spectrogram, name, directions, source, tracks=self._tracker.tracks())
        return Features(spectrogram, name, directions, source)
