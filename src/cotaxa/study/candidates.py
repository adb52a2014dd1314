"""Which columns of the metadata could play which part in a study's design."""

import pandas as pd

from cotaxa.errors import CotaxaError
from cotaxa.study.columns import as_labels, parse, regressors
from cotaxa.study.times import holds_dates, parse_times
from cotaxa.tables.names import words

_SUBJECT_WORDS = {"subject", "patient", "participant", "person", "individual", "donor", "host"}
_SUBJECT_WORDS |= {"mouse", "animal", "infant", "child", "family", "household", "cage", "plot"}
_TIME_WORDS = {"time", "timepoint", "visit", "date", "collection", "age", "wave"}
_TIME_WORDS |= {
    unit + end for unit in ("hour", "day", "week", "month", "year") for end in ("", "s")
}
_MOST_GROUPS = 20
_FEWEST_IN_GROUP = 5


def candidate_columns(metadata: pd.DataFrame) -> dict[str, list[str]]:
    """List the columns whose values would serve as a subject, group, time or covariate.

    Parameters
    ----------
    metadata : DataFrame
        A row for each sample.

    Returns
    -------
    dict
        Names of columns under "subject" (labels that repeat, and are many or named so), "group"
        (a few values, at least two of them common), "time" (dates, or numbers and labels that are
        named so, which change within a subject) and "covariate" (whatever can be adjusted for).

    Examples
    --------
    >>> visits = {"mouse": list("aabbccddeeff"), "day": [0, 7] * 6, "diet": list("xxxxxxyyyyyy")}
    >>> found = candidate_columns(pd.DataFrame(visits))
    >>> found["subject"], found["group"], found["time"]
    (['mouse'], ['day', 'diet'], ['day'])
    """
    found: dict[str, list[str]] = {"subject": [], "group": [], "time": [], "covariate": []}
    for name, cells in metadata.items():
        labels, name_words = as_labels(cells), words(str(name))
        try:
            column = parse(cells).dropna()
        except CotaxaError:  # numbers mixed with words, which can still be labels
            column = None
        sizes = labels.value_counts()
        if len(sizes) < 2:
            continue
        is_number = column is not None and pd.api.types.is_float_dtype(column)
        is_time = holds_dates(cells) or (bool(name_words & _TIME_WORDS) and _has_order(cells))
        is_named = bool(name_words & _SUBJECT_WORDS) and (
            len(name_words) == 1 or "id" in name_words
        )
        are_many = len(sizes) >= max(5, sizes.sum() ** 0.5 / 2) and sizes.iloc[0] < sizes.sum() / 3
        repeats = sizes[sizes > 1].sum() >= (2 if is_named else sizes.sum() / 10)
        roles = {
            "subject": repeats and not is_time and (is_named or (are_many and not is_number)),
            "group": len(sizes) <= _MOST_GROUPS and sizes.iloc[1] >= _FEWEST_IN_GROUP,
            "time": is_time,
            "covariate": column is not None and not is_named and _can_adjust_for(column),
        }
        for role in filter(roles.get, roles):
            found[role].append(str(name))
    found["subject"].sort(key=lambda name: not words(name) & _SUBJECT_WORDS)
    if found["subject"]:
        subjects = as_labels(metadata[found["subject"][0]])
        changes = {name: metadata[name].groupby(subjects).nunique() > 1 for name in found["time"]}
        found["time"] = [name for name in found["time"] if changes[name].any()]
    return found


def _has_order(cells: pd.Series) -> bool:
    try:
        return bool(parse_times(cells).values.nunique() > 1)
    except CotaxaError:
        return False


def _can_adjust_for(column: pd.Series) -> bool:
    try:
        return column.nunique() > 1 and regressors(column.to_frame()).size > 0
    except CotaxaError:
        return False
