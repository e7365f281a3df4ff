"""Processes that are started again if one dies, and that leave with the server."""

import asyncio
import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import TypeVar

from diarizer.server.system import ctrl_c_held_back, leave_the_group

Value = TypeVar("Value")


def _start(lifeline: Connection, prepare: Callable[[], object]) -> None:
    leave_the_group()

    def leave_with_the_server() -> None:
        lifeline.poll(None)  # Nothing is ever sent, so this returns when the server's end closes.
        os._exit(1)

    threading.Thread(target=leave_with_the_server, daemon=True).start()
    prepare()


def _submitted(pool: ProcessPoolExecutor, work: Callable[[], Value]) -> asyncio.Future[Value]:
    """A process that this starts must outlive Ctrl-C, after which the final answers are still owed."""
    with ctrl_c_held_back():
        return asyncio.wrap_future(pool.submit(work))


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
