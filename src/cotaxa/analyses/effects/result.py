"""What `effects` returns."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, cast

import numpy as np
import pandas as pd

from cotaxa.analyses.effects import ANALYSIS
from cotaxa.errors import some
from cotaxa.study.dataset import Dataset
from cotaxa.study.terms import Contrast

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GROUP_COLUMNS = ["taxon", "covariate", "level", "samples", "prevalence", "mean_share"]
GROUP_COLUMNS += ["median_share", "label"]


@dataclass(frozen=True, repr=False, eq=False)
class Effects:
    """How each taxon changes with each term. Within a term, the strongest evidence comes first."""

    table: pd.DataFrame
    """`taxon`, `term`, `log2_fold_change` with `ci_low` and `ci_high` (95%), `p`, `q`, `selected`,
    whether the change is only a `bound`, and whether it `differs_in` presence or amount.
    docs/outputs.md has all columns. The taxa of `set_aside` have rows without numbers."""
    pairwise: pd.DataFrame
    """The same columns, for every pair of levels of a column that has three or more."""
    overall: pd.DataFrame
    """Each column and interaction as a whole: `taxon`, `term`, `p`, `q` and `selected`."""
    visits: pd.DataFrame
    """The groups at each `time`, and in their change from the first, as `measure` says."""
    comparisons: pd.DataFrame
    """Each term of `table` and each further pair: its `meaning` in words, the column or interaction
    that it is `part_of`, and how many taxa `rose` and `fell`."""
    question: str
    """The term of `overall` that the design asks about first."""
    untested: pd.DataFrame
    """Each `term` that has no test, the `reason`, and whether it `is_main` effect of one column."""
    set_aside: pd.DataFrame
    """The taxa that have no test: `taxon`, `reason`, and the samples that it is `present_in`."""
    left_out: pd.DataFrame
    """The samples that were not used: `sample_id`, and what it `lacks`."""
    fdr: float
    dataset: Dataset = field(repr=False)
    """The samples that were used."""
    contrasts: Mapping[str, Contrast] = field(repr=False)
    """By the `term` of `comparisons`."""
    labels: pd.Series = field(repr=False)
    """By taxon, in the table's order."""

    @property
    def selected(self) -> pd.DataFrame:
        """The rows of `table` that pass the false discovery rate."""
        return self.table[self.table["selected"]].reset_index(drop=True)

    @property
    def terms(self) -> pd.DataFrame:
        """The `comparisons` that are in `table`."""
        return self.comparisons[~self.comparisons["is_pairwise"]].reset_index(drop=True)

    @property
    def samples(self) -> int:
        return len(self.dataset.design.samples)

    @property
    def units(self) -> int:
        """How many independent sets the samples form."""
        return self.dataset.design.n_units

    @property
    def load(self) -> str:
        """The column of total load, if changes are absolute. Otherwise it is empty."""
        load = self.dataset.design.load
        return "" if load is None else str(load.name)

    @property
    def relative_to(self) -> str:
        """What a change is relative to."""
        return f"the total load, {self.load!r}" if self.load else "the typical taxon"

    @cached_property
    def shares(self) -> pd.DataFrame:
        """Samples by taxa: each value over its sample's total."""
        values = self.dataset.table.data.to_numpy(np.float64)
        shares = values / values.sum(axis=1, keepdims=True)
        return pd.DataFrame(shares, self.dataset.design.samples, self.labels.index)

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """For each `taxon` and each `level` of a `covariate`, the number of `samples`, and the
        `prevalence`, `mean_share` and `median_share` in them. Visits count as levels."""
        design, frames = self.dataset.design, []
        columns = design.columns.drop(columns=list(design.found), errors="ignore")
        if design.time is not None and design.time.nunique() <= len(design.time) / 4:
            times = pd.Categorical(design.time)
            columns[design.time.name] = times.rename_categories(lambda t: design.visits.get(t, t))
        for name, column in columns.select_dtypes("category").items():
            for level, shares in self.shares.groupby(column.array, observed=True):
                numbers = (shares > 0).mean(), shares.mean(), shares.median()
                cells = self.labels.index, str(name), level, len(shares), *numbers, self.labels
                frames.append(pd.DataFrame(dict(zip(GROUP_COLUMNS, cells, strict=True))))
        return (
            pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=GROUP_COLUMNS)
        )

    def rows(self, terms: Sequence[str]) -> pd.DataFrame:
        """The tested taxa of these `comparisons`, in their order, whichever table holds them."""
        frames = [each[self.table.columns] for each in (self.table, self.pairwise, self.visits)]
        rows = pd.concat([each[each["term"].isin(terms)] for each in frames if len(each)])
        rows = rows.dropna(subset="p").drop_duplicates(["term", "taxon"])
        return pd.DataFrame({"term": terms}, dtype=rows["term"].dtype).merge(rows)

    def plot(
        self,
        kind: Literal["samples", "course", "forest"] | None = None,
        taxa: Sequence[Hashable] | None = None,
    ) -> "Figure":
        """Draw the leading taxa's data, or the best-supported changes.

        Parameters
        ----------
        kind : {"samples", "course", "forest"}, optional
            Each sample's share by group, its course in time, or changes with their intervals. The
            default is the course if the design has a time, and else the samples.
        taxa : list, optional
            The ids or labels of the taxa whose data to show, in place of the leading ones.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import cotaxa
        >>> counts = np.random.default_rng(0).poisson(50, (20, 6))
        >>> len(cotaxa.effects(counts, group=["a", "b"] * 10).plot(taxa=[0, 1]).axes)
        2
        """
        return cast("Figure", ANALYSIS.module("figures").plot(self, kind, taxa))

    def __repr__(self) -> str:
        return (
            f"Effects({len(self.selected)} changes in {some(self.terms['term'])} at a false "
            f"discovery rate of {self.fdr:g}, measured against {self.relative_to})"
        )

    def _repr_html_(self) -> str:
        return str(ANALYSIS.module("text").notebook_summary(self))
