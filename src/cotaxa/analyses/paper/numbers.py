"""Every number printed in the paper's Section 4, beside ours."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from cotaxa.analyses.goodness.repeated import repeated_test
from cotaxa.analyses.paper.fits import PaperFits, taxa
from cotaxa.families.base import Model
from cotaxa.families.draws import sample_tau
from cotaxa.seeds import rng_for
from cotaxa.tables.table import Table

LEVEL = 0.05
CLOSE = 0.01
"""The relative difference up to which a number counts as nearly reproduced."""


class PrintedNumber(NamedTuple):
    quantity: str
    printed: str
    computed: float
    verdict: str
    method: str


def verdict(printed: str, computed: float) -> str:
    """How well `computed` agrees with a number printed to so many digits.

    >>> [verdict("0.448", value) for value in (0.4484, 0.45, -0.448, 0.3)]
    ['reproduced', 'reproduced within 1%', 'reproduced but for the sign', 'not reproduced']
    """
    value, rounding = float(printed), 0.5 * 10.0 ** -len(printed.partition(".")[2])
    if abs(computed - value) <= rounding:
        return "reproduced"
    if abs(computed + value) <= rounding:
        return "reproduced but for the sign"
    close = abs(computed - value) <= CLOSE * abs(value)
    return f"reproduced within {CLOSE:.0%}" if close else "not reproduced"


def compare(table: Table, fits: PaperFits, seed: int) -> pd.DataFrame:
    """The printed numbers, then the paper's claims that have a number behind them."""
    rows = [
        *_sizes(table),
        *_first_pair(fits, seed),
        *_second_pair(fits, seed),
        *_tests(fits, seed),
    ]
    return pd.DataFrame(rows)


def _number(quantity: str, printed: str, computed: float, method: str) -> PrintedNumber:
    return PrintedNumber(quantity, printed, float(computed), verdict(printed, computed), method)


def _sizes(table: Table) -> Iterator[PrintedNumber]:
    how = "the rebuilt table, whose filters are not those that the paper describes"
    yield _number("samples", "289", table.shape[0], how)
    yield _number("OTUs", "127", table.shape[1], how)
    rarest, shallowest = (table.data > 0).mean().min(), table.data.sum(axis=1).min()
    yield _number("prevalence threshold", "0.37", rarest, "the rebuilt table's lowest prevalence")
    yield _number("depth threshold", "10800", shallowest, "the rebuilt table's lowest depth")


def _first_pair(fits: PaperFits, seed: int) -> Iterator[PrintedNumber]:
    how = "maximum likelihood on the five parts"
    yield _number("MSIG alpha", "0.351", fits.msig.alpha, how)
    for part, printed in [(1, "0.089"), (2, "0.036")]:
        beta = fits.msig.beta[part - 1]
        yield _number(f"MSIG beta {part}", printed, beta, f"{how}; the betas sum to 1")
    for part, printed in [(1, "0.0791"), (2, "0.0562")]:
        yield _number(f"Dirichlet alpha {part}", printed, fits.dirichlet.alpha[part - 1], how)
    yield _number("sample tau, OTU1 and OTU2", "-0.061", _sample_tau(fits, 1, 2), "parts 1 and 2")
    yield _model_tau("Dirichlet tau, OTU1 and OTU2", "-0.102", fits.dirichlet, (1, 2), seed)
    yield _model_tau("MSIG tau, OTU1 and OTU2", "-0.057", fits.msig, (1, 2), seed)


def _second_pair(fits: PaperFits, seed: int) -> Iterator[PrintedNumber]:
    for place, (m, s) in enumerate([("0.249", "5.801"), ("0.125", "8.610")]):
        name, named = f"OTU{place + 3}", fits.copula_45.margins[place].named_parameters
        how = (
            f"the sample mean of part {place + 1}; "
            f"the named taxon, part {place + 4}, has m = {named['m']:.3f}"
        )
        row = _number(f"simplex m, {name}", m, fits.shares.iloc[:, place].mean(), how)
        yield row._replace(verdict=f"{row.verdict}, by another taxon's mean")
        how = f"maximum likelihood on part {place + 4}"
        yield _number(f"simplex s, {name}", s, named["s"], how)
    tau = _sample_tau(fits, 1, 5)
    how = f"parts 1 and 5; the named pair, parts 4 and 5, has {_sample_tau(fits, 4, 5):.3f}"
    yield _number("sample tau, OTU3 and OTU4", "0.448", tau, how)
    how = "sin(pi tau / 2) of parts 1 and 5; compare the copula's printed p-value, 0.647"
    yield _number("Gaussian copula rho", "0.071", np.sin(np.pi * tau / 2), how)
    for part, printed in [(1, "0.444"), (5, "0.556")]:
        alpha, how = fits.dirichlet.alpha[part - 1], f"part {part} of the five-part fit"
        yield _number(f"Dirichlet alpha of Figure 1, part {part}", printed, alpha, how)
    yield _model_tau("Dirichlet tau of Figure 1", "-0.407", fits.dirichlet, (1, 5), seed)


def _tests(fits: PaperFits, seed: int) -> Iterator[PrintedNumber]:
    tested = fits.tested()
    for name, printed in zip(tested, ["0.001", "0.567", "0.647", "0.001"], strict=True):
        pvalue = _median_pvalue(*tested[name], rng_for(seed, "p-value", name))
        row = _number(f"p-value, {name}", printed, pvalue, "the median KS p-value of Steps 1-3")
        if row.verdict == "not reproduced" and (pvalue < LEVEL) == (float(printed) < LEVEL):
            row = row._replace(verdict="not reproduced, but the same conclusion")
        yield row
    for name in ("MSIG", "Gaussian copula"):
        test = repeated_test(*tested[name], rng=rng_for(seed, "Step 4", name))
        how = "the rejection rate of 5,000 KS tests; under 0.05 passes"
        yield _claim(f"{name} passes Step 4", test.passes, test.rejection_rate, how)
    gain = fits.msig.loglik(fits.shares) - fits.dirichlet.loglik(fits.shares)
    how = "the gain in log-likelihood on the five parts"
    yield _claim("MSIG fits better than Dirichlet", gain > 0, gain, how)


def _claim(claim: str, holds: bool, computed: float, method: str) -> PrintedNumber:
    return PrintedNumber(
        claim, "yes", computed, "reproduced" if holds else "not reproduced", method
    )


def _sample_tau(fits: PaperFits, *parts: int) -> float:
    return sample_tau(*fits.shares[taxa(*parts)].to_numpy().T)


def _model_tau(
    quantity: str, printed: str, model: Model, parts: tuple[int, int], seed: int
) -> PrintedNumber:
    found, pair = model.kendall_tau(rng_for(seed, quantity), draws=200_000), tuple(taxa(*parts))
    how = (
        f"parts {parts[0]} and {parts[1]} of the five-part fit, by simulation "
        f"(standard error {found.standard_error.loc[pair]:.3f})"
    )
    return _number(quantity, printed, found.tau.loc[pair], how)


def _median_pvalue(model: Model, y: pd.DataFrame, rng: np.random.Generator) -> float:
    observed = model.cdf(y)
    drawn = model.cdf(model.sample(101 * len(y), rng)).reshape(-1, len(y))
    return float(np.median([ks_2samp(observed, scores).pvalue for scores in drawn]))
