"""The estimator: scores regressed on the design, less one shift of scale for each contrast."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotaxa.analyses.effects.presence import TwoParts
from cotaxa.analyses.effects.samples import Samples
from cotaxa.analyses.effects.scale import Shift, on_both_sides, shift_of_scale
from cotaxa.analyses.effects.sizes import loadings_of, log_abundances, secant, sizes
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
    contrasts, seen = list(terms.contrasts()), samples.present
    additive = Regression(terms.additive, levels, values, seen)
    aligned = log_abundances(samples, additive)
    parts = TwoParts(samples, terms.additive, levels)
    yield from (_fit(samples, c, additive, aligned, parts) for c in contrasts if c.is_main)
    if others := [each for each in contrasts if not each.is_main]:
        full = Regression(terms.matrix, levels, values, seen)
        # Scores are curved in log abundance, so two main effects would pass for an interaction.
        beyond = Regression(terms.matrix, levels, aligned * loadings_of(samples.scores), seen)
        refined, parts = log_abundances(samples, full), TwoParts(samples, terms.matrix, levels)
        for each in others:
            yield _fit(samples, each, beyond if each.differences[1:] else full, refined, parts)


def _fit(
    samples: Samples, contrast: Contrast, regression: Regression, logs: Array, parts: TwoParts
) -> Fit:
    if obstacle := regression.obstacle(contrast.weights):
        return Fit(contrast, obstacle, pd.DataFrame())
    found, weights = regression.estimate(contrast.weights), regression.weights(contrast.weights)
    slopes = secant(found, weights @ logs, loadings_of(samples.scores))

    # A taxon feels the shift as far as it is detected in the samples that are compared. If it never
    # is, it has no test: zeros differ only by their depths.
    shares = np.abs(weights) / np.abs(weights).sum()
    prevalence = shares @ samples.present
    detected = prevalence > shares @ shares / 10
    felt = slopes * np.minimum(prevalence / samples.prevalence, 1)
    found = found._replace(values=found.values * detected)
    shift = Shift()
    if samples.design.load is None:
        shift = shift_of_scale(found, felt, contrast.span, on_both_sides(samples.present, weights))
    found = shift.removed(found, felt)

    taxa = pd.DataFrame({"z": found.z, "p": found.p, "detected": detected})
    if contrast.is_bend:
        return Fit(contrast, "", taxa)
    seen = _seen(samples, contrast)
    standard = {"standardised": found.values, "standardised_error": np.sqrt(found.variance)}
    blocks = [
        taxa.assign(**standard, freedom=found.freedom),
        sizes(found, slopes, samples.visible, contrast.span, seen["absent_from"].to_numpy() != ""),
        parts.tests(contrast.weights, shift, np.sign(found.values)),
    ]
    return Fit(contrast, "", pd.concat([*blocks, seen], axis="columns"), shift)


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
