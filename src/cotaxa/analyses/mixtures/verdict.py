"""What the search for community types concludes."""

from typing import Literal, NamedTuple

import numpy as np

from cotaxa.analyses.mixtures.selection import favourites
from cotaxa.analyses.mixtures.separation import FEWEST_SUBJECTS
from cotaxa.analyses.mixtures.types import CommunityTypes
from cotaxa.analyses.monte_carlo import LEVEL

FEW_UNITS = 40
FEW_TAXA = 10


class Verdict(NamedTuple):
    """The row of `separation.tsv`."""

    k: int
    distinct: bool
    p_value: float
    statistic: float
    samples_tested: int
    verdict: Literal["distinct", "continuum", "one type", "untested"]
    low_power: bool
    """Whether units or taxa are so few that real groups are often missed."""
    rarest_type: float
    """A type in a smaller share of the units has a chance over 5% of not being sampled."""
    criteria_agree: bool
    """Whether every criterion prefers `k`."""
    group_p_value: float
    group_differs: bool


def verdict_of(types: CommunityTypes, *, k_is_set: bool) -> Verdict:
    k, test, units = types.mixture.k, types.separation, types.subjects
    verdict: Literal["distinct", "continuum", "one type", "untested"] = "continuum"
    if types.distinct:
        verdict = "distinct"
    elif np.isnan(test.pvalue) or units < FEWEST_SUBJECTS:
        verdict = "untested"
    elif k == 1:
        verdict = "untested" if k_is_set or len(types.selection) == 1 else "one type"
    group_p = np.nan if types.grouping is None else types.grouping.pvalue
    return Verdict(
        k=k,
        distinct=types.distinct,
        p_value=test.pvalue,
        statistic=test.statistic,
        samples_tested=test.samples,
        verdict=verdict,
        low_power=(test.samples or units) < FEW_UNITS or len(types.mixture.taxa) < FEW_TAXA,
        rarest_type=1 - LEVEL ** (1 / units),
        criteria_agree=set(favourites(types.selection).values()) == {k},
        group_p_value=group_p,
        group_differs=group_p <= LEVEL,
    )
