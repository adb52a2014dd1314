"""The community's section of the report."""

from typing import Any

import pandas as pd

from cotaxa.analyses.community.composition import OTHER
from cotaxa.analyses.community.result import Community
from cotaxa.analyses.community.words import DISTANCES, MEASURES, at_depth
from cotaxa.analyses.effects.words import describe
from cotaxa.analyses.references import ANDERSON, HEMERIK, HURLBERT
from cotaxa.analyses.section import Listing, Part, Section
from cotaxa.analyses.wording import count, p_value, series
from cotaxa.study.terms import Terms, complete_rows
from cotaxa.tables.table import Table

LEVEL = 0.05
MOST_TERMS = 3


def section(result: Community, table: Table) -> Section:
    tests, differences = result.tests, result.diversity_tests
    headings = {"term": "Term", "r2": "R²", "p": "p", "dispersion_p": "p of unequal spread"}
    by_term = tests[[*headings, "units"]].rename(columns=headings | {"units": "Units"})
    floors = dict.fromkeys(["p", "p of unequal spread"], 1 / (result.settings.permutations + 1))
    headings = {"measure": "Measure", "term": "Term", "difference": "Difference"}
    by_measure = differences.assign(measure=differences["measure"].map(MEASURES))
    by_measure = by_measure.rename(columns=headings | {"ci_low": "From", "ci_high": "To"})
    listings = [
        Listing("Composition by term", by_term, "community/tests.tsv", floors=floors),
        Listing("Diversity, with 95% intervals", by_measure, "community/diversity_tests.tsv"),
    ]
    diversity = Part(
        "Diversity",
        _diversity(result),
        figures=["community_diversity", "community_course"],
        listings=listings[1:] * bool(len(differences)),
    )
    return Section(
        "The community",
        finding=f"{_largest(result)} {_composition(result)}".strip(),
        paragraphs=list(filter(None, [result.untested, _left_out(result)])),
        listings=listings[:1] * bool(len(tests)),
        parts=[diversity],
        methods=_methods(result),
        references=[HURLBERT, *(ANDERSON, HEMERIK) * bool(len(tests))],
    )


def _largest(result: Community) -> str:
    rows = result.composition.query("clade != @OTHER", local_dict={"OTHER": OTHER})
    weighted = rows[["samples"]].assign(sum=rows["samples"] * rows["mean_share"])
    sums = weighted.groupby(rows["clade"]).sum()
    shares = (sums["sum"] / sums["samples"]).nlargest(3)
    named = series([f"{name} ({share:.0%})" for name, share in shares.items()])
    return f"On average, the largest shares of a sample are those of {named}." if named else ""


def _composition(result: Community) -> str:
    tests, floor = result.tests, 1 / (result.settings.permutations + 1)
    is_testable = tests["least_p"] <= LEVEL

    def said(rows: pd.DataFrame) -> str:
        terms = [
            f"{_named(row.term)} (R² {row.r2:.2g}, {p_value(row.p, floor)})"
            for row in rows.sort_values("r2", ascending=False).itertuples()
        ]
        return series(terms, MOST_TERMS)

    differs = is_testable & (tests["p"] <= LEVEL)
    spread = tests.loc[differs & (tests["dispersion_p"] <= LEVEL), "term"]
    sentences = {
        "Composition differs with {}.": said(tests[differs]),
        "The samples' spread differs too, with {}.": series(map(_named, spread)),
        "Composition was not shown to differ with {}.": said(tests[is_testable & ~differs]),
        "Too few independent units tell {} apart for a test.": series(
            map(_named, tests.loc[~is_testable, "term"])
        ),
    }
    return " ".join(sentence.format(terms) for sentence, terms in sentences.items() if terms)


def _named(term: str) -> str:
    return term.replace(":", " \N{MULTIPLICATION SIGN} ")


def _diversity(result: Community) -> str:
    typical, rows = result.diversity.median(), result.diversity_tests
    depth = at_depth(result, result.depth)
    sentence = (
        f"{depth.capitalize()}, the median richness is {typical['richness']:,.0f} taxa, and the "
        f"median Shannon diversity {typical['shannon']:.2f}."
    )
    if rows.empty:
        return sentence
    found = rows[rows["q"] <= LEVEL]
    if found.empty:
        return f"{sentence} Diversity was not shown to differ with any term."
    first = found[found["term"] == found["term"].iloc[0]].sort_values("p").iloc[0]
    clause = _difference(first, result)
    every = f" In all, {len(found)} of {len(rows)} comparisons show a difference." * (
        len(found) > 1
    )
    return f"{sentence} {clause[0].upper()}{clause[1:]}.{every}"


def _difference(row: Any, result: Community) -> str:
    used = complete_rows(result.design) & result.diversity["richness"].notna().to_numpy()
    contrasts = Terms.of(result.design.take(used)).contrasts()
    meaning = next(describe(each) for each in contrasts if each.name() == row["term"])
    low, high = sorted(abs(row[end]) for end in ("ci_low", "ci_high"))
    size, low, high = (f"{float(f'{each:.2g}'):g}" for each in (abs(row["difference"]), low, high))
    direction = "higher" if row["difference"] > 0 else "lower"
    return (
        f"{MEASURES[row['measure']]} is {size} {direction} {meaning} (95% interval {low} to "
        f"{high}, {p_value(row['q'], name='q')})"
    )


def _left_out(result: Community) -> str:
    lacking = {
        "diversity": int(result.diversity["richness"].isna().sum()),
        "place in the ordination": int(result.ordination.iloc[:, 0].isna().sum()),
    }
    clauses = [f"no {what} for {count(n, 'sample')}" for what, n in lacking.items() if n]
    return (
        f"There is {series(clauses)}. A sample needs a tenth of the median depth, and distances "
        "are between at most 20,000 samples."
    ) * bool(clauses)


def _methods(result: Community) -> str:
    text = (
        f"Richness ({HURLBERT.cited}), Shannon diversity (in natural logarithms) and inverse "
        f"Simpson diversity are expected values {at_depth(result, result.depth)}, from the table "
        f"before taxa were filtered. {DISTANCES[result.settings.distance]} distances between the "
        f"filtered samples, drawn {at_depth(result, result.distance_depth)}, were ordinated by "
        "principal coordinates."
    )
    if result.tests.empty:
        return text
    return (
        f"{text} Diversity was regressed on the design, with cluster-robust errors for "
        f"{count(result.design.n_units, 'independent unit')}, and its p-values were adjusted "
        f"together by Benjamini and Hochberg's rule. Each term was tested by PERMANOVA "
        f"({ANDERSON.cited}), given all terms that do not contain it, against "
        f"{result.settings.permutations:,} random changes of sign of whole units "
        f"({HEMERIK.cited}). Squared distances to the fitted centroids were tested in the same "
        "way. R² is that of the samples with all their reads."
    )
