"""The report's comparison with the first paper."""

from cotaxa.analyses.paper.stage import Reproduction
from cotaxa.analyses.prose import Prose
from cotaxa.analyses.references import DEPENDENCE_STRUCTURE
from cotaxa.analyses.section import Listing, Section
from cotaxa.tables.table import Table


def section(result: Reproduction, table: Table) -> Section:
    prose = Prose(__file__, verdicts=result.numbers["verdict"], fits=result.fits, table=table)
    numbers = result.numbers.rename(columns=str.title)
    return Section(
        "The paper",
        finding=prose("finding"),
        paragraphs=prose.paragraphs("about"),
        listings=[Listing("Printed and computed", numbers, "numbers.tsv")],
        references=[DEPENDENCE_STRUCTURE],
    )
