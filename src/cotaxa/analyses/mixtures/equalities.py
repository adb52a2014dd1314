"""Taxa that are about equally abundant within a mixture's components."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from cotaxa.analyses.mixtures.blocks import BlockGains
from cotaxa.analyses.mixtures.evolution import evolve
from cotaxa.errors import CotaxaError
from cotaxa.families.base import Data, Taxon
from cotaxa.families.composition import as_counts
from cotaxa.families.counts.dirichlet_cells import Cells
from cotaxa.families.counts.mixture.em import MixtureParameters, log_joint, normalise
from cotaxa.families.counts.mixture.model import DMMixture
from cotaxa.parallel import run_tasks
from cotaxa.seeds import Seed, rng_for, root_seed

POPULATION = 20


@dataclass(frozen=True, eq=False)
class Equalities:
    """A partition of the taxa in each component. It says nothing of how taxa interact."""

    blocks: list[list[list[Taxon]]]
    """For each component, its blocks from the most abundant down. A taxon may stand alone."""
    model: DMMixture
    """The mixture in which each block has the mean of its original alphas."""
    gains: list[float]
    """For each component, the fall in BIC = -2 complete-data log likelihood + blocks log(n)."""
    yardsticks: list[float]
    """The same fall for the best partition into runs of the sorted alphas."""
    histories: list[list[float]]
    """For each component, the best gain in each generation, from generation 0."""

    @property
    def gain(self) -> float:
        return sum(self.gains)

    @property
    def yardstick(self) -> float:
        return sum(self.yardsticks)


def find_equalities(
    mixture: DMMixture,
    counts: Data,
    *,
    rng: Seed = None,
    method: Literal["evolution", "runs"] = "evolution",
    population: int = POPULATION,
    generations: int | None = None,
    threads: int = 1,
) -> Equalities:
    """The equalities among each component's alphas that lower BIC most, memberships held fixed.

    Parameters
    ----------
    mixture : DMMixture
        The fit to `counts`.
    counts : DataFrame or array of shape (n_samples, n_taxa)
        Read counts.
    rng : int or Generator, optional
        The source of randomness.
    method : {"evolution", "runs"}, default "evolution"
        The evolutionary search, or dynamic programming, which is exact among runs of the sorted
        alphas.
    population : int, default 20
        Partitions that survive each generation of the search.
    generations : int, optional
        The most generations. By default the search ends when fitness stops rising.
    threads : int, default 1
        Cores to use. They do not change the result.

    Returns
    -------
    Equalities
        Its `blocks` are, for each component, lists of about equally abundant taxa. Its `model` is
        the mixture in which they are equal.

    Examples
    --------
    >>> truth = DMMixture([1.0], [[8, 8, 2, 2, 2]])
    >>> counts = truth.sample(500, rng=1)
    >>> find_equalities(DMMixture.fit(counts, k=1), counts, rng=0).blocks
    [[[0, 1], [2, 3, 4]]]
    """
    if method not in ("evolution", "runs"):
        raise CotaxaError(f"There is no method {method!r}. Use 'evolution' or 'runs'.")
    if population < 1 or (generations is not None and generations < 1):
        raise CotaxaError("population and generations must be 1 or more.")
    cells, seed = Cells.of(as_counts(counts, mixture.taxa)[0]), root_seed(rng)
    memberships, _ = normalise(log_joint(cells, MixtureParameters(mixture.weights, mixture.alpha)))

    def partition(g: int) -> tuple[list[list[int]], float, float, list[float]]:
        gains = BlockGains(cells, mixture.alpha[g], memberships[g])
        runs = gains.best_runs()
        found, history = runs, list[float]()
        if method == "evolution":
            found, history = evolve(gains, population, generations, rng_for(seed, g))
        columns = [sorted(gains.order[list(block.ranks)]) for block in reversed(found)]
        gain, yardstick = (sum(block.gain for block in each) for each in (found, runs))
        return columns, gain, yardstick, history

    tasks = [partial(partition, g) for g in range(mixture.k)]
    results = run_tasks(tasks, "Finding equal alphas", threads=threads)
    partitions, gains, yardsticks, histories = map(list, zip(*results, strict=True))
    alpha = mixture.alpha.copy()
    for row, blocks in zip(alpha, partitions, strict=True):
        for block in blocks:
            row[block] = row[block].mean()
    return Equalities(
        [[[mixture.taxa[j] for j in block] for block in blocks] for blocks in partitions],
        DMMixture(mixture.weights, alpha, mixture.taxa, mixture.depths),
        gains,
        yardsticks,
        histories,
    )
