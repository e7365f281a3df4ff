"""The server's two kinds of worker, after Kim and Lane (2016): one scores all streams together, and one reviews.

A stream waits for its step before it asks for another, so it has at most one place in each queue, and one that
sends faster than it is served is held back by its own socket.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from diarizer.audio import RATE
from diarizer.live.review import Review, Snapshot, review
from diarizer.live.session import LiveTurn, Session, advance
from diarizer.pipeline import Pipeline
from diarizer.server.processes import Processes
from diarizer.server.system import lower_priority
from diarizer.settings import Settings
from gmmspec import default_threads

_MOST_REVIEWERS = 4


def quiet_threads(count: int) -> ThreadPoolExecutor:
    """Threads whose kernels use no further ones. Their calls are too short to share, and the cores are busy."""
    return ThreadPoolExecutor(count, initializer=threadpool_limits, initargs=(1,))


class Scorer:
    """Whatever has queued up while one batch ran makes the next, so batches grow just as the load does."""

    def __init__(self, most_streams: int, most_batch: int) -> None:
        self._queue: asyncio.Queue[tuple[Session, asyncio.Future[list[LiveTurn]]]] = asyncio.Queue(
            most_streams
        )
        self._most_batch, self.batches, self.steps = most_batch, 0, 0

    @property
    def waiting(self) -> int:
        return self._queue.qsize()

    async def step(self, session: Session) -> list[LiveTurn]:
        turns: asyncio.Future[list[LiveTurn]] = asyncio.Future()
        await self._queue.put((session, turns))
        return await turns

    async def _score_batch(self, thread: ThreadPoolExecutor) -> None:
        batch = [await self._queue.get()]
        batch += [self._queue.get_nowait() for _ in range(min(self.waiting, self._most_batch - 1))]
        scoring = asyncio.get_running_loop().run_in_executor(
            thread, advance, [session for session, _ in batch]
        )
        await asyncio.wait([scoring])
        self.batches, self.steps = self.batches + 1, self.steps + len(batch)
        for index, (_, turns) in enumerate(batch):
            if turns.cancelled():
                continue
            if error := scoring.exception():
                turns.set_exception(error)
            else:
                turns.set_result(scoring.result()[index])

    async def run(self) -> None:
        with quiet_threads(1) as thread:
            while True:
                await self._score_batch(thread)


_reviewer_pipeline: Pipeline


def _start_reviewer(settings: Settings) -> None:
    global _reviewer_pipeline
    lower_priority()
    _reviewer_pipeline = Pipeline(settings)
    threadpool_limits(1)


def _review(snapshot: Snapshot) -> Review | None:
    return review(snapshot, _reviewer_pipeline)


class Reviewers:
    """Processes of the lowest priority. As threads they would hold the GIL while live steps wait."""

    def __init__(self, settings: Settings) -> None:
        # The prior goes by its path. Its arrays would fill the pipe, and block the server while a process starts.
        settings = replace(settings, voices=None, threshold=None)  # A review names nobody.
        self.count, self.busy = min(default_threads(), _MOST_REVIEWERS), 0
        self._processes = Processes(self.count, partial(_start_reviewer, settings))

    @property
    def have_time(self) -> bool:
        """For a review that can be done without. Those leave one process for the others."""
        return self.busy < max(1, self.count - 1)

    def review(self, snapshot: Snapshot) -> asyncio.Task[Review | None]:
        def finished(_: object) -> None:
            self.busy -= 1

        self.busy += 1
        task = asyncio.create_task(self._processes.run(partial(_review, snapshot)))
        task.add_done_callback(finished)
        return task

    def close(self) -> None:
        """Nobody waits for a review any more, though one that warms up may still run."""
        self._processes.close(at_once=True)


def warmed_session(pipeline: Pipeline) -> Session:
    """Compile and load the kernels of the live steps now, and not while streams wait."""
    session = Session(pipeline)
    session.add(np.random.default_rng(0).normal(0, 0.1, 4 * RATE).astype(np.float32))
    while session.ready:
        advance([session])
    return session


async def warm_reviewers(session: Session, reviewers: Reviewers) -> None:
    """Likewise for the reviews. On a busy machine their low priority can make that take minutes."""
    snapshot = session.snapshot()
    as_speech = snapshot._replace(examples=len(snapshot.spectrogram))
    found, *_ = await asyncio.gather(*(reviewers.review(as_speech) for _ in range(reviewers.count)))
    await asyncio.to_thread(session.adopt, found)
    await asyncio.to_thread(session.conclude, found)
