"""Pairs that go together without an edge, and the gradient or covariate that is behind each."""

import numpy as np
import pandas as pd

from cotaxa.analyses.multiple_testing import p_values, q_values
from cotaxa.analyses.network.agreement import basis
from cotaxa.arrays import Array
from cotaxa.latent.dependence.partial import pairs
from cotaxa.study.columns import regressors

TOGETHER_FDR = 0.05
LEAST_CORRELATION = 0.1


def explanations(
    scores: Array, covariates: pd.DataFrame, gradients: pd.DataFrame, effective_samples: float
) -> pd.Categorical:
    """For each pair, the name of what makes it go together, or nothing.

    A pair goes together if its correlation before any adjustment is significant. It is explained
    if covariates and gradients make over half of it, and is put down to the one that makes most.
    """
    centred, each = scores - scores.mean(axis=0), pairs(scores.shape[1])
    unit = centred / (np.linalg.norm(centred, axis=0) + 1e-30)
    causes = {str(name): regressors(covariates[[name]]) for name in covariates}
    causes |= {str(name): gradients[[name]].to_numpy() for name in gradients}
    codes, largest = np.zeros(each[0].size, np.int64), np.zeros(each[0].size)
    if not causes:
        return pd.Categorical.from_codes(codes, [""])

    def explained(terms: Array) -> Array:
        loadings = unit.T @ basis(terms)
        return np.asarray((loadings @ loadings.T)[each])

    correlation = (unit.T @ unit)[each].clip(-0.999, 0.999)
    z = np.arctanh(correlation) * np.sqrt(effective_samples)
    together = (q_values(p_values(z)) <= TOGETHER_FDR) & (np.abs(correlation) >= LEAST_CORRELATION)
    together &= explained(np.hstack(list(causes.values()))) * correlation > correlation**2 / 2
    for code, terms in enumerate(causes.values(), start=1):
        part = explained(terms) * np.sign(correlation) * together
        codes, largest = np.where(part > largest, code, codes), np.maximum(part, largest)
    return pd.Categorical.from_codes(codes, ["", *causes])
