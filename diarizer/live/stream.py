"""The streaming diarizer, for one stream in this thread."""

from numpy.typing import ArrayLike

from diarizer.audio import RATE
from diarizer.audio.pcm import Converter
from diarizer.live.review import Review, review
from diarizer.live.session import LiveTurn, Session, advance
from diarizer.output.diarization import Diarization
from diarizer.pipeline import Pipeline
from diarizer.prior import Prior
from diarizer.recognition.store import KnownVoices
from diarizer.settings import Settings
from gmmspec import BackendName, one_blas_thread
from gmmspec.files import FilePath


class Stream:
    """Who is speaking, at most two seconds after the sound, in memory that does not grow beyond its turns.

    Args:
        sample_rate: Of the samples that `feed` will get, in hertz.
        channels: How many they have. They are mixed.
        voices: A folder of enrolled voices.
        threshold: The least score that gets one of their names.
        prior: A file that `diarize train` wrote.
        backend: Where the mixtures run.
    """

    def __init__(
        self,
        sample_rate: float = RATE,
        channels: int = 1,
        *,
        voices: KnownVoices | None = None,
        threshold: float | None = None,
        prior: FilePath | Prior | None = None,
        backend: BackendName = "auto",
    ) -> None:
        self._converter = Converter(sample_rate, channels)
        self._session = Session(
            Pipeline(Settings(threshold=threshold, backend=backend), prior=prior, voices=voices)
        )
        self._result: Diarization | None = None

    @one_blas_thread()
    def feed(self, samples: ArrayLike | bytes) -> list[LiveTurn]:
        """Take sound of any length, as (samples,), (samples, channels) or 16-bit PCM, and return what is newly known."""
        turns = []
        for sound in self._converter.convert(samples):
            self._session.add(sound)
            turns += self._catch_up()
        return turns

    @one_blas_thread()
    def flush(self) -> list[LiveTurn]:
        """End the sound, and return the turns of its last two seconds."""
        self._session.end(self._converter.drain())
        return self._catch_up()

    @one_blas_thread()
    def finish(self) -> Diarization:
        """End the sound, and return the final answer, in which speakers keep their labels or have their names."""
        if self._result is None:
            self.flush()
            self._result = self._session.conclude(self._review())
        return self._result

    def _review(self) -> Review | None:
        return review(self._session.snapshot(), self._session.pipeline)

    def _catch_up(self) -> list[LiveTurn]:
        turns = []
        while self._session.ready:
            turns += advance([self._session])[0]
            if self._session.wants_review:
                self._session.adopt(self._review())
        return turns
