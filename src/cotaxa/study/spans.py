"""Columns as numbered labels and as regressors, for the search of what was not declared."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cotaxa.arrays import Array, IntArray
from cotaxa.study.columns import MOST_LEVELS
from cotaxa.study.design import Design
from cotaxa.study.formulas import formula_columns
from cotaxa.study.labels import NO_SUBJECT
from cotaxa.study.likeness import members


@dataclass(frozen=True)
class Codes:
    """A column of the metadata, as a number for each value."""

    values: IntArray
    """From 0, and -1 where it is missing."""
    numbers: Array | None
    """What each value says, if all are numbers."""

    @property
    def codes(self) -> IntArray:
        """A sample without a value is alone."""
        lacking = self.values < 0
        return np.where(lacking, self.values.max() + np.cumsum(lacking), self.values)

    @property
    def could_group(self) -> bool:
        """Fractions are measurements."""
        is_whole = self.numbers is None or all(map(float.is_integer, self.numbers))
        return bool(is_whole and (np.bincount(self.values + 1)[1:] > 1).sum() > 1)

    def indicators(self) -> Array:
        return np.asarray(members(self.values + 1).T.toarray())

    def curve(self) -> Array:
        assert self.numbers is not None
        return powers(pd.Series(np.append(self.numbers, np.nan)[self.values]), 3)


def as_codes(column: pd.Series) -> Codes:
    cells, distinct = pd.factorize(column)
    text = (str(cell).strip() for cell in distinct.tolist())
    known = [cell if cell and not NO_SUBJECT.fullmatch(cell) else None for cell in text]
    values, labels = pd.factorize(np.array(known, dtype=object))
    try:
        numbers = np.array([float(label.replace(",", ".")) for label in labels])
    except ValueError:
        numbers = None
    return Codes(np.append(values, -1)[cells], numbers)


def declared_terms(design: Design) -> Array:
    """Regressors that span all that will be tested, so that no effect counts as evidence."""
    columns = {name: span_of(column, design) for name, column in declared_columns(design)}
    crossed = [str(part.name) for part in (design.group, design.time) if part is not None]
    if design.time is not None and design.group is None:
        crossed += list(arms_of(design))[:1]
    if design.formula and set(design.formula) & set("*:"):
        crossed += formula_columns(design.formula)
    cells = np.ones((len(design.samples), 1))
    for block in (columns[name] for name in dict.fromkeys(crossed) if name in columns):
        if cells.shape[1] * (block.shape[1] + 1) <= min(len(cells) / 2, MOST_LEVELS):
            products = cells[:, :, None] * block[:, None, :]
            cells = np.hstack([cells, products.reshape(len(cells), -1)])
    return np.hstack([cells, *columns.values()])


def arms_of(design: Design) -> dict[str, IntArray]:
    """The declared categories. Samples that lack a value are one more arm."""
    return {
        name: column.cat.codes.to_numpy(np.int64) + 1
        for name, column in declared_columns(design)
        if column.dtype == "category"
    }


def declared_columns(design: Design) -> Iterator[tuple[str, pd.Series]]:
    for name, column in design.columns.items():
        most = min(len(column) / 2, MOST_LEVELS) if column.dtype == "category" else np.inf
        if 1 < column.nunique() <= most:
            yield str(name), column


def span_of(column: pd.Series, design: Design) -> Array:
    if column.dtype == "category":
        block = pd.get_dummies(column, drop_first=True, dummy_na=column.hasnans).to_numpy(float)
        return np.asarray(block - block.mean(axis=0))
    is_time = design.time is not None and column.name == design.time.name
    return powers(column, 6 if is_time else 3)


def powers(column: pd.Series, degree: int) -> Array:
    """Polynomials in the rank of the value, and a mark for where it is missing."""
    ranks = 2 * column.rank(pct=True).fillna(0.5).to_numpy() - 1
    powers = np.polynomial.legendre.legvander(ranks, min(degree, column.nunique() - 1))[:, 1:]
    block = np.column_stack([powers, *[column.isna()] * column.hasnans])
    return np.asarray(block - block.mean(axis=0))
