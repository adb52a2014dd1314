"""The community's section of the report."""

import pandas as pd

from cotaxa.analyses.community import MOST_SAMPLES
from cotaxa.analyses.community.composition import OTHER
from cotaxa.analyses.community.result import Community
from cotaxa.analyses.community.words import DISTANCES, MEASURES, at_depth
from cotaxa.analyses.effects.meanings import describe
from cotaxa.analyses.listings import listed
from cotaxa.analyses.prose import Prose
from cotaxa.analyses.references import ANDERSON, BENJAMINI_HOCHBERG, HEMERIK, HURLBERT
from cotaxa.analyses.section import Part, Section
from cotaxa.study.terms import Terms, complete_rows
from cotaxa.tables.table import Table

_TESTS = {"term": "Term", "verdict": "Composition", "r2": "R²", "p": "p"}
_TESTS |= {"dispersion_p": "p of unequal spread", "units": "Clusters rearranged"}
_DIVERSITY = {"measure": "Measure", "meaning": "Comparison", "difference": "Difference"}
_DIVERSITY |= {"ci_low": "From", "ci_high": "To", "p": "p", "q": "q"}


def section(result: Community, table: Table) -> Section:
    tests = result.tests.sort_values("r2", ascending=False)
    tests["term"] = [term.replace(":", " \N{MULTIPLICATION SIGN} ") for term in tests["term"]]
    differences, floor = _differences(result), 1 / (result.settings.permutations + 1)
    prose = Prose(
        __file__,
        result=result,
        tests=tests,
        differences=differences,
        largest=_largest(result.composition),
        floor=floor,
        distance=DISTANCES[result.settings.distance],
        at_depth=at_depth,
    )
    floors = dict.fromkeys(["p", "p of unequal spread"], floor)
    by_term = listed("Composition by term", tests, _TESTS, "community/tests.tsv", floors=floors)
    caption, file = "Diversity, with 95% intervals", "community/diversity_tests.tsv"
    composition = Part(
        "Composition",
        paragraphs=prose.paragraphs("about", MOST_SAMPLES),
        figures=["community_composition"],
        listings=[by_term],
        folded=True,
    )
    diversity = Part(
        "Diversity",
        prose("diversity"),
        prose.paragraphs("without_diversity"),
        ["community_diversity", "community_course"],
        [listed(caption, differences, _DIVERSITY, file)],
        folded=True,
    )
    cited = [*(ANDERSON, HEMERIK) * bool(len(tests)), *[BENJAMINI_HOCHBERG][: len(differences)]]
    return Section(
        "The community",
        finding=prose("finding"),
        paragraphs=prose.paragraphs("below"),
        parts=[composition, diversity],
        methods=prose("methods"),
        references=[HURLBERT, *cited],
    )


def _largest(rows: pd.DataFrame) -> pd.Series:
    rows = rows[rows["clade"] != OTHER]
    sums = rows.assign(sum=rows["samples"] * rows["mean_share"]).groupby("clade")
    return (sums["sum"].sum() / sums["samples"].sum()).nlargest(3)


def _differences(result: Community) -> pd.DataFrame:
    """With each measure and each term's `meaning` in words."""
    rows, meanings = result.diversity_tests, {}
    if len(rows):
        used = complete_rows(result.design) & result.diversity["richness"].notna().to_numpy()
        contrasts = Terms.of(result.design.take(used)).contrasts()
        meanings = {each.name(): describe(each) for each in contrasts if not each.is_bend}
    return rows.assign(measure=rows["measure"].map(MEASURES), meaning=rows["term"].map(meanings))
