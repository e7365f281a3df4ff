"""Made-up input for a problem, on which a variant is checked against the reference, and timed."""

from typing import cast

import numpy as np

from gmmspec.backends import BACKENDS, TASKS
from gmmspec.backends.frames import Array, Frames
from gmmspec.backends.mixture import Form, Mixture, Statistics
from gmmspec.backends.protocol import Backend, Plan
from gmmspec.backends.task import perform
from gmmspec.errors import BackendError
from gmmspec.tuning.spaces import Problem

_TOLERANCES = {"float32": 2e-4, "float64": 1e-9}
# How many deviations lie between two means, in overlapping and in separated mixtures.
_DISTANCES = {False: 4.0, True: 16.0}


def _require_agreement(plan: Plan, what: str, ours: Array, reference: Array, dtype: str) -> None:
    if not np.abs(ours - reference).max() <= _TOLERANCES[dtype] * (np.abs(reference).max() + 1):
        raise BackendError(f"{plan.variant.name} disagrees with the reference on {what}")


def example(problem: Problem, count: int) -> tuple[Frames, Mixture]:
    """A mixture of the problem's shape, and frames drawn from it."""
    rng, form = np.random.default_rng(0), cast(Form, problem.form)
    components, dimensions = problem.components, problem.dimensions
    means = rng.standard_normal((components, dimensions)) * _DISTANCES[problem.separated]
    means /= np.sqrt(2 * dimensions)
    data = rng.standard_normal((count, dimensions), np.float32) + means[rng.integers(components, size=count)]
    covariances = rng.uniform(0.9, 1.1, (1 if form == "tied" else components, dimensions))
    if form != "diag":
        covariances = covariances[:, :, None] * np.eye(dimensions) + 0.5 / dimensions
    mixture = Mixture.create(form, np.full(components, 1 / components), means, covariances)
    return Frames(data.astype(problem.dtype)), mixture


class MixtureTrial:
    def __init__(self, frames: Frames, mixture: Mixture) -> None:
        self.frames, self.mixture = frames, mixture
        self._expected: Statistics | None = None

    def run(self, backend: Backend, plan: Plan) -> Statistics:
        points = self.mixture.means if plan.variant.centred else np.zeros(self.mixture.means.shape)
        return backend.accumulate(
            self.frames, self.mixture, points.astype(plan.arithmetic).astype(float), plan
        )

    def verify(self, backend: Backend, plan: Plan) -> Statistics:
        """Raise BackendError unless the plan gives the reference's statistics, which are returned."""
        found = self.run(backend, plan)
        self._expected = (self._expected or self.run(BACKENDS["numpy"], plan)).about(found.anchors)
        for name in ("log_likelihood", "counts", "first", "second"):
            _require_agreement(
                plan, name, getattr(found, name), getattr(self._expected, name), self.frames.dtype.name
            )
        return self._expected


class TaskTrial:
    def __init__(self, problem: Problem) -> None:
        self._task = TASKS[problem.form].example(problem.components, problem.dimensions, problem.frames)

    def run(self, backend: Backend, plan: Plan) -> None:
        perform(self._task, backend, plan)

    def verify(self, backend: Backend, plan: Plan) -> None:
        for ours, reference in zip(perform(self._task, backend, plan), self._task.with_numpy(), strict=True):
            _require_agreement(plan, self._task.name, ours, reference, "float32")


def trial_of(problem: Problem) -> MixtureTrial | TaskTrial:
    return TaskTrial(problem) if problem.form in TASKS else MixtureTrial(*example(problem, problem.frames))
