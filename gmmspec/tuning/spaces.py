"""The problems that are tuned for, and the variants that compete on them."""

from functools import lru_cache
from itertools import product
from math import log2
from typing import Literal, NamedTuple

from gmmspec.backends import TASKS
from gmmspec.backends.mixture import Form
from gmmspec.backends.protocol import Variant, flops_per_frame
from gmmspec.backends.task import TaskName


class Problem(NamedTuple):
    """An EM pass, by its form of covariance; or a task, with its `Task.shape` for the three sizes."""

    form: Form | TaskName
    dtype: str
    components: int
    dimensions: int
    frames: int
    separated: bool = False  # See `Mixture.separated`. It decides whether skipping pays.

    @property
    def flops(self) -> int:
        if self.form in ("diag", "full", "tied"):
            return flops_per_frame(self.form, self.components, self.dimensions) * self.frames
        return TASKS[self.form].flops(self.components, self.dimensions) * self.frames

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
        return f"{self.form} {self.dtype} M={self.components} D={self.dimensions} N={self.frames}{' separated' * self.separated}"


# Each space is in the order to try when nothing has been measured.
SPACES: dict[str, tuple[Variant, ...]] = {
    "numpy": (Variant("reference", 0, centred=True),),
    # The size is the number of frames in a tile.
    "openmp": tuple(
        Variant(algorithm, tile, centred=algorithm == "centred")
        for algorithm in ("expanded", "sparse", "centred")
        for tile in (384, 192, 96)
    ),
    # The size is the number of threads in a block.
    "cuda": (
        *(Variant("fused", threads, centred=False) for threads in (128, 64, 256)),
        *(Variant("v2b", threads, True, slices) for threads in (128, 256) for slices in (256, 32)),
        *(Variant(algorithm, threads, True) for algorithm in ("v1", "v2a", "v3") for threads in (256, 512)),
    ),
}

# On the CPU, the size is the number of directions or bands in a tile.
_TASK_SPACES = {
    ("openmp", "spectra"): tuple(Variant("tile", size, True) for size in (32, 16, 64)),
    ("openmp", "demixing"): tuple(Variant("tile", size, True) for size in (8, 16, 32)),
    ("cuda", "spectra"): tuple(
        Variant("sliced", size, True, slices) for size in (128, 64) for slices in (64, 512)
    ),
    ("cuda", "demixing"): tuple(Variant("bands", size, True) for size in (32, 8, 128)),
}


def space_for(backend: str, form: Form | TaskName) -> tuple[Variant, ...]:
    return _TASK_SPACES.get((backend, form), SPACES[backend])


class Grid(NamedTuple):
    shapes: list[tuple[int, int, int]]  # M, D, N
    rounds: int


Effort = Literal["quick", "thorough"]
GRIDS: dict[Effort, Grid] = {
    "quick": Grid([(5, 19, 10_000), (16, 19, 200_000), (128, 19, 200_000)], rounds=3),
    "thorough": Grid(list(product((4, 16, 64, 512), (2, 8, 19, 64), (4_000, 250_000))), rounds=6),
}
TASK_SHAPES: dict[TaskName, list[tuple[int, int, int]]] = {
    "spectra": [(144, 8, 16_000), (3240, 8, 1000), (3240, 60, 1000)],
    "demixing": [(2, 8, 130_000), (4, 8, 130_000), (3, 60, 130_000)],
}
