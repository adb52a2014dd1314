"""Values that are no longer reads or their shares, told by the traces that reads leave.

Reads come in steps of one, down to zero, and their shares add up to a whole. A transform hides
these from the models, which then take a difference in depth for a difference in the community.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from cotaxa.arrays import Array
from cotaxa.errors import CotaxaError

_SAMPLES_TO_JUDGE = 300
_MISSING_ZEROS = 10
"""Expected in one taxon. By chance none is seen once in 20,000 times."""
_TOLERANCE = 0.05
"""Of one read. It allows for values written with two or three decimals."""


def are_counts(values: Array | sparse.csr_array) -> bool:
    """Whether samples-by-taxa `values` are whole, and not shares that were rounded to be so.

    >>> percent = np.array([[33, 33, 33], [50, 25, 25], [17, 17, 67]])
    >>> are_counts(percent), are_counts(percent + 9)
    (False, True)
    """
    cells = values.data if isinstance(values, sparse.csr_array) else values
    if cells.dtype.kind == "f" and not np.array_equal(cells, np.rint(cells)):
        return False
    samples = _samples(values)
    return len(samples) < 3 or not (_skip_steps(samples) or _fill_a_whole(samples, values.shape[1]))


def refuse_transformed(values: Array | sparse.csr_array) -> None:
    """Refuse samples-by-taxa `values` with a pseudocount, or on the scale of a log or a root."""
    samples, taxa = _samples(values), int(np.count_nonzero(values.sum(axis=0)))
    if len(samples) >= 3 and (cause := _curved_scale(samples) or _raised_floor(samples, taxa)):
        raise CotaxaError(
            f"The values {cause}. A difference in depth would then pass for a difference between "
            "communities. Give the counts or proportions as they were before, with their zeros."
        )


def _samples(values: Array | sparse.csr_array) -> list[Array]:
    """The values above zero in each of some samples from all over the table."""
    rows = sparse.csr_array(values[:: values.shape[0] // _SAMPLES_TO_JUDGE + 1])
    cells, ends = rows.data.astype(float), rows.indptr.tolist()
    return [cells[start:end] for start, end in pairwise(ends) if end > start]


def _skip_steps(samples: list[Array]) -> bool:
    """Whether values tie but never differ by one. Among reads both are about as common."""
    skips = 0
    for sample in (each for each in samples if each.min() != 1):  # a 1 is a step up from 0
        gaps = np.diff(np.sort(sample), prepend=0)
        skips += int(min((gaps == 0).sum(), (gaps > 0).sum()) >= 5 and not (gaps == 1).any())
    return skips >= max(3, len(samples) / 20)


def _fill_a_whole(samples: list[Array], taxa: int) -> bool:
    """Whether totals miss a power of ten as rounding does. Rarefied ones hit it, or fall short."""
    totals, present, least = np.array([(each.sum(), each.size, each.min()) for each in samples]).T
    whole = 10 ** np.rint(np.log10(totals.max()))
    excess = totals - whole
    if whole < 100 or not excess.any() or (excess > present / 2).any():
        return False
    if whole == 100:  # Nobody rarefies to so few reads, and most taxa round to nothing.
        return bool(np.quantile(excess, 0.1) > -min(taxa, 50))
    if whole >= 1e6 and np.median(least) > 1:  # Nor to so many, and rarefying leaves single reads.
        return bool(np.median(totals) > whole / 2 and totals.max() > 0.98 * whole)
    low, high = np.quantile(excess / present, [0.05, 0.95])
    is_floored = low > -1 and high < -1 / 4
    is_rounded = low > -1 and excess.max() > 0 and np.quantile(excess / present**0.5, 0.75) <= 1
    return bool(is_floored or is_rounded)


def _raised_floor(samples: list[Array], taxa: int) -> str:
    """Whether a table without zeros has its least values so often that zeros must have been there.

    If a taxon has one read in n1 samples and two in n2, it is expected to have none in at least
    n1 (n1 - 1) / 2 (n2 + 1), which is Chao's bound.
    """
    if any(sample.size < taxa for sample in samples):
        return ""
    values = np.array(samples)
    if np.array_equal(reads := values[values >= 1], np.rint(reads)) and reads.size > 1:
        values = np.where(values < 1, 0.5, values)  # Imputed zeros differ from each other.
    for axis in (0, 1):  # Once it is turned to shares, each sample has a floor of its own.
        is_least = values == values.min(axis, keepdims=True)
        is_next = values == np.where(is_least, np.inf, values).min(axis, keepdims=True)
        is_tied = is_least.sum(axis, keepdims=True) > 1
        ones, twos = (is_least & is_tied).sum(axis=0), is_next.sum(axis=0)
        zeros = ones * (ones - 1) / (2 * (twos + 1)) * (ones < len(values))
        if is_tied.mean() > 0.5 and (zeros > _MISSING_ZEROS).sum() > 1:
            return (
                "have no zero, but their least repeats as zeros would: a pseudocount was added, or "
                "zeros were replaced"
            )
    return ""


def _curved_scale(samples: list[Array]) -> str:
    """The transform whose inverse brings back a trace of reads that the values lack."""
    distinct = np.unique(np.concatenate(samples))
    if np.array_equal(distinct, np.rint(distinct)):
        return ""
    # Among few samples, totals can come closer together by chance.
    gain = 2 ** max(1, 20 / len(samples))
    bounds = np.array([_TOLERANCE, _TOLERANCE, np.inf])
    bounds = np.minimum(bounds, _misfits(samples, distinct, np.asarray) / [4, 4, gain] - 1e-3)
    best, found = 1.0, ""
    for cause, inverse in _inverses(distinct[0], distinct[-1]):
        with np.errstate(all="ignore"):
            misfit = np.where(bounds > 0, _misfits(samples, distinct, inverse) / bounds, 1).min()
        if misfit < best:
            best, found = misfit, cause
    return found or (
        "are too alike for abundances, as logarithms are" if _are_flat(samples) else ""
    )


def _are_flat(samples: list[Array]) -> bool:
    """Where some of many taxa go unseen, abundances span orders of magnitude. Logarithms do not."""
    present, top, middle, totals = np.array(
        [(each.size, each.max(), np.median(each), each.sum()) for each in samples]
    ).T
    is_sparse = np.median(present) >= 10 and present.min() < 0.8 * present.max()
    is_small = np.median(top) > 2 and top.max() < 40 and np.ptp(totals) > 0.1 * totals.max()
    return bool(is_sparse and is_small and np.median(top / middle) < 4)


def _inverses(least: float, most: float) -> Iterator[tuple[str, Callable[[Array], Array]]]:
    # The last is the base in which the least value is the log1p of one read.
    for log_base in (1, np.log(2), np.log(10), np.log(2) / least):
        for added in (1, 0) if most * log_base < 40 else ():
            yield "are logarithms", partial(lambda b, c, x: np.exp(b * x) - c, log_base, added)
    for power, name in ((2, "square roots, as from the Hellinger transform"), (4, "fourth roots")):
        yield f"are {name}", partial(lambda p, x: x**p, power)
    for right_angle in (np.pi / 2, np.pi):
        if most <= 1.001 * right_angle:
            inverse = partial(lambda a, x: np.sin(x * np.pi / 2 / a) ** 2, right_angle)
            yield "are square roots, or their arcsines", inverse


def _misfits(samples: list[Array], distinct: Array, inverse: Callable[[Array], Array]) -> Array:
    """How far the inverse is from counts, from scaled counts, and from shares of one whole."""
    steps = np.diff(inverse(distinct[:7]))
    rows, zero = [inverse(sample) for sample in samples], inverse(np.zeros(1))
    least = [each for row in rows if (each := np.unique(row)[:3]).size == 3]
    multiples = [np.abs(each / each[0] - [1, 2, 3]).max() for each in least]
    return np.array(
        [
            np.abs(steps - np.rint(steps).clip(1, 3)).mean() if steps.size == 6 else np.inf,
            np.quantile(multiples, 0.25) if len(multiples) >= 10 else np.inf,
            np.ptp(np.quantile(np.log([(row - zero).sum() for row in rows]), [0.1, 0.9])),
        ]
    )
