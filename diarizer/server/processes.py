"""Processes of the lowest priority, which are started again if one dies, and which leave with the server."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import TypeVar

LOWEST_PRIORITY = 19

Value = TypeVar("Value")


def _start(lifeline: Connection, prepare: Callable[[], object]) -> None:
    os.nice(LOWEST_PRIORITY)  # First of all, because a thread keeps the priority that it was born with.
    os.setpgrp()  # Out of reach of a signal to the server's group.

    def leave_with_the_server() -> None:
        lifeline.poll(None)  # Nothing is ever sent, so this returns when the server's end closes.
        os._exit(1)

    threading.Thread(target=leave_with_the_server, daemon=True).start()
    prepare()


def _submitted(pool: ProcessPoolExecutor, work: Callable[[], Value]) -> asyncio.Future[Value]:
    """A process that this starts is born deaf to Ctrl-C, after which the final answers are still owed."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return asyncio.wrap_future(pool.submit(work))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Processes:
    """Each calls `prepare` once. That and the work must be such that they can be pickled."""

    def __init__(self, count: int, prepare: Callable[[], object]) -> None:
        self._count, self._prepare = count, prepare
        self._their_end, self._our_end = multiprocessing.Pipe(duplex=False)
        self._pool = self._new_pool()

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            self._count, multiprocessing.get_context("spawn"), _start, (self._their_end, self._prepare)
        )

    async def run(self, work: Callable[[], Value]) -> Value:
        """It is tried a second time if the system has killed a process."""
        pool = self._pool
        try:
            return await _submitted(pool, work)
        except BrokenProcessPool:
            if pool is self._pool:  # Or other work has replaced it already.
                self._pool = self._new_pool()
            return await _submitted(self._pool, work)

    def close(self, at_once: bool = False) -> None:
        """Work that has begun is finished, unless `at_once`."""
        if at_once:
            self._our_end.close()
        self._pool.shutdown(cancel_futures=True)
        self._our_end.close()
        self._their_end.close()
