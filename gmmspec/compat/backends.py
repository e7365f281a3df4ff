"""The backends of release 0.1, which ran the passes of a mixture themselves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from gmmspec.backends import BY_NAME
from gmmspec.backends.engine import BackendName
from gmmspec.backends.protocol import Device
from gmmspec.catalogue import find_kernel
from gmmspec.kernel import Kernel
from gmmspec.mixture import parameters
from gmmspec.mixture.frames import Frames
from gmmspec.mixture.kernels.em import SCORES, STATISTICS
from gmmspec.mixture.statistics import Statistics
from gmmspec.types import Array

# What was a task is a kernel now.
Task = Kernel
TaskName = Literal["spectra", "demixing"]


def __getattr__(name: str) -> object:
    if name == "TASKS":  # It imports the diarizer.
        return {task: find_kernel(task) for task in ("spectra", "demixing")}
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


class Mixture(parameters.Mixture):
    def strain(self, anchors: Array) -> float:
        return self.cancellation(anchors)

    @property
    def central_strain(self) -> float:
        return self.central_cancellation


class Variant(NamedTuple):
    algorithm: str
    size: int
    centred: bool
    slices: int = 0

    @property
    def name(self) -> str:
        return f"{self.algorithm}-{self.size}" + (f"x{self.slices}" if self.slices else "")


class Plan(NamedTuple):
    variant: Variant
    arithmetic: np.dtype[Any]
    threads: int


@dataclass
class Scores:
    log_likelihoods: Array
    labels: Array | None = None
    posteriors: Array | None = None


class MixtureBackend:
    template_version = 1

    def __init__(self, name: str) -> None:
        self.name = cast(BackendName, name)

    def device(self) -> Device:
        return BY_NAME[self.name].device()

    def seconds(self, job: Callable[[], object]) -> float:
        return BY_NAME[self.name].seconds(job)

    def variant_name(self, variant: Variant) -> str:
        return "reference" if self.name == "numpy" else variant.name

    def accumulate(self, frames: Frames, mixture: Mixture, anchors: Array, plan: Plan) -> Statistics:
        wanted = np.ascontiguousarray(anchors, float) if plan.variant.centred else None
        sums: Statistics = STATISTICS[mixture.form](
            *(frames, mixture, wanted, plan.arithmetic),
            backend=self.name,
            threads=plan.threads,
            variant=self.variant_name(plan.variant),
        )
        return sums.about(anchors)

    def score(self, frames: Frames, mixture: Mixture, starts: Array, plan: Plan, out: Scores) -> None:
        inputs = (frames, mixture, starts, plan.variant.centred, plan.arithmetic)
        outputs = (out.log_likelihoods, out.labels, out.posteriors)
        SCORES[mixture.form](*inputs, *outputs, backend=self.name, threads=plan.threads)

    def source(self, form: parameters.Form, dimensions: int, dtype: np.dtype[Any], variant: Variant) -> str:
        problem = STATISTICS[form].problem(1, dimensions, 1, dtype=np.dtype(dtype).name)
        return STATISTICS[form].source(problem, self.variant_name(variant), backend=self.name)


BACKENDS = {name: MixtureBackend(name) for name in BY_NAME}
