"""One command's run over its recordings."""

from collections.abc import Callable, Sequence

from diarizer.corpus.destination import Destinations, ResultFolder
from diarizer.corpus.jobs import Job
from diarizer.corpus.workers import Answer, deliver_all, outcomes


class Batch:
    """On Dask, where runs are long, it leaves out what an earlier run has `finished` in the folder."""

    def __init__(
        self,
        jobs: Sequence[Job],
        folder: ResultFolder | Destinations | None,
        workers: int | None,
        scheduler: str | None,
    ) -> None:
        self._workers, self._scheduler = workers, scheduler
        self.on_dask = bool(workers or scheduler)
        self.finished: list[Job] = []
        self._pending: list[Job] = []
        for job in jobs:
            is_finished = self.on_dask and folder is not None and folder.holds(job)
            (self.finished if is_finished else self._pending).append(job)

    def run(self, work: Callable[[Job], Answer], deliver: Callable[[Job, Answer], None]) -> int:
        """`work` may run elsewhere, and `deliver` runs here. Returns how many recordings failed."""
        return deliver_all(outcomes(work, self._pending, self._workers, self._scheduler), deliver)
