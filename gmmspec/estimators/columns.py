"""Columns that are given by name or by position, and values for them from dicts and data frames.

`names` are those of a model's columns, or empty if it was not fitted on a data frame.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gmmspec.mixture.conditioning import Columns, checked_columns
from gmmspec.mixture.frames import unmasked
from gmmspec.types import Array

NamedColumns = Columns | str | Sequence[str]


def positions_of(columns: NamedColumns, names: list[str], dimensions: int) -> Array:
    given: Any = [columns] if isinstance(columns, str) else columns
    given = list(given) if isinstance(given, Iterator) else given
    if isinstance(given, Iterable) and any(isinstance(each, str) for each in given):
        if unknown := [each for each in given if each not in names]:
            raise ValueError(f"the model was not fitted on a data frame with a column named {unknown[0]!r}")
        given = [names.index(each) for each in given]
    return checked_columns(given, dimensions)


def in_order(values: Any, positions: Array, names: list[str]) -> Any:
    """A dict gives its values by key. So do a data frame and a row of one, if there are names."""
    values = _as_table(values, positions, names)
    if not (isinstance(values, dict) or (names and hasattr(values, "keys"))):
        return values
    keys = [names[position] if names else position for position in positions.tolist()]
    if absent := [key for key in keys if key not in values]:
        raise ValueError(f"there is no value for the column {absent[0]!r}")
    return np.column_stack([unmasked(values[key]) for key in keys])


def _as_table(values: Any, positions: Array, names: list[str]) -> Any:
    """A series becomes a table of one column, unless it is a row: one with columns' names as labels, not as its own."""
    if not (names and hasattr(values, "to_frame") and hasattr(values, "keys")):
        return values
    if [values.name] == [names[position] for position in positions]:
        return values.to_frame()
    if not set(names).isdisjoint(values.keys()):
        return values
    return values.to_frame(values.name if values.name in names else names[positions[0]])
