"""Telling the user how a fit is going."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

# It gets the iteration's number and the mean log-likelihood.
ProgressCallback = Callable[[int, float], object]


class FitProgress:
    """Follows one run of EM: with scikit-learn's `verbose` lines, and with a bar or a callback."""

    def __init__(
        self, start: int, steps: int, verbose: int, interval: int, progress: bool | ProgressCallback
    ) -> None:
        self._verbose, self._interval = verbose, interval
        self._callback = progress if callable(progress) else None
        self._began = self._last_line = time.perf_counter()
        self._lower_bound = -float("inf")
        self._bar: Progress | None = None
        if verbose:
            print(f"Initialization {start}")
        if progress and not callable(progress):
            from rich import console
            from rich import progress as bars

            self._bar = bars.Progress(console=console.Console(stderr=True))
            self._task = self._bar.add_task("starting", total=steps)

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def __call__(self, iteration: int, lower_bound: float) -> None:
        change, self._lower_bound = lower_bound - self._lower_bound, lower_bound
        if self._callback:
            self._callback(iteration, lower_bound)
        if self._bar:
            self._bar.update(
                self._task, advance=1, description=f"step {iteration}, lower bound {lower_bound:.4f}"
            )
        if self._verbose and iteration % self._interval == 0:
            before, self._last_line = self._last_line, time.perf_counter()
            details = f"\t time lapse {self._last_line - before:.5f}s\t ll change {change:.5f}"
            print(f"  Iteration {iteration}{details if self._verbose > 1 else ''}")

    def finish(self, converged: bool) -> None:
        if self._bar:
            self._bar.update(self._task, total=1, completed=1)
        if self._verbose:
            details = (
                f" time lapse {time.perf_counter() - self._began:.5f}s\t lower bound {self._lower_bound:.5f}."
            )
            print(
                f"Initialization {'converged' if converged else 'did not converge'}.{details * (self._verbose > 1)}"
            )
