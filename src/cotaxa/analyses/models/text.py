"""The report's section on the joint models."""

import numpy as np
import pandas as pd

from cotaxa.analyses.listings import listed
from cotaxa.analyses.models.stage import Composition, FamilyFit, FittedModels
from cotaxa.analyses.prose import Prose
from cotaxa.analyses.references import DEPENDENCE_STRUCTURE
from cotaxa.analyses.section import Listing, Section
from cotaxa.families.copulas.copula import CopulaModel
from cotaxa.families.counts.latent_copula import LatentCopula
from cotaxa.families.registry import FAMILIES
from cotaxa.tables.table import Table

_METHODS = {"two_stage": "two-stage", "truncated": "truncated likelihood"}
_HEADINGS = {"composition": "Composition", "title": "Family", "status": "Fit"}
_HEADINGS |= {"loglik": "Log-likelihood", "measure": "Measure", "pseudocount": "Pseudocount"}
_HEADINGS |= {"outside": "Mass outside (%)", "notes": "Notes"}


def section(result: FittedModels, table: Table) -> Section:
    fits = pd.DataFrame(_row(of, fit) for of in result.compositions for fit in of.fits.values())
    latent = (each.population for each in result.models.values() if isinstance(each, LatentCopula))
    adjusted = {each.name: None for own in latent if own for each in own.covariates}
    prose = Prose(__file__, result=result, fits=fits, adjusted=adjusted)
    listings = [listed("The fitted models, saved under models/", fits, _HEADINGS)]
    if len(result.taus):
        listings.append(Listing(prose("taus"), _taus(result)))
    return Section(
        title="The fitted models",
        paragraphs=prose.paragraphs("about", table.shape[0]),
        listings=listings,
        methods=prose("methods"),
        references=[DEPENDENCE_STRUCTURE],
        failures=prose.paragraphs("failures"),
    )


def _row(composition: Composition, fit: FamilyFit) -> dict[str, object]:
    model, status = fit.model, "failed" if fit.failure else "skipped" if fit.skipped else "fitted"
    notes = (note.text(composition.display) for note in (model.fit_notes if model else ()))
    return {
        "composition": composition.name,
        "title": FAMILIES[fit.family].title,
        "status": _METHODS[model.method] if isinstance(model, CopulaModel) else status,
        "is_fitted": model is not None,
        "loglik": round(fit.loglik, 1),
        "measure": fit.measure,
        "pseudocount": fit.pseudocount,
        "outside": np.nan if fit.mass_outside is None else round(100 * fit.mass_outside, 1),
        "notes": fit.failure or fit.skipped or fit.note or " ".join(notes),
    }


def _taus(result: FittedModels) -> pd.DataFrame:
    keys = ["composition", "taxon_a", "taxon_b", "source"]
    wide = result.taus.set_index(keys)["tau"].unstack("source", sort=False).round(2) + 0
    named = {each.name: each for each in result.compositions}
    pairs = pd.DataFrame(
        [(name, named[name].display(a), named[name].display(b)) for name, a, b in wide.index],
        columns=["Composition", "Taxon", "Other taxon"],
    )
    wide.columns = [FAMILIES[each].title if each in FAMILIES else "Sample" for each in wide.columns]
    return pd.concat([pairs, wide.reset_index(drop=True)], axis="columns")
