"""Each column of a design as its part needs it, and the doubts that reading it raises."""

from collections.abc import Sequence

import pandas as pd

from cotaxa.arrays import IntArray
from cotaxa.study.checks import Check
from cotaxa.study.columns import as_categories, parse
from cotaxa.study.labels import NO_GROUP, NO_SUBJECT, label_checks
from cotaxa.study.strays import find_strays, stray_check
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
        if (strays := find_strays(typed, subjects)).any():
            self.checks.append(stray_check(given, strays))
        return typed.mask(strays)

    def time(self, given: pd.Series, subjects: IntArray, order: Sequence[object]) -> Times:
        times = parse_times(given, order)
        if (strays := find_strays(times.values, subjects)).any():
            self.checks.append(stray_check(given, strays))
            times = parse_times(given.mask(strays), order)  # dates count from the earliest
        self.checks += times.checks
        return times

    def _labels(self, given: pd.Series, typed: pd.Series) -> pd.Series:
        self.checks += label_checks(given, typed)
        return typed
