"""The report's section on which model describes the table best, and whether it is rejected."""

from cotaxa.analyses.goodness.listings import details, ranking
from cotaxa.analyses.goodness.result import ModelComparison
from cotaxa.analyses.prose import Prose
from cotaxa.analyses.ranks import MOST_PAIRED_TAXA
from cotaxa.analyses.references import DEPENDENCE_STRUCTURE
from cotaxa.analyses.section import Part, Section
from cotaxa.tables.table import Table


def section(result: ModelComparison, table: Table) -> Section:
    prose = Prose(__file__, result=result, most_paired=MOST_PAIRED_TAXA)
    figures = ["best_model_misfit", *(f"quantiles_{each.name}" for each in result.compositions)]
    how, best = prose.paragraphs("how"), prose.paragraphs("best_in_detail")
    return Section(
        "Which model fits",
        finding=prose("finding", result.compositions[0]),
        limit=prose("limit"),
        paragraphs=prose.paragraphs("purpose"),
        parts=[
            Part("How the models were ranked and tested", "", how, [], [ranking(result)], True),
            Part("The best model, in detail", "", best, figures, [*details(result)], True),
        ],
        methods=prose("methods"),
        references=[DEPENDENCE_STRUCTURE],
        failures=result.failures,
    )
