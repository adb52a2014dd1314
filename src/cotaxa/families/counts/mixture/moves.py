"""Places from which to climb: fresh ones, and ones made from optima already found."""

import numpy as np
from scipy.special import expit

from cotaxa.arrays import Array, IntArray
from cotaxa.families.counts.mixture.em import MixtureEM, MixtureParameters, Mode, normalise

OUTLIER_NEIGHBOURS = 5


def annealed_start(em: MixtureEM, k: int, rng: np.random.Generator) -> MixtureParameters:
    """Components that start alike, and part along the main axes of the data as they cool."""
    memberships = _one_hot(rng.permutation(em.cells.samples) % k, k)
    start = em.update(np.tile(em.single, (k, 1)), memberships)
    return _anneal(em, start, 0.2, 16)


def kmeans_start(em: MixtureEM, k: int, rng: np.random.Generator) -> MixtureParameters:
    """Components around samples that lie far apart, as in k-means++."""
    roots = em.roots
    distances = np.full((k, len(roots)), 2.0)
    for row in distances:
        row[:] = 1 - roots @ roots[_draw(distances.min(axis=0), 2, rng)]
    memberships = _one_hot(distances.argmin(axis=0), k)
    start = em.update(np.tile(em.single, (k, 1)), memberships)
    return _anneal(em, em.update(start.alpha, memberships), 1.0, 10)


def subsample_start(em: MixtureEM, fit: Mode, rng: np.random.Generator) -> MixtureParameters:
    """The same components, as a random fifth of the samples see them."""
    kept = 5.0 * (rng.permutation(em.cells.samples) % 5 == 0)
    start = em.update(fit.parameters.alpha, fit.memberships * kept)
    return _anneal(em, start, 0.3 ** rng.random(), 8)


def split_start(
    em: MixtureEM, fit: Mode, rng: np.random.Generator, *, grow: bool = False
) -> MixtureParameters:
    """One component cut in two and, unless to `grow`, another dropped: often one hardly missed."""
    weights, alpha = fit.parameters
    memberships, chosen = fit.memberships, _draw(weights, 0.5, rng)
    halves = _halves(em, alpha[chosen], memberships[chosen] + 1e-12, rng)
    others = [g for g in np.argsort(_loss_without(memberships)) if g != chosen]
    if not grow:
        del others[(rng.geometric(0.5) - 1) % len(others)]
    start = _joined(MixtureParameters(weights[others], alpha[others]), halves)
    return _anneal(em, start, 0.3 ** rng.random(), 10)


def outlier_start(em: MixtureEM, fit: Mode, rng: np.random.Generator) -> MixtureParameters:
    """The least missed component, replaced by one around a sample that all of them fit badly."""
    weights, alpha = fit.parameters
    memberships, roots = fit.memberships, em.roots
    centres = memberships.astype(np.float32) @ roots
    centres /= np.linalg.norm(centres.astype(float), axis=1, keepdims=True)
    farthest = np.argsort((roots @ centres.T).max(axis=1))
    outlier = farthest[(rng.geometric(0.3) - 1) % len(roots)]
    members = np.zeros((1, len(roots)))
    members[0, np.argsort(roots @ roots[outlier])[-OUTLIER_NEIGHBOURS:]] = 1
    added = MixtureParameters(np.ones(1), em.single[None])
    for _ in range(4):
        added = em.update(added.alpha, members)
    others = np.argsort(_loss_without(memberships))[1:]
    return _anneal(em, _joined(MixtureParameters(weights[others], alpha[others]), added), 1.0, 4)


def pooled_start(
    em: MixtureEM, k: int, fits: list[Mode], rng: np.random.Generator
) -> MixtureParameters:
    """The components of some optima, thinned to `k` by dropping the least missed in turn."""
    weights, alpha = _joined(*(fit.parameters for fit in fits))
    joint, kept = np.vstack([fit.joint for fit in fits]), list(range(len(weights)))
    while len(kept) > k:
        loss = _loss_without(normalise(joint[kept])[0]) * rng.lognormal(0, 0.3, len(kept))
        del kept[loss.argmin()]
    return _anneal(em, _joined(MixtureParameters(weights[kept], alpha[kept])), 0.5, 8)


def _anneal(
    em: MixtureEM, start: MixtureParameters, lowest: float, steps: int
) -> MixtureParameters:
    """Anneal with powers that rise from `lowest` to 1, and stay there for a third of the steps."""
    return em.anneal(start, (lowest ** max(1 - 1.5 * t / steps, 0) for t in range(steps)))


def _halves(
    em: MixtureEM, alpha: Array, members: Array, rng: np.random.Generator
) -> MixtureParameters:
    """Two halves of one component, turned toward an axis along which its members vary most."""
    side = rng.random(len(members))
    halves = em.update(np.array([alpha, alpha]), members * np.array([side, 1 - side]))
    for _ in range(4):
        logs = em.cells.logs(halves.alpha)
        first, second = em.cells.log_kernels(halves.alpha, logs)
        odds = first - second
        odds -= odds @ members / members.sum()
        side = expit(2 * odds / (np.sqrt(odds**2 @ members / members.sum()) + 1e-12))
        halves = em.update(halves.alpha, members * np.array([side, 1 - side]), logs)
    return halves


def _loss_without(memberships: Array) -> Array:
    """The log likelihood that would be lost with each component, up to 35 for each sample."""
    loss: Array = -np.log1p(-np.minimum(memberships, 1 - 1e-15)).sum(axis=1)
    return loss


def _joined(*parts: MixtureParameters) -> MixtureParameters:
    weights = np.concatenate([part.weights for part in parts])
    return MixtureParameters(weights / weights.sum(), np.vstack([part.alpha for part in parts]))


def _one_hot(labels: IntArray, k: int) -> Array:
    return np.asarray(labels == np.arange(k)[:, None], dtype=float)


def _draw(sizes: Array, power: float, rng: np.random.Generator) -> int:
    """One place, with chances that follow a power of `sizes`."""
    chances = sizes.clip(1e-9) ** power
    return int(rng.choice(len(sizes), p=chances / chances.sum()))
