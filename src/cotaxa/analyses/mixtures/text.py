"""The report's section on community types."""

import numpy as np
import pandas as pd

from cotaxa.analyses.mixtures import separation
from cotaxa.analyses.mixtures.clusters import PERMUTATIONS
from cotaxa.analyses.mixtures.drivers import percent
from cotaxa.analyses.mixtures.listings import type_listings
from cotaxa.analyses.mixtures.selection import favourites
from cotaxa.analyses.mixtures.stage import MixtureResult
from cotaxa.analyses.mixtures.types import STABLE
from cotaxa.analyses.prose import Prose
from cotaxa.analyses.references import HOLMES, SHAIKH_BEYENE
from cotaxa.analyses.section import OVER_TIME, Part, Section
from cotaxa.tables.table import Table

TITLE = "Community types"
_FOLDS = {
    "marks": ("What marks each type", ["mixture_heat_map"], "clusters drivers contrasts"),
    "groups": ("Types by group", ["mixture_groups"], ""),
    "moves": ("Moves between types", ["mixtures_moves"], "moves"),
    "choice": ("How many types, and how stable", ["mixture_selection"], "selection assignments"),
    "equal": ("Equally abundant taxa", ["mixture_blocks", "mixture_fitness"], "equalities"),
}
"""By macro: the title, the figures and the listings."""


def section(result: MixtureResult, table: Table) -> Section:
    if (types := result.types) is None:
        return Section(TITLE, finding=Prose(__file__, result=result)("skipped"))
    prose = Prose(
        __file__,
        result=result,
        favourites=pd.Series(favourites(types.selection)),
        needs=separation,
        permutations=PERMUTATIONS,
        stable=STABLE,
        percent=percent,
    )
    findings = {"equal": prose("equal_finding")}
    if types.grouping is not None and types.mixture.k > 1:
        findings["groups"] = prose("groups_finding", *_greatest_excess(types.grouping.counts))
    if result.moves is not None:
        findings["moves"] = prose("moves_finding")
    listings = dict(type_listings(result, types, table))
    parts = []
    for macro, (title, figures, files) in _FOLDS.items():
        if macro in findings or macro in ("marks", "choice"):
            listed = [listings[file] for file in files.split() if file in listings]
            title = "The most abundant taxa" if (macro, types.mixture.k) == ("marks", 1) else title
            words = findings.get(macro, ""), prose.paragraphs(macro)
            question = OVER_TIME if macro == "moves" and types.distinct else ""
            parts.append(Part(title, *words, figures, listed, folded=True, question=question))
    shares = types.drivers.pivot(index="taxon", columns="cluster", values="share")
    return Section(
        TITLE,
        finding=prose("finding"),
        limit=prose("limit"),
        parts=parts,
        facts={str(id): [prose("fact", row)] for id, row in shares.iterrows() if types.distinct},
        methods=prose("methods"),
        references=[HOLMES, SHAIKH_BEYENE],
    )


def _greatest_excess(counts: pd.DataFrame) -> tuple[pd.DataFrame, object, object]:
    """With the group and the type whose count is furthest above what chance gives."""
    if counts.empty:
        return counts, None, None
    expected = np.outer(counts.sum(axis=1), counts.sum() / counts.sum().sum())
    row, column = np.unravel_index(
        np.argmax((counts.to_numpy() - expected) / np.sqrt(np.maximum(expected, 1))), counts.shape
    )
    return counts, counts.index[row], counts.columns[column]
