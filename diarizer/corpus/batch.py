"""One command's run over its recordings."""

from collections.abc import Callable, Mapping, Sequence

from diarizer.corpus.destination import Destinations, ResultFolder
from diarizer.corpus.jobs import Job
from diarizer.corpus.origins import digest_of
from diarizer.corpus.workers import Answer, deliver_all, outcomes
from diarizer.output.console import note


class Batch:
    """On Dask, where runs are long, it leaves out what an earlier run has `finished` in the folder.

    That run must have had the same recording, and the same `options`, which are plain values and paths.
    """

    def __init__(
        self,
        jobs: Sequence[Job],
        folder: ResultFolder | Destinations | None,
        workers: int | None,
        scheduler: str | None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        self._workers, self._scheduler = workers, scheduler
        self.on_dask = bool(workers or scheduler)
        self._folder = folder if self.on_dask else None
        # Taken now, since a recording may change while it is worked on.
        chosen = digest_of(options or {}) if self._folder else None
        self._origins = {job: digest_of({"recording": job.path, "options": chosen}) for job in jobs if chosen}
        self.finished: list[Job] = []
        self._pending: list[Job] = []
        for job in jobs:
            is_finished = self._folder and self._folder.was_made_from(job.name, self._origins[job])
            (self.finished if is_finished else self._pending).append(job)

    def _announce_replacements(self) -> None:
        if self._folder and (
            count := sum(self._folder.has_other_origin(job.name, self._origins[job]) for job in self._pending)
        ):
            note(
                f"replacing {count} result{'s' * (count > 1)} not known to come from the same recording and options"
            )

    def run(self, work: Callable[[Job], Answer], deliver: Callable[[Job, Answer], None]) -> int:
        """`work` may run elsewhere, and `deliver` runs here. Returns how many recordings failed."""

        def deliver_and_record(job: Job, answer: Answer) -> None:
            deliver(job, answer)
            if self._folder:
                self._folder.record_origin(job.name, self._origins[job])

        self._announce_replacements()
        return deliver_all(outcomes(work, self._pending, self._workers, self._scheduler), deliver_and_record)
