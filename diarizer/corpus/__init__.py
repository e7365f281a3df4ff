"""Many recordings: finding them, working through them here or on Dask, and storing their results."""

from diarizer.corpus.workers import Outcome, deliver_all, outcomes

__all__ = ["Outcome", "deliver_all", "outcomes"]
