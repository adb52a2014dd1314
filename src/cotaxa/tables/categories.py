"""Metadata columns as text, in which declared categories keep their levels and order."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import pandas as pd


def in_order(values: Iterable[str]) -> list[str]:
    """The levels of a column that declares no order.

    >>> in_order(["10", "5", "", "5"])
    ['5', '10']
    """
    levels = sorted(set(values) - {""})
    with suppress(ValueError):
        levels = sorted(levels, key=float)
    return levels


def respell(cells: pd.Series, changes: Mapping[str, str | None]) -> pd.Series:
    """`cells` as text, with some values replaced. Those replaced by None are missing.

    >>> diet = pd.Series(pd.Categorical(["Fish", "meat", "fish"], ["meat", "Fish", "fish"]))
    >>> list(respell(diet, {"Fish": "fish"}).cat.categories)
    ['meat', 'fish']
    """

    def spelt(values: pd.Series) -> pd.Series:
        words = [changes.get(word, word) for word in map(str, values.astype(object))]
        text = pd.Series(words, values.index, dtype=object)
        return text.mask(text.isna() | values.isna())

    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return spelt(cells)
    levels = pd.Index(spelt(pd.Series(cells.cat.categories)).dropna().unique(), dtype=object)
    return spelt(cells).astype(pd.CategoricalDtype(levels, cells.cat.ordered))
