"""Running work on the parts of a Dask collection, where they lie."""

from collections.abc import Callable, Iterable
from typing import Any

from gmmspec.jit.threads import single_threaded


def is_dask(data: object) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed")


def _alone(work: Callable[..., Any], *parts: Any) -> Any:
    # Dask already runs a task on every core.
    with single_threaded():
        return work(*parts)


def map_partitions(work: Callable[..., Any], *parts: Iterable[Any]) -> list[Any]:
    """`work` of each part, in order. It is one node of the graph, so it reaches each worker once."""
    import dask

    shared = dask.delayed([work], traverse=False)[0]
    return list(dask.compute(*(dask.delayed(_alone)(shared, *each) for each in zip(*parts, strict=True))))
