"""The report's section on each taxon's own distribution."""

import pandas as pd

from cotaxa.analyses.margins.stage import CLEAR_LEAD, MarginComparison
from cotaxa.analyses.prose import Prose
from cotaxa.analyses.references import DEPENDENCE_STRUCTURE
from cotaxa.analyses.section import Listing, Section
from cotaxa.margins.distributions import MARGIN_FAMILIES
from cotaxa.margins.fit import FALLBACK_SIGMA, FEWEST_VALUES
from cotaxa.tables.table import Table


def section(result: MarginComparison, table: Table) -> Section:
    best = result.fits[result.fits["best"]].set_index("taxon")
    best["curve"] = [MARGIN_FAMILIES[name].title for name in best["family"]]
    fitted = best[~best["fallback"]]
    prose = Prose(__file__, result=result, fitted=fitted, spared=best["fallback"].sum())
    rows = {
        "Taxon": best.index.map(table.display),
        "Zeros (%)": (100 * best["zero_probability"]).round(1),
        "Curve": best["curve"].mask(best["fallback"], best["curve"] + " (fallback)"),
        "Parameters": [prose("parameters", result.best[taxon]) for taxon in best.index],
        "Lead in BIC": best["lead"].round(1),
        "Largest gap": best["ks_distance"].round(3),
    }
    return Section(
        title="Each taxon's distribution",
        paragraphs=prose.paragraphs("about", CLEAR_LEAD, FEWEST_VALUES, FALLBACK_SIGMA),
        listings=[Listing("The best curve of each taxon", pd.DataFrame(rows), "margins.tsv")],
        facts={str(fit.Index): [prose("fact", fit)] for fit in fitted.itertuples()},
        methods=prose("methods"),
        references=[DEPENDENCE_STRUCTURE],
    )
