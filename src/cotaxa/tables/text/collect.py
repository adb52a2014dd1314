"""Reading the rows of a text table, once the part of each column is known."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from cotaxa.errors import CotaxaError, some
from cotaxa.tables import headings
from cotaxa.tables.headings import is_a, lineage_of, rank_prefix
from cotaxa.tables.raw import RawTable
from cotaxa.tables.text.head import Head
from cotaxa.tables.text.layout import Layout
from cotaxa.tables.text.rows import Row
from cotaxa.tables.text.values import Values


def collect(head: Head, layout: Layout, rows: Iterable[Row] | None = None) -> RawTable:
    """The table that `rows` make, which by default are all those below `head`."""
    values = Values(layout.values, len(head.header), layout.blank)
    ranks = {rank_prefix(head.header[at]): at for at in layout.ids}
    names = [head.header[at] or f"column {at + 1}" for at in layout.annotations]
    may_repeat = any(is_a(headings.RANK, name) for name in names)  # as a phylum and its class do
    about = []
    lines: dict[str, int] = {}
    for row in head.rows(list(layout.values)) if rows is None else rows:
        if len(layout.ids) == 1:
            name = row.cell(layout.ids[0])
        else:
            name = lineage_of({prefix: row.cell(at) for prefix, at in ranks.items()})
        if name and not may_repeat and lines.setdefault(name, row.line) != row.line:
            raise CotaxaError(
                f"Duplicate id {some([name])}, on lines {lines[name]} and {row.line}. Give each "
                "row its own id in the first column, or add the two rows together."
            )
        values.add(name, row)
        about.append([row.cell(at) for at in layout.annotations])
    raw = values.finish()
    about_rows = pd.DataFrame(about, columns=names, dtype=object)
    return replace(
        raw,
        about_rows=about_rows.loc[:, ~about_rows.columns.duplicated()],
        about_columns=_class_rows(head, layout),
        notes=head.notes + raw.notes,
        id_heading=head.header[layout.ids[0]],
        sheet=head.sheet.title,
    )


def _class_rows(head: Head, layout: Layout) -> pd.DataFrame:
    """The named rows around the header that say something of most columns."""
    found = {}
    for row in (*head.above, *head.below):
        name, *cells = (row[at] if at < len(row) else "" for at in (layout.ids[0], *layout.values))
        if (
            name.lstrip("#")
            and not name.startswith("# ")
            and 2 * sum(map(bool, cells)) > len(cells)
        ):
            found[name.lstrip("#")] = cells
    return pd.DataFrame(found, dtype=object)
