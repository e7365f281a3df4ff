"""Functions and classes of the first release whose successors take other arguments."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from diarizer.arrays import spatial_model
from diarizer.arrays.beamformer import Beamformer
from diarizer.arrays.delays import DelayMeter, nearness_of_delays
from diarizer.arrays.geometry import Geometry
from diarizer.arrays.locations import Locations
from diarizer.audio import Recording, read_channels
from diarizer.audio.channels import mix, mixed, polarities
from diarizer.cluster import SpeakerModel
from diarizer.corpus import destination
from diarizer.corpus.jobs import Job
from diarizer.features import Features, Spectrogram
from diarizer.features.embedding import Blocks
from diarizer.features.recording import SteeredResponses
from diarizer.live.frontend import FrontEnd
from diarizer.live.memory import Memory
from diarizer.live.review import cepstral_offset
from diarizer.output.formats import FORMATS
from diarizer.pipeline import Pipeline
from diarizer.prior import Prior, as_prior
from diarizer.recognition.speakers import Recognizer
from diarizer.settings import Method, Settings
from diarizer.speakers import bayes
from gmmspec import Array, BackendName

SUFFIXES = {name: format.suffix for name, format in FORMATS.items()}
COMBINABLE = tuple(name for name, format in FORMATS.items() if format.write_several)
USUAL_CEPSTRUM = as_prior(None).usual_cepstrum


def speaker_model(
    spectrogram: Spectrogram,
    speech: Array,
    method: Method,
    prior: Prior,
    fewest: int = 1,
    backend: BackendName = "auto",
    signatures: SteeredResponses | None = None,
) -> SpeakerModel[Any]:
    pipeline = Pipeline(Settings(method=method, min_speakers=fewest, backend=backend), prior=prior)
    return pipeline.speaker_model(Features(spectrogram, directions=signatures), speech)


def speaker_range(speakers: int | None, fewest: int | None, most: int | None) -> tuple[int, float]:
    settings = Settings(speakers=speakers, min_speakers=fewest, max_speakers=most)
    return settings.fewest, settings.most


def check_channels(channel: int | None, array: Any) -> None:
    Settings(channel=channel, array=array)


def mono(samples: Array, signs: Array) -> tuple[Array, Array]:
    signs = polarities(samples, signs)
    return mix(samples, signs), signs


def live_offset(mean: Array) -> Array:
    return cepstral_offset(mean, USUAL_CEPSTRUM)


def models(prior: Prior, recognizer: Recognizer | None, backend: BackendName) -> Pipeline:
    return Pipeline(Settings(backend=backend), prior=prior, voices=recognizer)


def model_options(prior: Path | None, voices: Path | None, backend: BackendName) -> Settings:
    return Settings(prior=prior, voices=voices, backend=backend)


def reviewers(prior: Path | None, backend: BackendName) -> Any:
    from diarizer.server.workers import Reviewers  # It needs the serve extra, and the other adapters do not.

    return Reviewers(Settings(prior=prior, backend=backend))


async def warm_up(models: Any, reviewers: Any) -> None:
    from diarizer.server.workers import warm_reviewers, warmed_session

    await warm_reviewers(warmed_session(models), reviewers)


def nearness(geometry: Geometry | None, places: int) -> Array:
    return nearness_of_delays(places) if geometry is None else Beamformer(geometry, "auto").nearness()


class Ear(FrontEnd):
    def __init__(self, memory: Memory) -> None:
        super().__init__(memory, USUAL_CEPSTRUM, as_prior(None).speech_rule)


class Destination(destination.Destination):
    def holds(self, job: Job) -> bool:
        return self.folder is not None and self.folder.holds(job)


class BayesModel(bayes.BayesModel):
    def __init__(
        self,
        blocks: Blocks,
        spread: Array,
        fewest: int = 1,
        backend: BackendName = "auto",
        clean: Array | None = None,
    ) -> None:
        super().__init__(blocks, spread, as_prior(None).merge_rule, fewest, backend, clean)


class SeatedModel(spatial_model.SpatialModel):
    def __init__(
        self, blocks: Blocks, seats: Locations, spread: Array, fewest: int = 1, backend: BackendName = "auto"
    ) -> None:
        super().__init__(blocks, seats, spread, as_prior(None).merge_rule, fewest, backend)


class Listener:
    def __init__(self, geometry: Geometry | None, backend: BackendName) -> None:
        self._geometry = geometry
        self._meter, self._beamformer = (
            DelayMeter(backend),
            Beamformer(geometry, backend) if geometry else None,
        )

    def sound(self, recording: Recording, sample_rate: float | None) -> Iterator[Array]:
        if self._geometry and self._beamformer:
            return self._beamformer.mono(self._geometry.read(recording, sample_rate))
        return mixed(self._meter.measure(read_channels(recording, sample_rate)))

    def signatures(self) -> SteeredResponses | None:
        return (self._beamformer or self._meter).directions()
