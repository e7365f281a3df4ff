"""The tuner's vocabulary: a problem, the variants that compete on it, and what it needs of a kernel."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from math import log2
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from gmmspec.backends.protocol import Backend
from gmmspec.jit.render import check_context

# How a timing's error says that the variant ran, and gave a wrong result.
DISAGREES = "disagrees with the reference"
# The error of a variant that was not run, because its kernel does not admit it for the example.
UNSUITED = "it does not suit this problem"


class Problem(NamedTuple):
    """A kernel and the size of its input. The fields are named as in the database, after those of a mixture."""

    form: str  # The kernel's name. The EM kernels are named after their form of covariance.
    dtype: str  # "float32" or "float64"
    components: int  # M
    dimensions: int  # D
    frames: int  # N
    separated: bool = False  # Whether a mixture's components hardly overlap, so that skipping some pays.

    @property
    def sizes(self) -> tuple[int, int, int]:
        """M, D and N."""
        return self.components, self.dimensions, self.frames

    @lru_cache(maxsize=256)  # noqa: B019
    def bucket(self) -> "Problem":
        """The sizes rounded to powers of 2 (M), of the root of 2 (D) and of 4 (N)."""
        return Problem(
            self.form,
            self.dtype,
            2 ** round(log2(self.components)),
            round(2 ** (round(2 * log2(self.dimensions)) / 2)),
            4 ** round(log2(max(self.frames, 1)) / 2),
            self.separated,
        )

    def __str__(self) -> str:
        sizes = f"M={self.components} D={self.dimensions} N={self.frames}"
        return f"{self.form} {self.dtype} {sizes}{' separated' * self.separated}"


def _plain(constant: Any) -> Any:
    """NumPy's numbers become Python's, and truth values the 1 and 0 that C knows."""
    constant = constant.item() if isinstance(constant, np.generic) else constant
    return int(constant) if isinstance(constant, bool) else constant


class Variant:
    """One way to build a kernel: a name, and constants that its template sees. They are also its attributes."""

    def __init__(self, name: str, /, **constants: int | float | str) -> None:
        if not isinstance(name, str) or not 0 < len(name) <= 100 or name.split() != [name]:
            raise ValueError(f"a variant's name must be a short word such as 'tile-96', got {name!r}")
        constants = {key: _plain(each) for key, each in constants.items()}
        check_context(constants)
        vars(self).update(constants)
        self.name, self.constants = name, constants

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self.constants.items())
        return f"Variant({self.name!r}{settings})"

    if TYPE_CHECKING:

        def __getattr__(self, constant: str) -> Any: ...


class Runnable(Protocol):
    """A kernel together with made-up input."""

    def admits(self, variant: Variant) -> bool: ...

    def job(self, backend: Backend, variant: Variant, threads: int) -> Callable[[], object]:
        """One run, with all that should not be timed done beforehand."""

    def fault(self, backend: Backend, variant: Variant, threads: int) -> str | None:
        """Why the variant does not run, or does not give the reference's result. None if it does."""


class Tunable(Hashable, Protocol):
    """What the tuner needs of a `gmmspec.Kernel`, where these are described."""

    name: str
    tested: bool

    @property
    def version(self) -> int: ...

    def variants(self, backend: str) -> tuple[Variant, ...]: ...

    def flops(self, problem: Problem) -> int | None: ...

    def trial(self, problem: Problem) -> Runnable: ...

    def small_trial(self, problem: Problem) -> Runnable: ...
