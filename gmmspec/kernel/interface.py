"""`Kernel`: a declaration, and all that a user can do with it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gmmspec.backends import BY_NAME, NUMPY, OPENMP
from gmmspec.backends.engine import BackendName, Engine
from gmmspec.backends.protocol import Backend
from gmmspec.errors import BackendError
from gmmspec.kernel import dispatch
from gmmspec.kernel.declaration import Declaration
from gmmspec.tuning import placement
from gmmspec.tuning.choose import Choice, choose, timings_of
from gmmspec.tuning.problem import Problem
from gmmspec.tuning.timings import Timing
from gmmspec.tuning.tune import Tuning, tune


class Kernel(Declaration):
    """A function that is compiled just in time, in whichever variant is fastest here. It takes its arguments by position."""

    def __call__(
        self,
        *arguments: Any,
        backend: BackendName = "auto",
        threads: int | None = None,
        variant: str | None = None,
    ) -> Any:
        """Check the arguments, and run the variant that the tuner ranks first for them, or the one named.

        A backend or variant asked for by name runs or raises BackendError. "auto" steps down as far as the reference.
        """
        engine, values = Engine(backend, threads), self.signature.bind(arguments)
        if variant is not None:
            chosen = OPENMP if backend == "auto" else BY_NAME[backend]
            only = [self.variant_named(chosen, variant)]
            return dispatch.run_first_usable(self, chosen, engine.thread_count(chosen), only, values)
        if "cuda" in self.backends and placement.gpu_is_an_option(engine):
            copied_bytes = sum(each.nbytes for each in arguments if isinstance(each, np.ndarray))
            engine = placement.placed(engine, self, self.problem_of(values), 1, copied_bytes)
        return dispatch.run_best(self, engine, values, None, 0)

    def run(self, engine: Engine, *arguments: Any, problem: Problem | None = None, threads: int = 0) -> Any:
        """As a call, within a longer job whose engine is settled.

        Given `problem`, the ranking is that one's. Given `threads`, so many run in place of the engine's.
        """
        return dispatch.run_best(self, engine, self.signature.bind(arguments), problem, threads)

    def repeated(self, engine: Engine, *arguments: Any) -> Callable[[], Any]:
        """As `run`, for a loop that changes only the contents of its arrays. They are checked once, here."""
        return partial(dispatch.run_best, self, engine, self.signature.bind(arguments), None, 0)

    def problem(
        self, M: int = 1, D: int = 1, N: int = 1, *, dtype: str | None = None, separated: bool = False
    ) -> Problem:
        """A problem of this kernel, for the methods below. A size that is not in its key counts as 1."""
        if not all(isinstance(size, int | np.integer) and 0 < size < 2**63 for size in (M, D, N)):
            raise ValueError(f"M, D and N must be positive whole numbers, got {M!r}, {D!r} and {N!r}")
        dtype = np.dtype(dtype or self.signature.dtypes[0]).name
        if dtype not in self.signature.dtypes:
            raise ValueError(f"{self.name} works in {' or '.join(self.signature.dtypes)}, not in {dtype}")
        m, d, n = (int(size) if factors else 1 for size, factors in zip((M, D, N), self.key, strict=True))
        return Problem(self.name, dtype, m, d, n, separated)

    def _checked_request(self, problem: Problem, backend: str, threads: int | None) -> tuple[Backend, int]:
        if not isinstance(problem, Problem) or problem.form != self.name:
            raise TypeError(f"give a problem of {self.name}, as its `problem` method makes them")
        if backend not in BY_NAME:
            raise ValueError(f"backend must be one of {', '.join(BY_NAME)}; got {backend!r}")
        self.required_variants(chosen := BY_NAME[backend])
        return chosen, Engine(threads=threads).thread_count(chosen)

    def verify(self, problem: Problem, *, backend: str = "openmp", threads: int | None = None) -> None:
        """Run every variant that suits the example, and raise BackendError for the first that the reference contradicts."""
        chosen, threads = self._checked_request(problem, backend, threads)
        trial = self.trial(problem)
        suited = [variant for variant in self.variants(backend) if trial.admits(variant)]
        if not suited:
            raise BackendError(f"no {backend} variant suits the example of {problem}, so none was checked")
        for variant in suited:
            trial.verify(chosen, variant, threads)

    def tune(
        self, problem: Problem, *, backend: str = "openmp", threads: int | None = None, again: bool = False
    ) -> Tuning:
        """Check and time every variant and the reference, and keep the timings in the database.

        What the database holds already is not measured, unless `again` asks for that.
        """
        chosen, threads = self._checked_request(problem, backend, threads)
        return tune(self, chosen, problem, threads, again)

    def choose(self, problem: Problem, *, backend: str = "openmp", threads: int | None = None) -> Choice:
        """The ranking of the variants that a call of this size gets, and the reason for it."""
        chosen, threads = self._checked_request(problem, backend, threads)
        return choose(self, chosen, problem.bucket(), threads)

    def source(self, problem: Problem, variant: str | None = None, *, backend: str = "openmp") -> str:
        """The code that is compiled for this problem: of the variant with that name, or else of the best."""
        chosen, _ = self._checked_request(problem, backend, None)
        if chosen is NUMPY:
            import inspect

            return inspect.getsource(self.reference)
        ranking = (
            [self.variant_named(chosen, variant)]
            if variant
            else self.choose(problem, backend=backend).ranking
        )
        if not ranking:
            raise BackendError(f"every {backend} variant for {problem} has failed here")
        values = self.example_values(problem)
        return self.template_of(chosen, ranking[0]).source(self.signature, ranking[0], values)

    def timings(self) -> list[Timing]:
        """All that are known of this kernel as it is now, on any device: the database's, then the shipped ones."""
        return timings_of(self)
