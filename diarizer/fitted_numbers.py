"""Writing a prior's fitted numbers as named arrays, and checking them as they are read."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gmmspec import Array


def named_arrays(prefix: str, rule: NamedTuple) -> dict[str, Array]:
    return {f"{prefix}.{field}": np.array(value, float) for field, value in rule._asdict().items()}


def checked_numbers(arrays: Mapping[str, Array], name: str, *shapes: tuple[int, ...]) -> Array:
    """The array of that name, which must have one of the shapes. A missing one is a `KeyError`."""
    array = arrays[name]
    if array.shape not in shapes:
        raise ValueError(f"its {name} has the wrong shape")
    if array.dtype.kind != "f" or not np.isfinite(array).all():
        raise ValueError(f"its {name} holds something other than numbers")
    return array
