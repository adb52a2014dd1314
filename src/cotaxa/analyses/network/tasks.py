"""The work of a network, in tasks that any number of workers can share."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pandas as pd
from threadpoolctl import threadpool_limits

from cotaxa.analyses.network import Settings
from cotaxa.analyses.network.fitted import Estimate, Fitted, Split
from cotaxa.analyses.network.samples import Scored, group_sizes, one_group
from cotaxa.analyses.network.time.estimate import TimeEstimate, fit_time
from cotaxa.arrays import Array
from cotaxa.errors import CotaxaError
from cotaxa.latent.dependence.model import Dependence
from cotaxa.latent.observations import Observations
from cotaxa.latent.residuals import Residuals
from cotaxa.seeds import rng_for


class WholeResult(NamedTuple):
    estimate: Estimate
    scored: Scored
    coefficients: Array
    """Of each taxon's regression on the others."""


class GroupResult(NamedTuple):
    name: str
    estimate: Estimate
    residuals: Residuals
    splits: list[Split]
    along_components: Array
    """Those that the group would have if it were fitted alone."""


class Skipped(NamedTuple):
    group: str | None
    """None for the network of all samples."""
    reason: str


TaskResult = WholeResult | Split | GroupResult | TimeEstimate | Skipped


def network_tasks(
    every: Observations, taxa: pd.DataFrame, settings: Settings, seed: int
) -> list[Callable[[], TaskResult]]:
    """The estimate of all samples, the analysis in time, each group, and the splits into halves.

    `taxa` has each taxon's `lineage` and `unclassified` flag. All tasks need the fit of the whole
    table, so that is made here, before any worker starts.
    """
    with threadpool_limits(1):
        scored = Scored.of(every, taxa)
        whole = _fitted(scored, Dependence.fit(scored.residuals, settings.given_gradients))
    numbers = range(settings.splits)

    def of_group(name: str) -> GroupResult | Skipped:
        try:
            own = Scored.of(one_group(every, name, scored.taxa.index), taxa)
        except CotaxaError as error:
            return Skipped(name, str(error))
        shared = whole.dependence.adjustment.among(scored.taxa.index.get_indexer(own.taxa.index))
        fit = _fitted(own, Dependence.of_group(own.residuals, shared))
        draws = (rng_for(seed, "network", name, number) for number in numbers)
        splits = [fit.split(rng, settings.fdr, shared) for rng in draws]
        along = Dependence.fit(own.residuals).along_components
        return GroupResult(name, fit.estimate, own.residuals, splits, along)

    slopes = whole.dependence.regressions.coefficients
    tasks: list[Callable[[], TaskResult]] = [partial(WholeResult, whole.estimate, scored, slopes)]
    if every.design.time is not None:
        tasks.append(partial(fit_time, every, scored, settings, seed))
    tasks += [partial(of_group, name) for name in group_sizes(every.design).index]
    draws = (rng_for(seed, "network", None, number) for number in numbers)
    return tasks + [partial(whole.split, rng, settings.fdr) for rng in draws]


def _fitted(scored: Scored, dependence: Dependence) -> Fitted:
    return Fitted.of(
        dependence, scored.taxa, scored.set_aside, scored.design.units, scored.covariates
    )
