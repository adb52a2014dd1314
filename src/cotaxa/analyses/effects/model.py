"""The estimator: scores regressed on the design, less one shift of scale for each contrast."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotaxa.analyses.effects.presence import TwoParts
from cotaxa.analyses.effects.samples import Samples
from cotaxa.analyses.effects.scale import Shift, shift_of_scale
from cotaxa.analyses.effects.sizes import loadings_of, log_abundances, secant, sizes, visible_slopes
from cotaxa.analyses.regression import Regression, levels_of
from cotaxa.arrays import Array
from cotaxa.study.terms import Contrast, Terms


class Fit(NamedTuple):
    contrast: Contrast
    obstacle: str
    """Why it has no test, or nothing."""
    taxa: pd.DataFrame
    """A row for each tested taxon, with its `z` and `p`. A bend has no more than that."""
    shift: Shift = Shift()


def fit_contrasts(samples: Samples, terms: Terms) -> Iterator[Fit]:
    """Main effects come from the additive model, and all else from the full one."""
    levels, values = levels_of(samples.design), samples.scores.values
    logs = np.maximum(samples.reads, 0.5)  # a zero is half a read
    np.log(logs, out=logs)
    logs -= samples.scores.scale
    loadings, visible = loadings_of(samples.scores), visible_slopes(logs, values)
    present = samples.present
    prevalence = present.mean(axis=0)

    def fit(contrast: Contrast, regression: Regression, refined: Array, parts: TwoParts) -> Fit:
        if obstacle := regression.obstacle(contrast.weights):
            return Fit(contrast, obstacle, pd.DataFrame())
        found, weights = regression.estimate(contrast.weights), regression.weights(contrast.weights)
        slopes = secant(found, weights @ refined, loadings)
        # A taxon feels the shift as far as it is detected in the samples that are compared.
        local = np.abs(weights) @ present / np.abs(weights).sum()
        felt, shift = slopes * np.minimum(local / prevalence, 1), Shift()
        if samples.design.load is None:
            shift = shift_of_scale(found, felt, contrast.span)
        found = shift.removed(found, felt)
        taxa = pd.DataFrame({"z": found.z, "p": found.p})
        if contrast.is_bend:
            return Fit(contrast, "", taxa)
        seen = _seen(samples, contrast)
        absent = (seen["absent_from"] != "").to_numpy()
        standard = {"standardised": found.values, "standardised_error": np.sqrt(found.variance)}
        blocks = [
            taxa.assign(**standard, freedom=found.freedom),
            sizes(found, slopes, visible, contrast.span, absent),
            parts.tests(contrast.weights, shift, np.sign(found.values)),
        ]
        return Fit(contrast, "", pd.concat([*blocks, seen], axis="columns"), shift)

    contrasts = list(terms.contrasts())
    additive = Regression(terms.additive, levels, values)
    aligned, parts = (
        log_abundances(samples, additive),
        TwoParts(samples, logs, terms.additive, levels),
    )
    yield from (fit(each, additive, aligned, parts) for each in contrasts if each.is_main)
    if others := [each for each in contrasts if not each.is_main]:
        full = Regression(terms.matrix, levels, values)
        # Scores are curved in log abundance, so two main effects would pass for an interaction.
        beyond = Regression(terms.matrix, levels, aligned * loadings)
        refined, parts = (
            log_abundances(samples, full),
            TwoParts(samples, logs, terms.matrix, levels),
        )
        for each in others:
            yield fit(each, beyond if len(each.differences) > 1 else full, refined, parts)


def _seen(samples: Samples, contrast: Contrast) -> pd.DataFrame:
    """Where two sets of samples are compared, how many of each have the taxon."""
    sides, first = contrast.sides, contrast.differences[0]
    counts, absent = np.full((2, samples.reads.shape[1]), np.nan), np.array("")
    if sides and first.level and first.reference:
        counts = np.array(sides) @ samples.present
        only = (counts == 0) & (counts[::-1] > 0)
        absent = np.select(list(only), [first.level.label, first.reference.label], "")
    return pd.DataFrame({"present": counts[0], "present_in_reference": counts[1]}).assign(
        absent_from=absent.tolist()
    )
