"""The copula's correlation: that of the scores, freed of sampling and sequencing noise."""

import numpy as np
from scipy.linalg import eigh

from cotaxa.arrays import Array
from cotaxa.latent.dependence.components import noise_limit
from cotaxa.latent.dependence.regressions import MixedModel
from cotaxa.matrices import clip_eigenvalues

_COMPONENTS = 3
"""Of the regressions. They hold what is too weak for a gradient, and more only cost time."""


def fit_covariance(residuals: Array, gradients: int | None, fewest: int = 0) -> tuple[Array, int]:
    """The covariance of `residuals` under the network's model, and its number of gradients.

    The regressions of each taxon on the others make a precision matrix. The gradients, which are
    the principal components above twice the limit for noise, keep their observed covariances. What
    this leaves of the observed correlations is added back by the share that exceeds sampling error,
    as in James and Stein's estimator, so that enough samples give any matrix.
    """
    n, taxa = residuals.shape
    spread = residuals.std(axis=0) + 1e-9
    unit = residuals / spread
    # Two rare taxa that meet in one sample correlate strongly, on the evidence of one sample.
    unit /= np.sqrt(1 + ((unit**2 / n) ** 2).sum(axis=0) ** 2)
    observed = unit.T @ unit / n
    np.fill_diagonal(observed, 1)

    # The total of a sample is known, so there is no scale.
    model = MixedModel(observed, n)
    components = model.components(np.empty((taxa, 0)), min(_COMPONENTS, taxa // 5))
    found = model.fit(components, hurdle=0)[1]
    variances, axes = model.eigen
    precision = (np.eye(taxa) - found.coefficients) / found.noise
    modelled = clip_eigenvalues((precision + precision.T) / 2, 1 / variances[-1], power=-1)
    modelled /= np.sqrt(np.outer(*[modelled.diagonal()] * 2))
    if gradients is None:
        gradients = max(int((variances > 2 * noise_limit(taxa, n)).sum()), fewest)
    gradients = min(gradients, taxa // 3, n // 3)
    leading = axes[:, taxa - gradients :].astype(np.float64)

    def unexplained(covariance: Array) -> Array:
        shared = covariance @ leading
        return np.asarray(covariance - shared @ np.linalg.pinv(leading.T @ shared) @ shared.T)

    own = unexplained(observed)
    left = own - unexplained(modelled)
    # A correlation near 1 is precise, and needs no model.
    left *= 1 - own**2 / (np.outer(own.diagonal(), own.diagonal()) + 1e-12)
    np.fill_diagonal(left, 0)
    error = (own.trace() ** 2 - (own.diagonal() ** 2).sum()) / n / ((left**2).sum() + 1e-12)
    return (observed - min(error, 1) * left) * np.outer(spread, spread), gradients


def nearest_root(matrix: Array, weights: Array, rounds: int) -> Array:
    """A, where A A' is a correlation matrix near `matrix`.

    It changes least where both `weights` are large.
    """
    scaled = (matrix * np.outer(weights, weights)).astype(np.float32)
    for _ in range(rounds):
        np.fill_diagonal(scaled, weights**2)
        values, vectors = eigh(scaled, driver="evd", check_finite=False)  # NumPy's is in double
        root = vectors * np.sqrt(values.clip(1e-9)) @ vectors.T
        scaled = root @ root.T
    root = root.astype(float)
    return np.asarray(root / np.linalg.norm(root, axis=1, keepdims=True))
