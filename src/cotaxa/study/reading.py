"""Each column of a design as its part needs it, and the doubts that reading it raises."""

from collections.abc import Sequence

import pandas as pd

from cotaxa.arrays import BoolArray, IntArray
from cotaxa.errors import some
from cotaxa.study.checks import Check
from cotaxa.study.columns import as_categories, parse
from cotaxa.study.labels import NO_GROUP, NO_SUBJECT, label_checks
from cotaxa.study.strays import find_strays
from cotaxa.study.times import Times, parse_times


class ColumnReader:
    """Reads columns, and gathers their `checks`. `subjects` has a number for each sample."""

    def __init__(self) -> None:
        self.checks: list[Check] = []

    def subject(self, given: pd.Series) -> pd.Series:
        typed, name = as_categories(given, NO_SUBJECT), str(given.name)
        if typed.isna().all():
            text = f"{name!r} names no subject, so it marks no repeats. Fill it in, if any exist."
            self.checks.append(Check(name, text))
        return self._labels(given, typed)

    def group(self, given: pd.Series) -> pd.Series:
        return self._labels(given, as_categories(given, NO_GROUP))

    def covariate(self, given: pd.Series, subjects: IntArray) -> pd.Series:
        typed = parse(given)
        if typed.dtype == "category":
            return self._labels(given, typed)
        return typed.mask(self._strays(given, typed, subjects))

    def time(self, given: pd.Series, subjects: IntArray, order: Sequence[object]) -> Times:
        times = parse_times(given, order)
        if (strays := self._strays(given, times.values, subjects)).any():
            times = parse_times(given.mask(strays), order)  # dates count from the earliest
        self.checks += times.checks
        return times

    def _strays(self, given: pd.Series, values: pd.Series, subjects: IntArray) -> BoolArray:
        if (strays := find_strays(values, subjects)).any():
            text = (
                f"In {str(given.name)!r}, {some(given[strays].unique())} is so far from all other "
                "values that it alone would decide the result. It was read as a missing value, in "
                f"{strays.sum():,} of {len(given):,} samples. Correct it or, if it is right, give "
                "the column on a scale that brings it closer, such as logarithms or visit numbers."
            )
            self.checks.append(Check(str(given.name), text))
        return strays

    def _labels(self, given: pd.Series, typed: pd.Series) -> pd.Series:
        self.checks += label_checks(given, typed)
        return typed
