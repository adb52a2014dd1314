"""Dates as they are typed. A column has one order of day, month and year."""

import re

import pandas as pd

from cotaxa.errors import CotaxaError, some

COMPACT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:\.0)?"
_SHORT_DATE = r"^(\d\d?)([/. -]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?:[ T,]+(.*))?$"
_DATE_ORDERS = (("%d-%m-%Y", "%d-%m-%y"), ("%m-%d-%Y", "%m-%d-%y"), ("%y-%m-%d", "%y-%m-%d"))
_WITH_YEAR = r".*(?<!\d)(?:1[89]|20)\d\d(?!\d).*|\d\d?[ -]?[a-z]{3,9}[ -]?\d\d(?: .*)?"
_WITH_YEAR += r"|[a-z]{3,9}\.? \d\d?,? \d\d|\d{8}T.*"


def read_dates(cells: pd.Series) -> pd.Series | None:
    """Days since the earliest, unless these are no dates. They must allow just one reading."""
    compact = cells.str.fullmatch(COMPACT_DATE).astype(bool)
    cells = cells.mask(compact, cells.str[:8])
    parts = cells.str.extract(_SHORT_DATE).dropna(subset=0).fillna("").astype(object)
    others = cells.drop(parts.index)
    are_numbers = pd.to_numeric(others, errors="coerce").notna()
    dated = others.str.fullmatch(_WITH_YEAR, flags=re.IGNORECASE).astype(bool) & ~are_numbers
    others = others[dated | compact[others.index]]
    if len(parts) + len(others) <= len(cells) / 2:
        return None
    short, readings = parts[0] + "-" + parts[2] + "-" + parts[3], []
    for forms in _DATE_ORDERS:
        days, more = (pd.to_datetime(short, format=form, errors="coerce") for form in forms)
        if (days := days.fillna(more)).notna().all():
            spelled = days.dt.strftime("%Y-%m-%d ").astype(object) + parts[4]
            spelled = pd.concat([others, spelled]).reindex(cells.index)
            readings.append(pd.to_datetime(spelled, format="mixed", errors="coerce", utc=True))
    if not readings:
        raise CotaxaError(
            f"The dates in {cells.name!r} ({some(cells[parts.index])}) fit no single order of day, "
            "month and year. Write them as year-month-day, such as 2024-03-31."
        )
    if (unread := readings[0].isna()).all():
        return None
    if unread.any():
        raise CotaxaError(
            f"The time column {cells.name!r} holds dates, but also {some(cells[unread])}. "
            "Write those as year-month-day, such as 2024-03-31, or leave them empty."
        )
    for reading in readings[1:]:
        if (differs := reading != readings[0]).any():
            at = differs.idxmax()
            raise CotaxaError(
                f"The date {cells[at]!r} in {cells.name!r} is ambiguous: it may be "
                f"{readings[0][at]:%d %B %Y} or {reading[at]:%d %B %Y}, and no other date in the "
                "column settles it. Write the dates as year-month-day, such as 2024-03-31."
            )
    return (readings[0] - readings[0].min()) / pd.Timedelta(days=1)
