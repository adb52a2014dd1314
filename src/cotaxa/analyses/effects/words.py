"""A change as a reader would say it."""

from collections.abc import Mapping
from typing import Any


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
