"""What `network` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from cotaxa.analyses.network.nodes import EdgeList, node_table
from cotaxa.analyses.network.power import Power

EDGE_COLUMNS = (
    "taxon_a",
    "taxon_b",
    "partial_correlation",
    "ci_low",
    "ci_high",
    "q",
    "selected",
    "marginal_correlation",
    "stability",
    "p",
    "explained_by",
    "unclassified",
    "estimate",
    "standard_error",
    "z",
)
LAGGED_COLUMNS = ("source", "target", "coefficient", "ci_low", "ci_high", "q", "selected", "p", "z")
DYNAMICS_COLUMNS = ("taxon", "persistence", "between_share", "trend_share")


@dataclass(frozen=True)
class TimeSeries:
    """The networks in time, and each taxon's own course."""

    column: str
    unit: str
    """Of `lag` and of all times, in the singular. Empty if the column does not tell."""
    lag: float
    """The median time from a subject's visit to its next. NaN if none has two."""
    subjects: int
    samples: int
    visits: int
    """Samples that a subject gave at one time make one visit."""
    crowded: bool
    """Whether one series has so many samples at each time that it may hold several subjects."""
    gaps: tuple[float, float]
    """The tenth and the ninetieth percentile of the times between visits."""
    lagged: pd.DataFrame
    """For each `source` and `target`, the `coefficient`: how many standard deviations higher the
    target is one `lag` later, if the source is one higher now than is usual for that subject."""
    dynamics: pd.DataFrame
    """For each `taxon`: its `persistence`, which is its latent autocorrelation over one `lag`
    within subjects, the `between_share` of its variance about the trend that lies between
    subjects, and the `trend_share` of all its variance that the shared trend explains."""
    trajectories: pd.DataFrame
    """For each `taxon`, `series` and stretch of time: the median `time`, the number of `samples`,
    and the `mean`, `low` quartile, `median` and `high` quartile of the relative abundance."""
    networks: Mapping[str, "Network"] = field(default_factory=dict)
    """Those `within` and `between` subjects, as far as the samples give them."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Why `within`, `between` or `lagged` was not estimated."""


@dataclass(frozen=True)
class Network:
    """The test of every pair of taxa, and what these samples could not have shown."""

    edges: pd.DataFrame
    """One row for each pair, the strongest evidence first.

    `partial_correlation`, with its 95% interval `ci_low` to `ci_high`, is the association that
    the other taxa do not explain, and `marginal_correlation` the whole of it. `selected` says
    whether `q` is within the false discovery rate. `stability` is the share of random halves of
    the subjects that find the same sign at p < 0.05. `explained_by` is empty, or names the
    gradient or covariate behind a pair that goes together without an edge. `unclassified`
    says whether either taxon is a bin of reads that could not be named. `estimate` is the partial
    correlation of the scores, before the correction for noise, and `z` its ratio to its
    `standard_error`.
    """
    about_taxa: pd.DataFrame
    """By taxon: `lineage`, mean relative `abundance`, `prevalence` and `unclassified`."""
    graphs: tuple[EdgeList, ...] = field(repr=False)
    """The selected edges, then the graph of each half."""
    gradients: pd.DataFrame
    """Samples by hidden gradients, each with mean 0 and variance 1. There may be none."""
    loadings: pd.DataFrame
    """Taxa by hidden gradients: the correlations of their scores with each."""
    fdr: float
    power: Power
    set_aside: pd.DataFrame
    """The taxa left out: `taxon`, `reason`, and the number of samples it is `present_in`."""
    notes: tuple[str, ...] = ()
    """How many samples were left out, and how each covariate was used."""
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Those samples: `sample_id`, and what each `lacks`."""
    agreements: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The metadata `column`s that each `structure` (a gradient, or the gradients together) agrees
    with: the `agreement` from 0 to 1, its `p` and `q`, and the `best`."""
    confounders: pd.DataFrame = field(default_factory=pd.DataFrame)
    """What is confounded with the group: its `name`, its `kind` (a column or a gradient), their
    `overlap` from 0 to 1, and whether the design leaves them `separable`."""
    groups: Mapping[str, "Network"] = field(default_factory=dict)
    """A network for each group that has enough samples, the largest first."""
    skipped_groups: Mapping[str, str] = field(default_factory=dict)
    """Why each of the other groups has none."""
    comparisons: pd.DataFrame | None = None
    """For each pair of groups: `p` and `q` of the test that their networks are the same, the
    `candidates` for an edge that count most in it, and the `smallest_detectable` difference."""
    differences: pd.DataFrame | None = None
    """For each pair of taxa and of groups, the `difference` with its own `q` and `selected`."""
    time: TimeSeries | None = None
    """With times: the lag, the trajectories, and all behind the next four properties."""

    @property
    def within(self) -> pd.DataFrame | None:
        """As `edges`, for changes within subjects that earlier visits did not predict."""
        return self._in_time("within")

    @property
    def between(self) -> pd.DataFrame | None:
        """As `edges`, for the subjects' lasting levels. Without enough subjects it has no rows."""
        return self._in_time("between")

    @property
    def lagged(self) -> pd.DataFrame | None:
        """For each `source` and `target`, how well the one predicts the other's next visit."""
        return None if self.time is None else self.time.lagged

    @property
    def dynamics(self) -> pd.DataFrame | None:
        """Each taxon's `persistence`, and its shares of variance between subjects and in trend."""
        return None if self.time is None else self.time.dynamics

    def _in_time(self, level: str) -> pd.DataFrame | None:
        if self.time is None:
            return None
        return self.time.networks[level].edges if level in self.time.networks else self.edges[:0]

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """One row for each `taxon`: its `degree`, `module` (0 without an edge), whether it is a
        `hub`, the stability of both in the halves, whether that makes a `stable_module` or a
        `stable_hub`, and the columns of `about_taxa`."""
        return node_table(self.taxa, self.graphs).join(self.about_taxa, on="taxon")

    @property
    def taxa(self) -> pd.Index:
        return self.loadings.index

    @property
    def selected(self) -> pd.DataFrame:
        return self.edges[self.edges["selected"]]

    @property
    def samples(self) -> int:
        return self.power.samples

    @property
    def subjects(self) -> int:
        return self.power.subjects

    @property
    def effective_samples(self) -> float:
        """The independent samples that would tell as much about the median pair of taxa."""
        return self.power.effective_samples
