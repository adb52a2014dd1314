"""The comparisons and taxa that the words and the figures lead with."""

from typing import Any, TypeAlias

import pandas as pd

from cotaxa.analyses.effects.meanings import phrases
from cotaxa.analyses.effects.result import Effects

MOST_NAMED = 3
ERRORS_TO_DETECT = 3.7
"""Standard errors that give 80% power at p = 0.005, where a 5% false discovery rate often cuts."""

Row: TypeAlias = dict[Any, Any]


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


def best_rows(found: Effects, terms: pd.Series) -> pd.DataFrame:
    """These comparisons' taxa, the selected ones first and, among those, the ones with a name."""
    rows = found.rows(list(terms))
    unnamed = found.dataset.table.unclassified.set_axis(found.labels.index)[rows["taxon"]]
    keys = rows.assign(missed=~rows["selected"], unnamed=unnamed.to_numpy() & rows["selected"])
    return rows.loc[keys.sort_values(["missed", "unnamed"], kind="stable").index]


def over_time(found: Effects) -> pd.DataFrame:
    """The `comparisons` that span times, or all if none was tested."""
    rows, time = comparisons(found), found.dataset.design.time
    spans = [
        time is not None and any(d.column == str(time.name) for d in found.contrasts[t].differences)
        for t in rows["term"]
    ]
    return rows[spans] if any(spans) else rows


def leading_taxa(found: Effects, rows: pd.DataFrame, most: int) -> pd.Index:
    """The findings of the first of these `comparisons` that has any. Failing any, the nearest."""
    first = rows[rows["changes"] > 0][:1] if rows["changes"].any() else rows[:1]
    best = best_rows(found, first["term"])
    return pd.Index((best[best["selected"]] if best["selected"].any() else best)["taxon"][:most])


def described(found: Effects, rows: pd.DataFrame) -> dict[str, Row]:
    """The `comparisons` by name, each with its `phrases` and the `best` of its selected `rows`.

    One is `in_time` if it spans times or stands at one, and `crossed` if it compares changes.
    """
    time, told = found.dataset.design.time, {}
    best = rows[rows["selected"]].groupby("term").head(MOST_NAMED).to_dict("records")
    for term in comparisons(found).to_dict("records"):
        contrast = found.contrasts[term["term"]]
        columns = {each.column for each in (*contrast.differences, contrast.within) if each}
        told[term["term"]] = term | {
            "phrases": phrases(contrast),
            "best": [row for row in best if row["term"] == term["term"]],
            "in_time": time is not None and str(time.name) in columns,
            "crossed": len(contrast.differences) > 1,
        }
    return told


def wholes(found: Effects) -> dict[str, Row]:
    """Each term of `overall`: its `columns` besides time, and the `labels` that were selected."""
    design, told = found.dataset.design, {}
    time = None if design.time is None else str(design.time.name)
    columns = {c.term: [each.column for each in c.differences] for c in found.contrasts.values()}
    for term, rows in found.overall.groupby("term", sort=False):
        own = columns.get(str(term), [str(term)])
        told[str(term)] = {
            "term": term,
            "columns": [name for name in own if name != time],
            "in_time": time in own,
            "labels": list(rows.loc[rows["selected"], "label"]),
        }
    return told


def in_each_group(found: Effects, term: Row) -> list[Row]:
    """What lies behind an interaction: its best taxon's change within each of the two groups."""
    contrast = found.contrasts[term["term"]]
    groups = [each for each in contrast.differences if each.level and each.level.time is None]
    if len(contrast.differences) != 2 or not groups or not term["best"]:
        return []
    change = tuple(each for each in contrast.differences if each is not groups[-1])
    names = [
        contrast._replace(differences=change, within=level).name()
        for level in (groups[-1].level, groups[-1].reference)
    ]
    rows = found.rows(names).loc[lambda rows: rows["taxon"] == term["best"][0]["taxon"]]
    return list(rows.to_dict("records")) if rows["selected"].any() else []


def within_reach(found: Effects, term: str) -> tuple[int, int]:
    """In how many taxa this comparison would usually find a fourfold change, and of how many that
    can be said. A bound has no standard error."""
    errors = found.rows([term])["standard_error"] * found.contrasts[term].span
    return int((ERRORS_TO_DETECT * errors <= 2).sum()), int(errors.count())


def on_cards(rows: pd.DataFrame, terms: dict[str, Row]) -> pd.DataFrame:
    """Each taxon's row of the first of the `terms`, then a few selected ones, of each in turn."""
    is_lead = rows["term"] == next(iter(terms))
    others = rows[rows["selected"] & ~is_lead]
    keys = others[["taxon"]].assign(
        within=others["term"].map({name: term["within"] != "" for name, term in terms.items()}),
        part_of=others["term"].map({name: term["part_of"] for name, term in terms.items()}),
    )
    keys["turn"] = keys.groupby(list(keys), sort=False).cumcount()
    others = others.loc[keys.sort_values(["within", "turn"], kind="stable").index]
    return pd.concat([rows[is_lead], others.groupby("taxon", sort=False).head(MOST_NAMED)])
