"""The comparisons and taxa that the words and the figures lead with."""

import pandas as pd

from cotaxa.analyses.effects.result import Effects


def comparisons(found: Effects) -> pd.DataFrame:
    """`found.comparisons` with their number of `changes`: the question's first, then by term.

    Within a term, those with the most changes come first, but levels with any precede a slope.
    """
    rows = found.comparisons.assign(changes=lambda each: each["rose"] + each["fell"])
    keys = {
        "within": rows["within"] != "",
        "term": pd.Index([found.question, *rows["part_of"]]).unique().get_indexer(rows["part_of"]),
        "quiet": rows["changes"] == 0,
        "slope": rows["per"] != "",
        "fewer": -rows["changes"],
    }
    return rows.loc[pd.DataFrame(keys).sort_values(list(keys), kind="stable").index]


def of_question(found: Effects) -> pd.DataFrame:
    """The comparisons that answer the design's question."""
    rows = comparisons(found)
    return rows[(rows["part_of"] == found.question) & (rows["within"] == "")]


def best_rows(found: Effects, terms: pd.Series) -> pd.DataFrame:
    """These comparisons' taxa, the selected ones first and, among those, the ones with a name."""
    rows = found.rows(list(terms))
    unnamed = found.dataset.table.unclassified.set_axis(found.labels.index)[rows["taxon"]]
    keys = rows.assign(missed=~rows["selected"], unnamed=unnamed.to_numpy() & rows["selected"])
    return rows.loc[keys.sort_values(["missed", "unnamed"], kind="stable").index]


def leading_taxa(found: Effects, most: int) -> pd.Index:
    """The question's findings or, if it has none, the next term's. Failing any, the nearest."""
    rows = comparisons(found)
    first = rows[rows["changes"] > 0][:1] if rows["changes"].any() else rows[:1]
    best = best_rows(found, first["term"])
    return pd.Index((best[best["selected"]] if best["selected"].any() else best)["taxon"][:most])
