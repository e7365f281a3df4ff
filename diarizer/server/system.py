"""Priorities and signals, in which Windows differs from the other systems."""

import asyncio
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

LOWEST_PRIORITY = 19

if sys.platform == "win32":
    # What starts a process that Ctrl-C in the server's terminal does not reach.
    APART: dict[str, Any] = {
        "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.IDLE_PRIORITY_CLASS
    }

    def lower_priority(process: int | None = None) -> None:
        """Of this process, by default. One that is started `APART` has the lowest already."""
        if process is None:
            this_process = ctypes.c_void_p(-1)
            ctypes.windll.kernel32.SetPriorityClass(this_process, subprocess.IDLE_PRIORITY_CLASS)

    def leave_the_group() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    def kill(process: asyncio.subprocess.Process) -> None:
        process.kill()

    @contextmanager
    def ctrl_c_held_back() -> Iterator[None]:
        yield

    def on_signal(number: int, handler: Callable[[], object] | None) -> None:
        loop = asyncio.get_running_loop()
        usual = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
        signal.signal(number, (lambda *_: loop.call_soon_threadsafe(handler)) if handler else usual)

else:
    APART: dict[str, Any] = {"process_group": 0}

    def lower_priority(process: int | None = None) -> None:
        """Of this process, by default. On Linux each thread has a priority of its own."""
        process = process or os.getpid()
        threads = [int(path.name) for path in Path(f"/proc/{process}/task").glob("*")]
        for each in threads or [process]:
            with suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PROCESS, each, LOWEST_PRIORITY)

    def leave_the_group() -> None:
        """Go out of the reach of a signal to the server's group."""
        os.setpgrp()

    def kill(process: asyncio.subprocess.Process) -> None:
        """`process.kill` could reap it behind asyncio's back, which would then print a warning."""
        os.kill(process.pid, signal.SIGKILL)

    @contextmanager
    def ctrl_c_held_back() -> Iterator[None]:
        """A process that is started meanwhile is born deaf to it."""
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def on_signal(number: int, handler: Callable[[], object] | None) -> None:
        """Have the running loop call the handler. None gives the signal its usual effect again."""
        if handler:
            asyncio.get_running_loop().add_signal_handler(number, handler)
        else:
            asyncio.get_running_loop().remove_signal_handler(number)
