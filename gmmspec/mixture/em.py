"""The one EM loop. What a step sums, and over what, is the model's business."""

from collections.abc import Callable
from math import inf

from gmmspec.mixture.progress import ProgressCallback


def iterate(
    step: Callable[[], float],
    iterations: int,
    history: list[float],
    tolerance: float = 0.0,
    progress: ProgressCallback | None = None,
    previous: float = -inf,
) -> bool:
    """Take steps, each of which returns the log-likelihood before it, and add those to `history`.

    Returns whether they converged.
    """
    if iterations < 0:
        raise ValueError(f"iterations must not be negative, got {iterations}")
    for iteration in range(1, iterations + 1):
        history.append(likelihood := step())
        if progress:
            progress(iteration, likelihood)
        if abs(likelihood - previous) < tolerance:
            return True
        previous = likelihood
    return False
