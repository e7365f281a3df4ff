"""`review` as the first release had it, with a prior and a backend where it now takes a pipeline."""

from functools import wraps

from diarizer.live import review as module
from diarizer.live.review import Review, Snapshot
from diarizer.pipeline import Pipeline
from diarizer.prior import Prior
from diarizer.settings import Settings
from gmmspec import BackendName


def keep_old_review() -> None:
    """The name is still in use, so it cannot lead to an adapter. One function has to take both kinds of call."""
    present_review = module.review

    def review(
        snapshot: Snapshot,
        pipeline: Pipeline | Prior | None = None,
        backend: BackendName = "auto",
        *,
        prior: Prior | None = None,
    ) -> Review | None:
        if not isinstance(pipeline, Pipeline):
            pipeline = Pipeline(Settings(backend=backend), prior=pipeline or prior)
        return present_review(snapshot, pipeline)

    module.review = wraps(present_review)(review)
