"""Steps 1 to 4 of the paper's Section 2.2."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from cotaxa.analyses.goodness.arguments import require_count
from cotaxa.analyses.goodness.two_sample import TESTS
from cotaxa.analyses.monte_carlo import LEVEL
from cotaxa.arrays import Array
from cotaxa.errors import CotaxaError, nearest_names
from cotaxa.families.base import Data, Model
from cotaxa.parallel import progress
from cotaxa.seeds import Seed, rng_for, root_seed

BATCHES = 4
FIRST_BATCH = 2**11
MOST_SCORES = 2**17
TOLERANCE = 0.01
"""The standard error that estimating the scores' distribution may add to a rate."""
MOST_AT_ZERO = 0.5
_BLOCK_CELLS = 2**17
_SCORE_BITS = 32
_STREAM = "law"  # part of the seed: another key would change every result
_SPELLINGS = {"ks": ("ks", "kolmogorov"), "mannwhitney": ("mann", "mw"), "chisquared": ("chi",)}


@dataclass(frozen=True)
class RepeatedTest:
    """The outcome of Steps 1-4."""

    rejection_rate: float
    """The share of repeats with p < 0.05. It is not a p-value."""
    standard_error: float
    """The rate's Monte Carlo error."""
    test: str
    repeats: int
    informative: bool
    """False if the cdf is zero at most of the model's own draws, as it is with many parts.

    The scores then tie whatever the data are, and a low rate says nothing for the model.
    """

    @property
    def passes(self) -> bool:
        """The verdict of Step 4: fewer than 5% of the repeats reject."""
        return self.rejection_rate < LEVEL


def repeated_test(
    model: Model, y: Data, repeats: int = 5000, test: str = "ks", rng: Seed = None
) -> RepeatedTest:
    """How often a two-sample test tells the model's cdf at `y` from its cdf at as many draws.

    This is the paper's Steps 1-4. For a calibrated verdict, use `goodness_of_fit`.

    Parameters
    ----------
    model : Model
        A fitted model.
    y : DataFrame or array of shape (n_samples, n_taxa)
        Shares that sum to 1 in each row, or read counts for a family of counts.
    repeats : int, default 5000
        N of the paper.
    test : {"ks", "mannwhitney", "chisquared"}, default "ks"
        The two-sample test.
    rng : int or Generator, optional
        The source of randomness.

    Returns
    -------
    RepeatedTest
        Its `rejection_rate`, which is not a p-value, and that rate's `standard_error`.

    Notes
    -----
    The draws' scores all have one distribution, so it is simulated once, and each repeat picks from
    it.

    Examples
    --------
    >>> from cotaxa import Dirichlet
    >>> y = Dirichlet([1.0, 1.0]).sample(200, rng=0)
    >>> repeated_test(Dirichlet([5.0, 1.0]), y, rng=0).rejection_rate
    1.0
    """
    return repeated_tests(model, y, repeats, [test], root_seed(rng))[0]


def repeated_tests(
    model: Model, y: Data, repeats: int, tests: list[str], seed: int, most_scores: int = MOST_SCORES
) -> list[RepeatedTest]:
    """`repeated_test` for several tests, which share the simulated distribution of the scores.

    It is refined until it adds at most `TOLERANCE` to each rate's error, or has
    `most_scores` values.
    """
    require_count(repeats, "repeats", 1)
    if not isinstance(model, Model):
        raise CotaxaError("Steps 1-4 test a fitted model. Give one, such as MSIG.fit(y).")
    names = [_test_named(test) for test in tests]
    observed = _sorted(model.cdf(y))
    rng = rng_for(seed, _STREAM)
    batches = [model.cdf_scores(FIRST_BATCH, rng)]
    informative = bool((batches[0] == 0).mean() <= MOST_AT_ZERO)
    batches += [model.cdf_scores(FIRST_BATCH, rng) for _ in range(BATCHES - 1) if informative]
    while True:
        reference = _sorted(np.concatenate(batches))
        rates = _rates(observed, reference, names, repeats, rng_for(seed, "repeats"))
        # An error of one standard deviation of a sample's scores moves a rate by one probit.
        slopes = np.exp(-(ndtri(rates) ** 2) / 2) / np.sqrt(2 * np.pi)
        errors = slopes * np.sqrt(observed.size * _relative_variance(batches, reference))
        wanted = min(1.2 * reference.size * (errors.max() / TOLERANCE) ** 2, most_scores)
        if errors.max() <= TOLERANCE or wanted - reference.size < FIRST_BATCH or not informative:
            break
        size = max(FIRST_BATCH, int(wanted - reference.size) // BATCHES)
        batches += [model.cdf_scores(size, rng) for _ in range(BATCHES)]
    errors = np.sqrt(errors**2 + rates * (1 - rates) / repeats)
    return [
        RepeatedTest(float(rate), float(error), name, repeats, informative)
        for rate, error, name in zip(rates, errors, names, strict=True)
    ]


def _test_named(test: str) -> str:
    letters = "".join(filter(str.isalpha, str(test).lower()))
    for name, starts in _SPELLINGS.items():
        if letters.startswith(starts):
            return name
    raise CotaxaError(f"There is no test {test!r}. Use one of {nearest_names(test, TESTS)}.")


def _sorted(scores: Array) -> Array:
    """Sorted, and rounded so that an atom stays one value however it was computed."""
    fractions, exponents = np.frexp(np.sort(scores))
    rounded: Array = np.ldexp(np.rint(fractions * 2**_SCORE_BITS), exponents - _SCORE_BITS)
    return rounded


def _rates(
    observed: Array, reference: Array, tests: list[str], repeats: int, rng: np.random.Generator
) -> Array:
    rejects = [TESTS[test](observed, reference) for test in tests]
    block = max(1, _BLOCK_CELLS // observed.size)
    counts = np.zeros(len(tests))
    for start in progress(range(0, repeats, block), "Steps 1-4"):
        shape = min(block, repeats - start), observed.size
        places = rng.integers(reference.size, size=shape, dtype=np.int32)
        places.sort(axis=1)
        counts += [reject(places).sum() for reject in rejects]
    return counts / repeats


def _relative_variance(batches: list[Array], reference: Array) -> float:
    """The variance of the reference cdf over p (1 - p): 1 / size, or less if quasi-random."""
    if len(batches) == 1:
        return 1 / reference.size
    cuts = reference[np.linspace(0, reference.size, 21, dtype=int)[1:-1]]
    sizes = np.array([len(batch) for batch in batches])[:, None]
    below = np.array([np.searchsorted(_sorted(batch), cuts, "right") for batch in batches]) / sizes
    pooled = (below * sizes).sum(axis=0) / reference.size
    between = (sizes * (below - pooled) ** 2).sum() / (len(batches) - 1)
    ratio = between / max((pooled * (1 - pooled)).sum(), 1e-12)
    # The ratio is too noisy to tell independent draws from slightly better ones.
    return float((1 if ratio > 0.2 else ratio) / reference.size)
