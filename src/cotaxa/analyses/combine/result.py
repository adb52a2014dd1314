"""What `combine` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import pandas as pd

from cotaxa.analyses.combine import ANALYSIS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Combined:
    """Taxa and terms are named as in the first study that has them."""

    table: pd.DataFrame
    """As `Effects.table`, with the number of `studies`, their `heterogeneity` (I², from 0 to 1),
    and a `verdict`: it "holds", is carried by "one study", is in "conflict", is "unsettled" though
    several found it, or is empty."""
    edges: pd.DataFrame
    """The same for each pair of taxa, as `Network.edges`."""
    by_study: pd.DataFrame
    """Each `study`'s own change behind a row of `table`, turned to that row's reference."""
    unmatched: pd.DataFrame
    """Each `study`'s taxa and terms that no other has: their `kind`, `id`, `label`, and the number
    of its `findings` that therefore could not be checked."""
    studies: tuple[str, ...]
    checks: tuple[str, ...]
    fdr: float

    def plot(self) -> "Figure":
        """Draw a forest plot for each leading taxon.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import cotaxa, numpy as np
        >>> tables = np.random.default_rng(0).poisson(50, (2, 20, 6))
        >>> found = {n: cotaxa.effects(t, group=["a", "b"] * 10) for n, t in zip("xy", tables)}
        >>> len(cotaxa.combine(found).plot().axes)
        6
        """
        return cast("Figure", ANALYSIS.module("figures").plot(self))

    def __repr__(self) -> str:
        changes, edges = (int(each["selected"].sum()) for each in (self.table, self.edges))
        return f"Combined({changes} changes and {edges} edges hold in {len(self.studies)} studies)"
