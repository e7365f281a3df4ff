"""Writing a prior's fitted numbers as named arrays, and checking them as they are read."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gmmspec import GMM, Array, BackendName

_PARAMETERS = ("weights", "means", "covariances")


def mixture_arrays(name: str, gmm: GMM) -> dict[str, Array]:
    return {f"{name}.{parameter}": getattr(gmm, parameter) for parameter in _PARAMETERS}


def mixture_from(arrays: Mapping[str, Array], name: str, backend: BackendName) -> GMM:
    weights, means, covariances = (arrays[f"{name}.{parameter}"] for parameter in _PARAMETERS)
    kind: Any = "full" if covariances.ndim == 3 else "diag"
    return GMM.from_parameters(weights, means, covariances, kind, backend=backend)


def named_arrays(prefix: str, rule: NamedTuple) -> dict[str, Array]:
    return {f"{prefix}.{field}": np.array(value, float) for field, value in rule._asdict().items()}


def checked_numbers(
    arrays: Mapping[str, Array], name: str, *shapes: tuple[int, ...], kinds: str = "f"
) -> Array:
    """The array of that name, which must have one of the shapes. A missing one is a `KeyError`."""
    array = arrays[name]
    if array.shape not in shapes:
        raise ValueError(f"its {name} has the wrong shape")
    if array.dtype.kind not in kinds or not np.isfinite(array).all():
        raise ValueError(f"its {name} holds something other than numbers")
    return array
