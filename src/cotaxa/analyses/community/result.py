"""What `community` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, cast

import pandas as pd

from cotaxa.analyses.community import ANALYSIS, Settings
from cotaxa.study.design import Design

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Community:
    """Diversity and composition, and how they differ with each term of the design."""

    diversity: pd.DataFrame
    """By sample: `richness`, `shannon` and `inverse_simpson` among `depth` reads. A sample with
    far fewer reads than the others has none."""
    diversity_tests: pd.DataFrame
    """For each `measure` and `term`: the `difference` with `ci_low` and `ci_high` (95%), `p`, `q`
    over all rows, and whether it is `selected` at 0.05."""
    ordination: pd.DataFrame
    """By sample: the first principal coordinates, at a common depth."""
    tests: pd.DataFrame
    """For each `term`: `r2`, the `p` of PERMANOVA with its `verdict` ("differs", "not shown" or
    "untested"), and the `dispersion_p` of unequal spread with `spread_differs`."""
    composition: pd.DataFrame
    """The `mean_share` of the largest clades in each group."""
    axis_shares: pd.Series
    """Of the total sum of squares, for each axis of the ordination."""
    depth: int
    distance_depth: int
    """The reads of each sample behind the ordination and the p-values of `tests`."""
    has_counts: bool
    """If not, depths are those that the smallest proportions imply."""
    untested: str
    """Why no term has a test, if there is a design."""
    design: Design
    settings: Settings

    def plot(
        self, kind: Literal["ordination", "composition", "diversity", "course"] = "ordination"
    ) -> "Figure":
        """Draw one of the report's figures.

        Parameters
        ----------
        kind : {"ordination", "composition", "diversity", "course"}, default "ordination"
            The course is that of diversity, and needs a time.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import cotaxa, numpy as np
        >>> counts = np.random.default_rng(0).poisson(50, (20, 6))
        >>> len(cotaxa.community(counts, group=["a", "b"] * 10, rng=0).plot("diversity").axes)
        3
        """
        return cast("Figure", ANALYSIS.module("figures").plot(self, kind))

    def __repr__(self) -> str:
        tests = self.tests[["term", "r2", "p", "dispersion_p"]].round(3).to_string(index=False)
        head = f"Community({len(self.diversity)} samples, {self.settings.distance})"
        return f"{head}\n{tests}" if len(self.tests) else head
