"""Intervals for a fitted model's parameters and Kendall's taus, by resampling subjects.

Nothing is drawn from the model to measure its own uncertainty, so an interval still holds when
the family is wrong. It then covers what the same fit would give with unlimited samples.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cotaxa.analyses.goodness.arguments import require_count, subjects_of
from cotaxa.analyses.goodness.replicates import Runner, in_turn
from cotaxa.analyses.monte_carlo import LEVEL
from cotaxa.analyses.ranks import upper_triangle
from cotaxa.arrays import Array, IntArray
from cotaxa.families.base import Data, Model
from cotaxa.families.composition import as_amounts, closure
from cotaxa.families.draws import TAU_GROUPS, tau_of_draws
from cotaxa.families.resamples import Resamples
from cotaxa.parallel import run_tasks
from cotaxa.seeds import Seed, rng_for, root_seed

LEAST_RESAMPLES = 10
MOST_TAU_TAXA = 30
TAU_CELLS = 30_000
LEAST_TAU_DRAWS = 1000
TAU_DRAWS_PER_SUBJECT = 20
"""In a resample. More would only refine what the subjects leave far less certain."""


@dataclass(frozen=True)
class Intervals:
    """95% intervals, with columns `estimate`, `standard_error`, `ci_low` and `ci_high`."""

    parameters: pd.DataFrame
    """Indexed like the model's `parameters()`."""
    taus: pd.DataFrame
    """A row for each pair `taxon_a`, `taxon_b` among the 30 most abundant taxa."""
    failed: int
    """Resamples that could not be fitted, and were drawn again."""


def intervals(
    model: Model,
    y: Data,
    resamples: int = 200,
    rng: Seed = None,
    *,
    subject: ArrayLike | None = None,
    threads: int = 1,
) -> Intervals:
    """95% intervals for a model's parameters and Kendall's taus, by resampling subjects.

    Parameters
    ----------
    model : Model
        The fit to `y`.
    y : DataFrame or array of shape (n_samples, n_taxa)
        The data that it was fitted to.
    resamples : int, default 200
        Refits. With few, the intervals are a little wider.
    rng : int or Generator, optional
        The source of randomness.
    subject : Series, optional
        Whose sample each is. A subject's samples are resampled together.
    threads : int, default 1
        Cores to use. They do not change the result.

    Returns
    -------
    Intervals
        Its `parameters` and `taus` have `estimate`, `standard_error`, `ci_low` and `ci_high`.

    Examples
    --------
    >>> from cotaxa import Dirichlet
    >>> y = Dirichlet([2.0, 5.0]).sample(300, rng=0)
    >>> found = intervals(Dirichlet.fit(y), y, resamples=20, rng=0).parameters.loc["alpha[0]"]
    >>> bool(found.ci_low < 2 < found.ci_high)
    True
    """
    require_count(resamples, "resamples", LEAST_RESAMPLES)
    data, _ = as_amounts(y, model.taxa)
    run = partial(run_tasks, description="Resampling", threads=threads)
    subjects = subjects_of(y, subject)
    return resampled(model, data, subjects, resamples, root_seed(rng), len(data), run)


def resampled(
    model: Model,
    data: Array,
    subjects: IntArray,
    resamples: int,
    seed: int,
    most_samples: int,
    run: Runner = in_turn,
) -> Intervals:
    """`intervals`, from resamples of about `most_samples` rows at most, rescaled to all."""
    plan = Resamples(model, data, subjects, most_samples)
    columns = np.sort(np.argsort(-closure(data).mean(axis=0), kind="stable")[:MOST_TAU_TAXA])
    draws = max(LEAST_TAU_DRAWS, TAU_CELLS // data.shape[1])
    few = min(draws, max(LEAST_TAU_DRAWS, TAU_DRAWS_PER_SUBJECT * plan.drawn))
    estimates = model.parameters()

    def measure(fitted: Model) -> tuple[Array, Array]:
        taus, _ = _taus(fitted, columns, few, rng_for(seed, "same draws"), 1)
        return fitted.parameters().reindex(estimates.index).to_numpy(), taus

    done = run([partial(plan.one, measure, rng_for(seed, "resample", k)) for k in range(resamples)])
    parameters, taus = map(np.array, zip(*(measured for measured, _ in done), strict=True))
    tau, tau_error = _taus(model, columns, 10 * draws, rng_for(seed, "estimate"), TAU_GROUPS)
    first, second = (columns[each] for each in np.triu_indices(columns.size, 1))
    names = np.array(model.taxa, dtype=object)
    pairs = pd.DataFrame({"taxon_a": names[first], "taxon_b": names[second]})
    ones = np.ones(tau.size)
    found = _around(plan, estimates.to_numpy(), parameters, *model.parameter_bounds(), 0.0)
    return Intervals(
        _with_unseen(found.set_axis(estimates.index), model.chances, plan.total),
        pairs.join(_around(plan, tau, taus, -ones, ones, tau_error)),
        sum(failed for _, failed in done),
    )


def _with_unseen(found: pd.DataFrame, chances: tuple[str, ...], subjects: int) -> pd.DataFrame:
    """Widen the intervals of `chances` to allow for a kind of subject that the table missed.

    No resample holds such a subject, so a smooth estimate near 0 or 1 hardly moves.
    """
    rows = [name.partition("[")[0] in chances for name in found.index]
    unseen = _unseen(subjects)
    least = (found["estimate"] * (1 - unseen)).where(rows)
    return found.assign(
        ci_low=np.fmin(found["ci_low"], least), ci_high=np.fmax(found["ci_high"], least + unseen)
    )


def _unseen(subjects: int) -> float:
    """The exact binomial limit for the chance of an event that no subject shows."""
    return float(1 - (LEVEL / 2) ** (1 / subjects))


def _taus(
    model: Model, columns: IntArray, draws: int, rng: np.random.Generator, groups: int
) -> tuple[Array, Array]:
    def sample(n: int, rng: np.random.Generator) -> Array:
        return model.sample_compositions(n, rng)[:, columns]

    tau, error = tau_of_draws(sample, len(columns), draws, rng, groups)
    return upper_triangle(tau), upper_triangle(error)


def _around(
    plan: Resamples[Model],
    estimate: Array,
    replicates: Array,
    low: Array,
    high: Array,
    noise: Array | float,
) -> pd.DataFrame:
    """Student's interval, on a scale that keeps it within the range from `low` to `high`.

    `noise` is the estimate's own Monte Carlo error.
    """
    forward, back = _transforms(low, high)
    spread = plan.scale * pd.DataFrame(forward(replicates)).std().to_numpy()
    spread = np.hypot(spread, (forward(estimate + noise) - forward(estimate - noise)) / 2)
    reach = spread * plan.critical(len(replicates))
    ends = np.array([back(forward(estimate) - reach), back(forward(estimate) + reach)])

    # Resampling says nothing of a value that never moves, such as the chance of a zero in a taxon
    # that has none. For a chance, the binomial limit does.
    stuck = spread < 1e-9
    ends[:, stuck] = np.nan
    chance = stuck & (low == 0) & (high == 1) & np.isin(estimate, [0, 1])
    limit = _unseen(plan.total)
    ends[:, chance] = np.clip([estimate - limit, estimate + limit], 0, 1)[:, chance]
    error = np.hypot(plan.scale * pd.DataFrame(replicates).std().to_numpy(), noise)
    return pd.DataFrame(
        {"estimate": estimate, "standard_error": error, "ci_low": ends[0], "ci_high": ends[1]}
    )


def _transforms(low: Array, high: Array) -> tuple[Callable[[Array], Array], ...]:
    """There and back: the arcsine between two bounds, the log above one, and otherwise nothing."""
    between, above = np.isfinite(low) & np.isfinite(high), np.isfinite(low) & np.isinf(high)
    start, width = np.where(np.isfinite(low), low, 0), np.where(between, high - low, 1)

    def forward(values: Array) -> Array:
        inside = ((values - start) / width).clip(1e-300)
        angle = np.arcsin(np.sqrt(inside.clip(max=1)))
        return np.asarray(np.select([between, above], [angle, np.log(inside)], values))

    def back(values: Array) -> Array:
        inside = np.where(
            between, np.sin(values.clip(0, np.pi / 2)) ** 2, np.exp(values.clip(max=700))
        )
        return np.asarray(np.where(between | above, start + width * inside, values))

    return forward, back
