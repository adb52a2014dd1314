"""Each sample as a row of scores, by which samples are alike or not."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from cotaxa.arrays import Array
from cotaxa.tables.table import Table

MOST_TAXA = 100
"""Of each table. The commonest are used."""
LEAST_PREVALENCE = 0.1
MOST_PROBES = 500
FEWEST_TO_COMPARE = 20
"""Samples, and taxa."""


def profiles_of(table: Table) -> tuple[Array, Array]:
    """Normal scores of the commonest taxa's log ratios, and the log depth in each table."""
    origins = table.taxa["table"].factorize()[0] if "table" in table.taxa else 0
    tables = np.broadcast_to(origins, table.shape[1])
    parts = [_scores(table.subset(taxa=tables == each).matrix) for each in np.unique(tables)]
    scores, depths = zip(*parts, strict=True)
    return np.hstack(scores), np.column_stack(depths)


def nearness(residuals: Array) -> float:
    """How much further samples' best matches stand out than their worst mismatches do.

    The main axes of variation, along which unrelated samples are alike too, are first shrunk to
    the size of the median one. It is 1 for normal noise, and above 2 for a table of repeats.
    """
    if min(residuals.shape) < FEWEST_TO_COMPARE:
        return 1.0
    left, sizes, _ = np.linalg.svd(residuals, full_matrices=False)
    rows = left * np.minimum(sizes, np.median(sizes))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12
    probes = np.arange(0, len(rows), -(-len(rows) // MOST_PROBES))
    alike = rows[probes] @ rows.T
    alike[np.arange(probes.size), probes] = 0
    ranked = np.sort(alike, axis=1).mean(axis=0)
    steps = np.array([5, max(len(rows) // 10, 5)])  # for a few repeats of a subject, and for many
    return float(max((ranked[-1] - ranked[-1 - steps]) / (ranked[steps] - ranked[0] + 1e-9)))


def _scores(matrix: sparse.csr_array) -> tuple[Array, Array]:
    samples, taxa = matrix.shape
    present = np.bincount(matrix.indices, minlength=taxa)
    commonest = np.argsort(-present, kind="stable")[:MOST_TAXA]
    values = matrix[:, commonest[present[commonest] >= LEAST_PREVALENCE * samples]].toarray()
    depths = np.asarray(matrix.sum(axis=1), dtype=np.float64)
    depths[depths == 0] = np.median(depths[depths > 0]) if depths.any() else 1
    if values.size == 0:
        return np.empty((samples, 0)), np.log(depths)
    shares = values / depths[:, None]
    least = np.where(shares > 0, shares, 1).min(axis=0)
    logs = np.log(np.maximum(shares, least / 2))
    logs -= logs.mean(axis=0)
    ratios = np.where(shares > 0, logs - np.median(logs, axis=1, keepdims=True), -np.inf)
    scores = ndtri((pd.DataFrame(ratios.round(9)).rank().to_numpy() - 0.5) / samples)
    return scores - scores.mean(axis=0), np.log(depths)
