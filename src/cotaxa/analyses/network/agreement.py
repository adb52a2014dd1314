"""The metadata columns that agree with the hidden gradients, or are confounded with the group."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.special import chdtrc, ndtri

from cotaxa.analyses.multiple_testing import LEAST_P, q_values
from cotaxa.arrays import Array, BoolArray, IntArray
from cotaxa.errors import CotaxaError
from cotaxa.latent.whitening import indicators
from cotaxa.study.columns import as_labels, is_curve, parse
from cotaxa.study.design import Design
from cotaxa.study.subjects import numbered

DEPTH = "sequencing depth"
TOGETHER = "gradients together"
AGREEMENT_COLUMNS = ("structure", "column", "agreement", "p", "q", "best")
AGREEMENT_FDR = 0.01
LEAST_AGREEMENT = 0.1
NEARLY = 0.9
"""A column with fewer terms is preferred if it has this share of the best one's agreement."""
CONFOUNDING_COLUMNS = ("name", "kind", "overlap", "separable")
LEAST_OVERLAP = 0.25
"""Two batches that hold 75% and 25% of one group overlap with it by 0.25."""
FEWEST_VALUES = 10
MOST_LEVELS = 200


class ColumnRegression(NamedTuple):
    r_squared: float
    """Adjusted for chance. Of several responses, that of the combination that is best explained."""
    p: float
    terms: int


def regression(y: Array, x: Array, subjects: IntArray) -> ColumnRegression:
    """How well the `basis` x explains the `basis` y, by the score test: n R^2 is chi-square.

    Repeats inflate n R^2 by the design effect 1 + (m - 1) r_x r_y, where m is the size of a
    sample's subject and the r are the correlations within subjects of the two sides.
    """
    chance = (np.sqrt(x.shape[1]) + np.sqrt(max(y.shape[1] - 1, 0))) ** 2 / (len(y) - 1)
    if not (x.size and y.size) or chance >= 1:
        return ColumnRegression(0.0, 1.0, x.shape[1])
    squares = np.linalg.svd(x.T @ y, compute_uv=False) ** 2
    members = indicators(numbered(subjects))
    others = (np.bincount(subjects) ** 2).sum() / len(subjects) - 1
    excess_x, excess_y = (np.maximum(((members @ u) ** 2).sum(axis=0) - 1, 0) for u in (x, y))
    effect = 1 + (excess_x.mean() * excess_y.mean() / others if others else 0)
    p = chdtrc(x.shape[1] * y.shape[1], (len(y) - 1) * squares.sum() / effect)
    adjusted = max((squares[0] - chance) / (1 - chance), 0)
    return ColumnRegression(float(adjusted), max(float(p), LEAST_P), x.shape[1])


def basis(columns: Array) -> Array:
    """Orthonormal columns that span the centred ones."""
    centred = columns - columns.mean(axis=0)
    return np.asarray(
        orth(centred, rcond=1e-8) if np.any(np.abs(centred) > 1e-9) else centred[:, :0]
    )


def typed(cells: pd.Series) -> pd.Series:
    """A column as numbers or categories. Junk among numbers is missing, and many dates count."""
    try:
        column = parse(cells)
    except CotaxaError:
        numbers = pd.to_numeric(as_labels(cells).str.replace(",", "."), errors="coerce")
        return numbers.astype("float64")
    if column.dtype == "category" and column.nunique() > len(column) / 4:
        dates = pd.to_datetime(as_labels(cells), errors="coerce", format="ISO8601", utc=True)
        if dates.count() > column.count() / 2:
            return parse(dates)
    return column


def levels(column: pd.Series) -> Array | None:
    """An indicator for each value of a typed column without gaps, if they can be categories."""
    codes, names = pd.factorize(column)
    measured = is_curve(column) and (column % 1 != 0).any()
    if measured or not 2 <= len(names) <= min(len(column) / 3, MOST_LEVELS):
        return None
    return np.asarray(codes[:, None] == np.arange(len(names)), dtype=np.float64)


def agreements(gradients: pd.DataFrame, subjects: IntArray, columns: pd.DataFrame) -> pd.DataFrame:
    """A row for each gradient and each typed column that agrees with it, the best marked.

    The gradients are also taken together, since a batch may lie across several.
    """
    targets = {str(name): gradients[[name]].to_numpy() for name in gradients}
    if len(targets) > 1:
        targets[TOGETHER] = gradients.to_numpy()
    rows = []
    for name, column in columns.items():
        for known, terms in _forms(column) if targets else ():
            x = basis(terms)
            rows += [
                (target, name, *regression(basis(values[known]), x, subjects[known]))
                for target, values in targets.items()
            ]
    found = pd.DataFrame(rows, columns=["structure", "column", "agreement", "p", "terms"])
    found["q"] = q_values(found["p"].to_numpy(np.float64))
    found = found[(found["q"] <= AGREEMENT_FDR) & (found["agreement"] >= LEAST_AGREEMENT)]
    found = found.sort_values("agreement", ascending=False, kind="stable")
    near = found["agreement"] >= NEARLY * found.groupby("structure")["agreement"].transform("max")
    best = found[near].sort_values("terms", kind="stable").drop_duplicates("structure")
    order = {name: place for place, name in enumerate(targets)}
    found = found.assign(best=found.index.isin(best.index))
    found = found.sort_values("best", ascending=False, kind="stable")
    found = found.sort_values("structure", key=lambda names: names.map(order), kind="stable")
    found = found.drop_duplicates(["structure", "column"])
    return found[list(AGREEMENT_COLUMNS)].reset_index(drop=True)


def confounders(design: Design, columns: pd.DataFrame, gradients: pd.DataFrame) -> pd.DataFrame:
    """The batches and the gradients that go with the group. `overlap` is their adjusted R^2.

    A batch is one of the typed `columns` that is adjusted for, or that was found to be entangled
    with the design. One that only restates the group cannot be told from it.
    A batch is `separable` if it holds several groups. `gradients` still hold the group's shift.
    """
    assert design.group is not None
    suspects = {
        *design.covariates,
        *(each.column for each in design.findings if each.role == "entangled"),
    }
    rows = []
    for kind, frame in (("column", columns.filter(suspects)), ("gradient", gradients)):
        for name, column in frame.sort_index(axis="columns").items():
            known = (column.notna() & design.group.notna()).to_numpy()
            groups = pd.get_dummies(design.group[known]).to_numpy(np.float64)
            terms = levels(column[known]) if kind == "column" else column.to_numpy()[known, None]
            if terms is None:
                continue
            overlap = regression(basis(groups), basis(terms), design.units[known])
            if overlap.r_squared >= LEAST_OVERLAP and overlap.p <= AGREEMENT_FDR:
                separable = kind == "gradient" or ((terms.T @ groups > 0).sum(axis=1) > 1).any()
                rows.append((name, kind, overlap.r_squared, bool(separable)))
    return pd.DataFrame(rows, columns=CONFOUNDING_COLUMNS)


def _forms(column: pd.Series) -> Iterator[tuple[BoolArray, Array]]:
    """The samples with a value, and their terms: as a curve in the ranks, and as categories."""
    known, values = column.notna().to_numpy(), column.dropna()
    if len(values) < max(FEWEST_VALUES, len(column) / 4):
        return
    if is_curve(values):
        scores = ndtri((values.rank().to_numpy() - 0.5) / len(values))
        yield known, scores[:, None] ** np.arange(1, 4)
    if (terms := levels(values)) is not None:
        yield known, terms
