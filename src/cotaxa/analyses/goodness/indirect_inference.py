"""Fit a family to the true compositions behind a table, by indirect inference.

Sequencing adds noise and zeros, and a pseudocount hides how rare the rare taxa are. A family
fitted to such shares describes them, not the compositions that were sequenced, so sequencing its
draws again gives tables unlike the data even when the family is right.

The correction needs nothing from a family but `sample` and `refit`. Draw compositions from the
current model and measure them. See how the measured draws would have to move, in normal scores,
to have the data's margins and correlations. Move the unmeasured draws by as much, and refit to
those. At the true model there is nothing to move but sampling noise. A family with zeros of its own
and no pair parameters is moved by a Gauss-Newton step instead.

Arrays here have a row for each taxon.
"""

from abc import ABC, abstractmethod
from contextlib import suppress

import numpy as np
from scipy.special import ndtr, ndtri

from cotaxa.analyses.goodness.measurement import Measurement
from cotaxa.analyses.ranks import correlations, midranks
from cotaxa.arrays import Array, IntArray
from cotaxa.errors import CotaxaError
from cotaxa.families.base import Model
from cotaxa.families.composition import closure, from_logs
from cotaxa.families.copulas.em import EMStep, is_two_stage
from cotaxa.matrices import clip_eigenvalues

LEAST_DRAWS = 400
KNOTS = np.array([0.05, 0.2, 0.4, 0.6, 0.8, 0.95])
LARGEST_SHIFT = 1.0
LEAST_EIGENVALUE = 1e-3
MOST_UNSEEN = 0.9
STEP_SPREAD = 0.7
"""Of a prior on one Newton step in logs. It holds still what the counts say nothing about."""


def draws_for(n: int) -> int:
    """Enough draws to describe a model, in whole tables of `n` samples."""
    return n * -(-LEAST_DRAWS // n)


class Correction(ABC):
    """One round of the correction from `model`, ready for any table of `n` samples."""

    rounds: int

    def __init__(
        self, model: Model, measurement: Measurement, n: int, rng: np.random.Generator
    ) -> None:
        self.model = model
        self._measurement, self._n = measurement, n
        self._size = size = draws_for(n)
        true = model.sample_compositions(size, rng)
        self._true = np.ascontiguousarray(true.T)
        self.measured = measurement.observe(true, rng)
        seen = np.ascontiguousarray(self.measured.T)

        self._order = order = np.where(
            self._true > 0, self._true, -rng.random(seen.shape)
        ).argsort()
        self._quantiles = np.take_along_axis(self._true, order, axis=1)
        self._scores = np.empty(seen.shape)
        np.put_along_axis(self._scores, order, ndtri((np.arange(size) + 0.5) / size), axis=1)

        zeros = (seen == 0).sum(axis=1, keepdims=True)
        places = (zeros + (size - zeros) * KNOTS).astype(int).clip(max=size - 1)
        self._cuts = np.pad(np.take_along_axis(np.sort(seen), places, axis=1), ((0, 0), (1, 0)))
        self._seen_below = self._count_below(seen)
        self._prepare(seen)

    def mismatch(self, shares: Array) -> float:
        """The mean squared gap between the margins of `shares` and of the measured draws."""
        gaps = self._count_below(shares.T) / len(shares) - self._seen_below / self._size
        return float((gaps**2).mean())

    def refit(self, shares: Array, rng: np.random.Generator) -> Model:
        """The model, moved toward the one whose measured draws are like `shares`."""
        return self.model.refit(self._moved(np.ascontiguousarray(shares.T), rng), rng=rng)

    def _shifted_ranks(self, scores: Array, rows: Array) -> IntArray:
        """Where normal scores land, under the shift that gives the draws the margins of `rows`."""
        below, n = self._count_below(rows), rows.shape[1]
        knots = ndtri((below + self._seen_below + 0.5) / (n + self._size + 1))
        density = np.exp(-(knots**2) / 2) / np.sqrt(2 * np.pi)
        gaps = self._seen_below / self._size - below / n
        shifts = (gaps / density).clip(-LARGEST_SHIFT, LARGEST_SHIFT)
        # The shift at the zeros carries on into the values that they hide.
        shifted = scores + np.array(list(map(np.interp, scores, knots, shifts)))
        return np.asarray(ndtr(shifted) * self._size, np.int64).clip(max=self._size - 1)

    def _draws_at(self, scores: Array, rows: Array) -> Array:
        draws = np.take_along_axis(self._quantiles, self._shifted_ranks(scores, rows), axis=1).T
        return closure(draws[draws.any(axis=1)])

    @abstractmethod
    def _prepare(self, seen: Array) -> None:
        """Work out once what `_moved` needs of the draws."""

    @abstractmethod
    def _moved(self, rows: Array, rng: np.random.Generator) -> Array:
        """The moved draws, as compositions in rows."""

    def _count_below(self, rows: Array) -> Array:
        counts: Array = np.count_nonzero(rows[:, None, :] <= self._cuts[:, :, None], axis=2)
        return counts


class _WithPairs(Correction):
    """For a family with a parameter for every pair: move margins and correlations freely."""

    rounds = 8

    def _prepare(self, seen: Array) -> None:
        own = correlations(self._scores)
        self._root, self._whitened = _power(own, 0.5), _power(own, -0.5) @ self._scores
        self._whitener = _power(_score_correlations(seen), -0.5)

    def _moved(self, rows: Array, rng: np.random.Generator) -> Array:
        root = self._root @ _power(self._whitener @ _score_correlations(rows) @ self._whitener, 0.5)
        scores = root / np.linalg.norm(root, axis=1, keepdims=True) @ self._whitened
        return self._draws_at(scores, rows)


class _TwoStageCopula(Correction):
    """For a copula of many parts, whose plain refit would add its own bias in every round.

    Its margins move by a step of EM, which allows for the truncation. Its dependence
    moves by the gap between the correlations of the data and of the measured draws.
    """

    def __init__(
        self, model: Model, measurement: Measurement, n: int, rng: np.random.Generator
    ) -> None:
        assert is_two_stage(model)
        super().__init__(model, measurement, n, rng)
        self._step = EMStep(model, rng)
        self.rounds = self._step.steps_needed

    def refit(self, shares: Array, rng: np.random.Generator) -> Model:
        rows = np.ascontiguousarray(shares.T)
        change = _score_correlations(rows[:-1]) - self._correlations
        dependence = self._step.model.dependence.shifted(change)
        return self._step(self._moved(rows, rng), rng, dependence)

    def _prepare(self, seen: Array) -> None:
        self._correlations = _score_correlations(seen[:-1])

    def _moved(self, rows: Array, rng: np.random.Generator) -> Array:
        return self._draws_at(self._scores, rows)


class _WithoutPairs(Correction):
    """For a family whose taxa depend on each other only through their sum.

    It would take the noise of a free move for more variation between samples. So a taxon's logs
    only get a new level, and a new spread around their sample's level.
    """

    rounds = 14

    def _prepare(self, seen: Array) -> None:
        self._present = present = self._true > 0
        self._absent = self._size - present.sum(axis=1, keepdims=True)
        self._weights = present / np.maximum(self._size - self._absent, 1)
        self._logs = logs = np.log(np.where(present, self._true, 1))
        self._log_quantiles = np.log(np.where(self._quantiles > 0, self._quantiles, 1))
        centred = logs - self._mean(logs)
        residuals = centred - centred.mean(axis=0, where=present)
        self._residuals = residuals - self._mean(residuals)

    def _moved(self, rows: Array, rng: np.random.Generator) -> Array:
        logs, residuals, present = self._logs, self._residuals, self._present
        ranks = self._shifted_ranks(self._scores, rows).clip(self._absent, self._size - 1)
        change = np.take_along_axis(self._log_quantiles, ranks, axis=1) - self._logs
        slopes = self._mean(change * residuals) / self._mean(residuals**2).clip(1e-12)
        logs = logs + self._mean(change) + slopes.clip(-0.7, 2) * residuals
        logs, residuals = np.where(present, logs, -np.inf).T, residuals.T
        # Closure would undo a rise of all taxa at once. Less spread between them is what gives it.
        shares = from_logs(logs)
        excess = (logs.max(axis=1) - np.log(shares.max(axis=1))).mean()
        leverage = (shares * residuals).sum(axis=1).mean()
        return from_logs(
            logs - np.clip(excess * leverage / (leverage**2 + 1), -0.5, 0.5) * residuals
        )

    def _mean(self, values: Array) -> Array:
        """Of each taxon, over the draws that have it."""
        return np.asarray(np.einsum("ij,ij->i", values, self._weights)[:, None])


class _WithOwnZeros(_WithoutPairs):
    """For such a family with zeros of its own, when sequenced: a Gauss-Newton step.

    A taxon that is often absent has as many zeros as one that is present but rare. Only its
    non-zero counts tell the two apart. So the taxa's levels and their common spread are set by
    the mean and variance of the non-zero log shares, and absence explains the zeros left over.

    The slopes come from the draws: for a binomial count X with chance p, and any g,
    d E[g(X)] / d log(p) = E[X (g(X) - g(X - 1))].
    """

    rounds = 12

    def _prepare(self, seen: Array) -> None:
        super()._prepare(seen)
        assert self._measurement.depths is not None
        depths = np.resize(self._measurement.depths, self._size)
        counts = np.rint(seen * depths)
        self._found = found = np.count_nonzero(counts, axis=1)
        divisor = np.maximum(found, 1)[:, None]
        self._centres = np.log(np.where(seen > 0, seen, 1)).sum(axis=1, keepdims=True) / divisor
        powers = self._powers(seen)
        self._moments = moments = powers.sum(axis=2, keepdims=True) / divisor
        centred = powers - moments * (counts > 0)
        one_less = self._powers((counts - 1) / depths) - moments * (counts > 1)
        slopes = np.vstack([counts * (centred - one_less), [counts == 1]]) / divisor

        # Closure takes the share-weighted mean of any move back out of every log.
        stretch = self._residuals - (self._true * self._residuals).sum(axis=0)
        levels = slopes.sum(axis=2)[:, :, None] * np.eye(len(seen)) - slopes @ self._true.T
        jacobian = np.dstack([levels, (slopes * stretch).sum(axis=2)])
        self._found_slopes = jacobian[2]
        moment_slopes = np.concatenate(jacobian[:2])

        self._fraction = self._n / self._size
        # A taxon that no draw has can only come back as a rare one.
        self._typical_logs = np.where(
            self._present.any(axis=1, keepdims=True), self._mean(self._logs), -np.log(depths.mean())
        )
        variances = ((centred**2).sum(axis=2) + 1) / (found + 1)
        self._weighted = moment_slopes.T * (self._fraction * found / variances).ravel()
        prior = np.eye(len(seen) + 1) / STEP_SPREAD**2
        self._curvature = self._weighted @ moment_slopes + prior

    def _moved(self, rows: Array, rng: np.random.Generator) -> Array:
        levels, stretch, count = self._step(rows)
        before = np.maximum(self._size - self._absent, 1)
        uniforms = rng.random(self._logs.shape)
        gained = (count - self._size + self._absent) / np.maximum(self._absent, 1)
        present = np.where(self._present, uniforms < count / before, uniforms < gained)
        # A cell that stops being zero borrows from a random draw that has the taxon.
        places = (self._size - before * rng.random(uniforms.shape)).astype(int)
        donors = np.take_along_axis(self._order, places.clip(max=self._size - 1), axis=1)
        borrowed = np.take_along_axis(self._residuals, donors, axis=1)
        residuals = np.where(self._present, self._residuals, borrowed)
        logs = self._typical_logs + levels + (1 + stretch) * residuals
        return from_logs(np.where(present, logs, -np.inf).T[present.any(axis=0)])

    def _step(self, rows: Array) -> tuple[Array, float, Array]:
        """Each taxon's change of level, that of the spread, and how many draws are to have it."""
        found = np.count_nonzero(rows, axis=1)
        gaps = self._powers(rows).sum(axis=2) - found * self._moments[:, :, 0]
        gradient = self._weighted @ (gaps / np.maximum(found, 1)).ravel()
        step = np.linalg.solve(self._curvature, gradient)

        wanted = np.log((found / self._fraction + 0.5) / (self._found + 0.5))
        having = self._size - self._absent[:, 0] + 0.5
        # Where a taxon would be found too seldom even if never absent, its level must rise.
        short = wanted - np.log((self._size + 0.5) / having)
        full = short > self._found_slopes @ step
        slopes = self._found_slopes[full]
        weighted = slopes.T * (found * self._size / (self._size - self._found + 1))[full]
        step = np.linalg.solve(
            self._curvature + weighted @ slopes, gradient + weighted @ short[full]
        )

        step = np.append(step[:-1].clip(-LARGEST_SHIFT, LARGEST_SHIFT), step[-1].clip(-0.5, 0.5))
        count = having * np.exp(wanted - self._found_slopes @ step) - 0.5
        return step[:-1, None], step[-1], count[:, None]

    def _powers(self, rows: Array) -> Array:
        """The centred logs of the non-zero shares, and their squares."""
        logs = (np.log(np.where(rows > 0, rows, 1)) - self._centres) * (rows > 0)
        return np.stack([logs, logs**2])


def fit_true_compositions(
    model: Model,
    shares: Array,
    measurement: Measurement,
    rng: np.random.Generator,
    rounds: int | None = None,
) -> Correction:
    """The last round, whose `model` is the one with measured draws most like `shares`.

    A wrong family may have no such model, and drift away. Then the closest round is kept.
    """
    kind: type[Correction] = _WithPairs if model.pairwise else _WithoutPairs
    if model.support == "zeros" and measurement.depths is not None:
        kind = _WithPairs if model.pairwise else _WithOwnZeros
        with suppress(CotaxaError):
            model = model.refit(_with_unseen(shares, measurement.depths, rng), rng=rng)
    kind = _TwoStageCopula if is_two_stage(model) else kind
    closest = last = kind(model, measurement, len(shares), rng)
    least = gap = last.mismatch(shares)
    done = 0
    while (done := done + 1) <= (rounds or last.rounds):
        with suppress(CotaxaError):  # a round that cannot be fitted is tried with fresh draws
            model = last.refit(shares, rng)
        last = kind(model, measurement, len(shares), rng)
        if (gap := last.mismatch(shares)) < least:
            closest, least = last, gap
    # Sampling alone gives a mismatch of at most about 1 / (4 n).
    return closest if gap > least + max(1 / (2 * len(shares)), least / 4) else last


def _with_unseen(shares: Array, depths: IntArray, rng: np.random.Generator) -> Array:
    """`shares`, with about half a read in as many zeros as sequencing may have caused.

    The rounds are slow to tell a family's own zeros from these, so they need a good start. A taxon
    with f1 counts of one and f2 of two was missed in about f1^2 / (f2 + 1) samples: its counts are
    taken to fall off geometrically.
    """
    counts = np.rint(shares * depths[:, None])
    zeros, ones, twos = ((counts == count).sum(axis=0) for count in range(3))
    chance = np.minimum(ones**2 / (twos + 1) / np.maximum(zeros, 1), MOST_UNSEEN)
    unseen = (counts == 0) & (rng.random(counts.shape) < chance)
    return closure(np.where(unseen, rng.uniform(0.25, 0.75, counts.shape), counts))


def _score_correlations(rows: Array) -> Array:
    return correlations(ndtri(midranks(rows) / rows.shape[1]))


def _power(matrix: Array, exponent: float) -> Array:
    return clip_eigenvalues(matrix, LEAST_EIGENVALUE, power=exponent)
