"""Contrasts and changes as a reader would say them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cotaxa.errors import some
from cotaxa.study.terms import Contrast

REASONS = {
    "constant": "having one value in all the samples that are used",
    "confounded": "being confounded with other columns",
    "too few units": "resting on too few independent units",
}
"""Why a term has no test, to follow its name in a sentence."""


def describe(contrast: Contrast) -> str:
    """To follow "higher", as "in fat against chow, from day 0 to day 14"."""
    return ", ".join(phrases(contrast))


def phrases(contrast: Contrast) -> list[str]:
    """One for each difference, groups first, and one for the level that it is within."""
    groups: list[str] = []
    others = []
    for each in contrast.differences:
        if each.level is None or each.reference is None:
            others.append(f"per {each.per}")
        elif each.level.time is not None:
            others.append(f"from {each.reference.words} to {each.level.words}")
        else:
            link = "relative to" if groups else "against"
            groups.append(f"in {each.level.words} {link} {each.reference.words}")
    if within := contrast.within:
        others.append(f"{'within' if within.time is None else 'at'} {within.words}")
    return groups + others


def explain(untested: pd.DataFrame) -> str:
    """The first few untested terms of each reason."""
    groups = untested.groupby("reason", sort=False)["term"]
    return "; ".join(f"{some(terms)}, {REASONS[str(reason)]}" for reason, terms in groups)


def size(row: Mapping[Any, Any], *, interval: bool = True) -> str:
    """A row of `Effects.table` as a ratio with its interval.

    >>> size({"log2_fold_change": -2, "ci_low": -3, "ci_high": -1, "bound": False})
    '4.0 times lower (95% interval 2.0 to 8.0)'
    >>> size({"log2_fold_change": 3, "bound": True})
    'at least 8.0 times higher'
    """
    sign = 1 if row["log2_fold_change"] > 0 else -1
    ratio = f"{_ratio(sign * row['log2_fold_change'])} times {'higher' if sign > 0 else 'lower'}"
    if row["bound"]:
        return f"at least {ratio}"
    if not interval:
        return ratio
    low, high = map(_ratio, sorted(sign * row[end] for end in ("ci_low", "ci_high")))
    return f"{ratio} (95% interval {low} to {high})"


def _ratio(log2: float) -> str:
    """With two digits of its distance from 1, which a slope per day needs."""
    value = 2 ** min(log2, 100)
    if value > 10:
        return f"{float(f'{value:.2g}'):,.0f}"
    digits = next((n for n in range(1, 6) if abs(value - 1) >= 5 / 10**n), 6)
    return f"{value:.{digits}f}"
