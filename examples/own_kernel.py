"""A kernel of your own: the Manhattan distance from each point to the nearest of some centres.

The first run compiles the variants, checks them against NumPy and times them. Later runs find all that on disk.
"""

from pathlib import Path

import numpy as np

from gmmspec import Constant, In, Kernel, Out, Size, Template, Variant


def reference(points, centres):
    """What the kernel must compute. It also runs in the kernel's place where there is no compiler."""
    distances = np.full(len(points), np.inf, points.dtype)
    for centre in centres:
        distances = np.minimum(distances, np.abs(points - centre).sum(axis=1))
    return distances


def example(problem):
    """Arguments of a given size, on which the variants are checked and timed."""
    rng, (m, d, n) = np.random.default_rng(0), problem.sizes
    return rng.random((n, d), problem.dtype), rng.random((m, d), problem.dtype)


variants = [Variant(f"tile-{tile}", tile=tile) for tile in (64, 16, 256)]

manhattan = Kernel(
    "manhattan",
    signature=[  # The parameters of the C function, in its order.
        Size("N"),
        Size("M"),
        Constant("D"),  # Not a parameter: it is compiled in.
        In("points", "real", "N", "D"),  # "real" is float32 or float64, whichever the caller gives.
        In("centres", "real", "M", "D"),
        Out("distances", "real", "N"),
    ],
    templates=[Template("openmp", Path(__file__).with_name("own_kernel.c.j2"), variants)],
    reference=reference,
    example=example,
    shapes=[(32, 8, 100_000)],  # What `gmmspec autotune --kernel own_kernel.py` measures.
)

if __name__ == "__main__":
    problem = manhattan.problem(M=32, D=8, N=100_000)
    tuning = manhattan.tune(problem)
    print("checked and timed just now:" if tuning.timed_now else "from the tuning database:")
    for name, seconds in {**tuning.seconds, "NumPy": tuning.reference_seconds}.items():
        print(f"  {name:9} {seconds * 1e3:8.2f} ms")
    for name, error in tuning.errors.items():
        print(f"  {name:9} left out: {error}")
    print(f"{tuning.winner} is {tuning.gain:.0f} times faster than NumPy")

    distances = manhattan(*example(problem))  # A call runs the winner.
    print(f"the mean distance to the nearest centre is {distances.mean():.4f}")
