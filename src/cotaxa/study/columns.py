"""Metadata columns as numbers or categories, and the regressors made from them."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from cotaxa.arrays import Array
from cotaxa.errors import CotaxaError, some
from cotaxa.study.labels import NO_NUMBER, NO_VALUE, reference_first
from cotaxa.tables.categories import in_order, respell
from cotaxa.tables.spellings import spellings

THOUSANDS = r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"
MOST_NUMBERS_AMONG_WORDS = 8
SAMPLES_PER_CODE = 20
MOST_LEVELS = 1000


def as_labels(column: pd.Series) -> pd.Series:
    """The column as trimmed text, with one spelling of each label and with blanks missing."""
    return _one_spelling(column).astype("string")


def as_categories(column: pd.Series, missing: re.Pattern[str] = NO_VALUE) -> pd.Series:
    """The column as categories of text, without the labels that `missing` matches.

    The first is the reference: the first that was declared, else one that is named like a control,
    else the first in sorted order.

    >>> list(as_categories(pd.Series([10, 5, 20])).cat.categories)
    ['5', '10', '20']
    >>> list(as_categories(pd.Series(["CD", "healthy", "#N/A"], dtype="category")).cat.categories)
    ['healthy', 'CD']
    """
    text = _one_spelling(column)
    used = {label for label in text.dropna().unique() if not missing.fullmatch(label)}
    is_factor = isinstance(column.dtype, pd.CategoricalDtype)
    levels = [each for each in text.cat.categories if each in used] if is_factor else in_order(used)
    if not (is_factor and (column.cat.ordered or not is_sorted(column.cat.categories))):
        levels = reference_first(levels)
    kind = pd.CategoricalDtype(pd.Index(levels, dtype=object), is_factor and column.cat.ordered)
    return text.astype(object).where(text.isin(used)).astype(kind)


def is_sorted(levels: pd.Index) -> bool:
    """Whether a factor's levels are as pandas or R leave them when nobody declares an order."""
    text = [level for level in map(str, levels) if level]
    return text in (sorted(text), sorted(text, key=str.casefold), in_order(text))


def parse(column: pd.Series) -> pd.Series:
    """A column of numbers, however they are typed, as floats. Any other column as categories.

    Durations are days, and dates are days since 1970.

    >>> parse(pd.Series(["1,5", "20", "not provided"], name="dose")).tolist()
    [1.5, 20.0, nan]
    >>> parse(pd.Series(["EU", "NA"], name="region")).tolist()
    ['EU', 'NA']
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return as_categories(column)
    text = column.astype("string").str.strip().replace("", None)
    if pd.api.types.is_datetime64_any_dtype(column):
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if pd.api.types.is_timedelta64_dtype(column):
        return column / pd.Timedelta(days=1)
    if not pd.api.types.is_numeric_dtype(column):
        column = pd.to_numeric(_without_commas(text), errors="coerce")
    numbers = column.astype("float64")
    numbers = numbers.where(np.isfinite(numbers))
    words = text[numbers.isna()].dropna().unique()
    others = [word for word in words if not NO_NUMBER.fullmatch(word)]
    if numbers.notna().any() and not others:
        return numbers
    if numbers.nunique() > max(MOST_NUMBERS_AMONG_WORDS, len(others)):
        raise CotaxaError(
            f"The covariate {text.name!r} holds numbers, but also {some(others)}. Replace those "
            "by numbers or empty cells or, if the numbers are codes, put a letter before each."
        )
    return as_categories(text)


def is_curve(column: pd.Series) -> bool:
    """Whether a parsed column enters as a smooth curve, not as one mean for each value.

    A few distinct numbers may be codes, such as batches, and their means fit any curve as well.
    More than a dozen are codes only if they count up from 1.
    """
    if not pd.api.types.is_float_dtype(column):
        return False
    values = np.unique(column.dropna())
    counts_up = np.array_equal(values, np.arange(1, values.size + 1))
    return bool(values.size > np.clip(len(column) // SAMPLES_PER_CODE, 4, 100 if counts_up else 12))


def regressors(covariates: pd.DataFrame) -> Array:
    """The columns to adjust for, from parsed covariates without missing values."""
    samples = len(covariates)
    blocks = [np.empty((samples, 0))]
    for name, column in covariates.items():
        if is_curve(column):
            blocks.append(_curve(column))
            continue
        codes, levels = pd.factorize(column, sort=True)
        if len(levels) > min(samples / 2, MOST_LEVELS):
            raise CotaxaError(
                f"The covariate {name!r} has {len(levels)} different values in {samples} samples, "
                "too many to adjust for. Merge them into fewer categories or, if the column "
                "says whose sample it is, give it as the subject."
            )
        blocks.append((codes[:, None] == np.arange(1, len(levels))).astype(np.float64))
    design = np.column_stack(blocks)
    if design.shape[1] > samples / 2:
        raise CotaxaError(
            f"The covariates {some(covariates.columns)} need {design.shape[1]} terms, too many "
            f"for {samples} samples. Adjust for fewer of them."
        )
    return design


def _one_spelling(column: pd.Series) -> pd.Series:
    cells = column if column.dtype == "category" else column.astype("string")
    trimmed = {cell: cell.strip() or None for cell in map(str, cells.dropna().unique())}
    text = respell(cells, trimmed)
    return respell(text, spellings(Counter(text.dropna()))[0]).rename(column.name)


def _without_commas(text: pd.Series) -> pd.Series:
    commas = text[text.str.fullmatch(r"[+-]?\d*,[\d,.]+(?:[eE][+-]?\d+)?").fillna(False)]
    if commas.empty or not commas.str.fullmatch(THOUSANDS).all():
        return text.str.replace(",", ".")
    others = pd.to_numeric(text[~text.isin(commas)], errors="coerce")
    if (others.fillna(0) != 0).any() and commas.str.count("[,.]").max() == 1:
        raise CotaxaError(
            f"In the covariate {text.name!r}, the comma of {commas.iloc[0]!r} may mark decimals "
            "or thousands. Write the numbers without commas."
        )
    return text.str.replace(",", "")


def _curve(column: pd.Series) -> Array:
    """The value itself, and powers of its normal score: more of them with more samples."""
    from scipy.special import ndtri

    values = column.to_numpy()
    scores = ndtri((column.rank().to_numpy() - 0.5) / len(column))
    degree = int(np.clip(np.log10(len(column)) * 2 - 1, 2, 6))
    terms = np.column_stack([values, scores[:, None] ** np.arange(1, degree + 1)])
    standard: Array = (terms - terms.mean(axis=0)) / terms.std(axis=0)
    return standard
