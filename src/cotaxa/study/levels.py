"""The order of a category's levels. The first is the reference."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cotaxa.errors import CotaxaError, some
from cotaxa.study.columns import as_categories
from cotaxa.tables.names import fold


def with_reference(column: pd.Series, wanted: object) -> pd.Series:
    """`column` as categories, of which `wanted` is the first. An order that this breaks is lost.

    >>> list(with_reference(pd.Series([5.0, 10.0, 20.0]), 10).cat.categories)
    ['10', '5', '20']
    """
    if column.dtype != "category":
        levels = pd.Categorical(column, np.unique(column.dropna())).rename_categories(_spelt)
        column = as_categories(pd.Series(levels, column.index, name=column.name))
    first, others = _level(column, wanted), column.cat.categories
    if first == others[0]:
        return column
    return column.cat.reorder_categories([first, *others.drop(first)], ordered=False)


def in_given_order(column: pd.Series, order: Sequence[object]) -> pd.Series:
    """A column of categories as an ordered factor, whose levels `order` lists from first to last.

    >>> list(in_given_order(as_categories(pd.Series(["high", "low"])), ["Low", "high"]).cat.codes)
    [1, 0]
    """
    known, given = list(column.cat.categories), [fold(_spelt(each)) for each in order]
    if unplaced := [level for level in known if given.count(fold(level)) != 1]:
        raise CotaxaError(
            f"The order of {column.name!r} must name each of its values once, and does not name "
            f"{some(unplaced)} once."
        )
    ranked = sorted(known, key=lambda level: given.index(fold(level)))
    return column.cat.reorder_categories(ranked, ordered=True)


def _spelt(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _level(column: pd.Series, wanted: object) -> str:
    levels, text = list(column.cat.categories), _spelt(wanted).strip()
    matches = [text] if text in levels else [each for each in levels if fold(each) == fold(text)]
    if not matches:  # a gap among whole numbers makes pandas spell 2 as 2.0
        matches = [each for each in levels if each == f"{text}.0"]
    if len(matches) != 1:
        raise CotaxaError(
            f"The reference level {text!r} is not a value of {column.name!r} in the samples that "
            f"are used. Name one of {some(levels, 10)}."
        )
    return str(matches[0])
