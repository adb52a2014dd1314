"""A result's rows as a table of the report."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cotaxa.analyses.section import Listing


def listed(
    caption: str, rows: pd.DataFrame, headings: Mapping[str, str], file: str = "", **options: Any
) -> Listing:
    """The columns that have `headings`, in that order. `options` are those of `Listing`."""
    return Listing(caption, rows[list(headings)].rename(columns=headings), file, **options)
