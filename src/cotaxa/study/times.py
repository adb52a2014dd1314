"""When each sample was taken: numbers, dates or labels such as "week 3", in the user's units."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotaxa.errors import CotaxaError, some
from cotaxa.study.checks import Check
from cotaxa.study.columns import as_labels, is_sorted, parse
from cotaxa.study.dates import COMPACT_DATE, read_dates
from cotaxa.study.labels import NO_NUMBER
from cotaxa.tables.names import fold, words

DAYS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30.4375, "year": 365.25}
SPREADSHEET_DAYS = (29221, 54789)
"""How a spreadsheet stores the dates from 1980 to 2050, which show if a cell loses its format."""
_UNITS = {unit + end: unit for unit in (*DAYS, "visit") for end in ("", "s")}
_SHORT = {"min": "minute", "mins": "minute", "h": "hour", "hr": "hour", "hrs": "hour", "d": "day"}
_SHORT |= {"dpi": "day", "w": "week", "wk": "week", "wks": "week", "mo": "month", "y": "year"}
_SHORT |= {"yr": "year", "yrs": "year", "v": "visit"}
_BASELINE = r"bl|pre\D*|(?:base ?line|before|start|screening|run in)(?: \D*)?"
_PHASES = (_BASELINE, r"(?:during|mid)\D*", r"(?:post|after|end|final)\D*", r"follow ?up")
_ASK = "or give their order, as in --time-order first,second,third (in Python, time_order)."

_LABEL = r"^([^\W\d]*(?:[ _.-][^\W\d]+)*)([ _.#]*-?)\+?(\d+(?:[.,]\d+)?)[ _-]*([^\W\d]*)\.?$"
_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?"


class Times(NamedTuple):
    values: pd.Series
    """Floats, NaN where missing. Dates become days since the earliest."""
    unit: str
    """In the singular, such as "day". Empty if neither the values nor the column's name tell."""
    checks: tuple[Check, ...] = ()


def parse_times(column: pd.Series, order: Sequence[object] = ()) -> Times:
    """Read a column of times. Labels that are given in `order` are visits 0, 1, 2 and so on.

    >>> times = parse_times(pd.Series(["baseline", "Week 2", "week 10"]))
    >>> times.values.tolist(), times.unit
    ([0.0, 2.0, 10.0], 'week')
    >>> parse_times(pd.Series(["wet", "dry", "NA"]), order=["dry", "wet"]).values.tolist()
    [1.0, 0.0, nan]
    """
    if pd.api.types.is_timedelta64_dtype(column) and not len(order):
        return Times(column / pd.Timedelta(days=1), "day")
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    text, places = as_labels(column).astype(object), {fold(x): at for at, x in enumerate(order)}
    distinct = [
        x for x in text.dropna().unique() if fold(x) in places or not NO_NUMBER.fullmatch(x)
    ]
    if not distinct:
        raise CotaxaError(f"The time column {column.name!r} is empty. Fill it in, or leave it out.")
    cells = pd.Series([" ".join(x.split()) for x in distinct], distinct, object, column.name)
    if places:
        found = Times(cells.map(fold).map(places), "visit")
        if (unlisted := found.values.isna()).any() or len(places) < len(order):
            fault = f"lacks {some(cells[unlisted])}" if unlisted.any() else "repeats a label"
            raise CotaxaError(f"The order of {column.name!r} {fault}. List each time once.")
    elif column.dtype == "category" and column.cat.ordered:
        found = _declared(cells, column.cat.codes.groupby(text).min()[distinct], column)
    else:
        found = _read(cells)
    values = text.map(found.values).astype("float64")
    return Times(values, found.unit or _unit_in_name(column), found.checks)


def holds_dates(column: pd.Series) -> bool:
    """Whether the values are dates, be they ambiguous or not."""
    cells = as_labels(column).dropna().drop_duplicates().astype(object)
    cells = cells[~cells.str.fullmatch(NO_NUMBER).astype(bool)]
    try:
        return not cells.empty and read_dates(cells) is not None
    except CotaxaError:
        return True


def duration(length: float, unit: str, column: str) -> str:
    """A length of time in the user's units.

    >>> duration(7, "day", "date"), duration(1, "", "wave")
    ('7 days', "1 unit of 'wave'")
    """
    number = f"{length:,.0f}" if length >= 100 else f"{length:.3g}"
    plural = "s" * (number != "1")
    return f"{number} {unit}{plural}" if unit else f"{number} unit{plural} of {column!r}"


def _unit_in_name(column: pd.Series) -> str:
    named = {_UNITS[word] for word in words(str(column.name)) & _UNITS.keys()}
    named = named - {"visit"} or named
    return named.pop() if len(named) == 1 else ""


def _read(cells: pd.Series) -> Times:
    for read in (_numbers, _dates, _labels, _phases):
        if (found := read(cells.str.replace("\N{MINUS SIGN}", "-"))) is not None:
            return found
    forms = cells.str.replace(r"[+-]?\d+(?:[.,]\d+)?", "0", regex=True)
    is_odd = (forms != forms.mode()[0]) & _phase(cells).isna()
    raise CotaxaError(
        f"The time column {cells.name!r} holds "
        f"{some(cells[is_odd] if 0 < is_odd.mean() < 0.5 else cells)}, which cannot be put in "
        f"order of time. Write every time as a number, a date or a label such as 'week 3', {_ASK}"
    )


def _declared(cells: pd.Series, codes: pd.Series, column: pd.Series) -> Times:
    """An ordered factor's labels give the spacing, unless they contradict an order it was given."""
    with suppress(CotaxaError):
        found = _read(cells)
        if found.values.rank().equals(codes.rank()) or is_sorted(column.cat.categories):
            return found
    return Times(codes, "visit")


def _numbers(cells: pd.Series) -> Times | None:
    if cells.str.fullmatch(_CLOCK).all():
        full = cells.where(cells.str.count(":") == 2, cells + ":00")
        return Times(pd.to_timedelta(full) / pd.Timedelta(hours=1), "hour")
    plain = cells.str.fullmatch(
        r"[+-]?(?:\d*[.,]?\d+\.?|\d{1,3}(?:,\d{3})+\.?\d*)(?:[eE][+-]?\d+)?"
    )
    if not plain.all() or cells.str.fullmatch(COMPACT_DATE).mean() > 0.5:
        return None
    numbers = parse(cells)
    if numbers.between(*SPREADSHEET_DAYS).all() and _unit_in_name(cells) in ("", "day"):
        return Times(numbers - numbers.min(), "day")
    return Times(numbers, "")


def _dates(cells: pd.Series) -> Times | None:
    return None if (days := read_dates(cells)) is None else Times(days, "day")


def _labels(cells: pd.Series) -> Times | None:
    """A signed number in the same words, or in units of time. A baseline is at 0."""
    is_baseline = _phase(cells) == 0
    parts = cells[~is_baseline].str.lower().str.extract(_LABEL).astype(object)
    if parts.empty or parts.isna().any(axis=None) or is_baseline.sum() > 1:
        return None
    before, mark, digits, after = (parts[place] for place in range(4))
    numbers, name, checks = parse(digits.rename(cells.name)), str(cells.name), []
    wording = (before + " " + after).str.replace("_", " ").str.strip()
    if wording.str.contains(r"\b(?:pre|before)").any() or (
        is_baseline.any() and (numbers == 0).any()
    ):
        return None
    is_minus = mark.str.endswith("-") & ~((mark == "-") & (numbers == 0)).any()
    if (is_minus & (mark == "-") & (before != "")).all():  # "D-7, baseline", but "day-1, day-2"
        if is_baseline.any() and before.str.len().max() > 1:
            return None
        is_minus &= is_baseline.any()
        reading = "a minus sign" if is_baseline.any() else "no minus sign"
        said = f"In {name!r}, the hyphen of {cells[parts.index[0]]!r} was read as {reading}."
        checks.append(Check(name, f"{said} If that is wrong, write the times as numbers, {_ASK}"))
    units = wording.map(lambda label: _UNITS.get(label) or _SHORT.get(label, label))
    spans = {DAYS[unit] < 1 for unit in units if unit in DAYS} or {False for m in before if m}
    if len(spans) == 1:  # "30m" beside "1h" is minutes, and "6m" beside "2w" is months
        units = units.replace("m", "minute" if spans.pop() else "month")
    kinds = set(units[numbers != 0]) or set(units)
    if len(kinds) > 1 and not kinds <= DAYS.keys():
        return None
    unit = min(kinds, key=lambda kind: DAYS.get(kind, 0))
    if len(kinds) > 1:
        numbers = (numbers * units.map(DAYS).fillna(0) / DAYS[unit]).round(9)
    numbers = numbers.mask(is_minus, -numbers).reindex(cells.index, fill_value=0.0)
    return Times(numbers, unit if unit in _UNITS else "", tuple(checks))


def _phases(cells: pd.Series) -> Times | None:
    """Words for the phases of a trial, or a baseline and any one other word."""
    phases = _phase(cells)
    if len(cells) == 2 and (phases == 0).any():
        phases = phases.mask(phases.isna() & ~cells.str.contains(r"\d"), 1)
    return Times(phases.rank() - 1, "visit") if phases.nunique() == len(cells) else None


def _phase(cells: pd.Series) -> pd.Series:
    plain = cells.str.lower().str.replace("[_.-]", " ", regex=True)
    return pd.Series(
        np.select([plain.str.fullmatch(each) for each in _PHASES], range(len(_PHASES)), np.nan),
        cells.index,
    )
