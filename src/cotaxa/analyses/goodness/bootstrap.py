"""A calibrated test of whether a family describes the data."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from cotaxa.analyses.arguments import as_dataset
from cotaxa.analyses.goodness.arguments import observations, require_count, subjects_of
from cotaxa.analyses.goodness.margin_test import margin_bootstrap
from cotaxa.analyses.goodness.replicates import FitTest, bootstrap
from cotaxa.errors import CotaxaError
from cotaxa.families.base import Data, Model
from cotaxa.margins.margin import margin_family
from cotaxa.parallel import run_tasks
from cotaxa.seeds import Seed, rng_for, root_seed
from cotaxa.study.subjects import one_each

LEAST_REPEATS = 19


def goodness_of_fit(
    family: type[Model] | Model | str,
    y: Data,
    repeats: int = 999,
    rng: Seed = None,
    *,
    depths: ArrayLike | None = None,
    pseudocount: float | None = None,
    subject: ArrayLike | None = None,
    stop_early: bool = True,
    threads: int = 1,
) -> FitTest:
    """Test a family by a parametric bootstrap that refits it to every replicate.

    Parameters
    ----------
    family : class, Model or str
        A joint family, such as `cotaxa.MSIG`; a fitted model, whose fitting options are kept; or
        the name of a margin family, such as "beta".
    y : DataFrame or array of shape (n_samples, n_taxa)
        What the family is fitted to. For a margin, one taxon's shares.
    repeats : int, default 999
        The most replicates.
    rng : int or Generator, optional
        The source of randomness.
    depths : Series or array, optional
        Each sample's reads. The family is then taken to describe the true compositions, and every
        replicate is sequenced as the data were.
    pseudocount : float, optional
        The reads that were added to every cell.
    subject : Series, optional
        Whose sample each is. One random sample of each subject is tested.
    stop_early : bool, default True
        Whether replicates stop once the verdict at 5% is settled.
    threads : int, default 1
        Cores to use. They do not change the result.

    Returns
    -------
    FitTest
        Its `statistic`, `pvalue` and `null_distribution`. For a joint family, `aspects` and
        `misfit` say where it fails: in zeros, margins, pairs, richness, diversity or clustering.

    Examples
    --------
    >>> from cotaxa import MSIG, Dirichlet
    >>> y = Dirichlet([0.4, 0.3, 0.5, 0.4]).sample(200, rng=0)
    >>> goodness_of_fit(MSIG, y, rng=0).pvalue
    0.005
    >>> goodness_of_fit("beta", y[:, 0], rng=0).pvalue > 0.05
    True
    """
    require_count(repeats, "repeats", LEAST_REPEATS)
    require_count(threads, "threads", 1)
    seed = root_seed(rng)
    run = partial(run_tasks, description="Refitting replicates", threads=threads)
    if isinstance(family, str):
        margin_family(family)
        column = np.asarray(y, dtype=float)
        if column.shape[1:] not in [(), (1,)] or depths is not None or pseudocount is not None:
            raise CotaxaError(
                "A margin is tested on one taxon's shares, without depths or a pseudocount."
            )
        rows = one_each(subjects_of(y, subject), rng_for(seed, "subjects"))
        return margin_bootstrap(
            family, column.ravel()[rows], seed=seed, repeats=repeats, stop_early=stop_early, run=run
        )
    if not issubclass(family if isinstance(family, type) else type(family), Model):
        raise CotaxaError(
            'Give a family, such as cotaxa.MSIG, or a margin\'s name, such as "beta".'
        )

    shares, measurement, taxa = observations(y, family.support, depths, pseudocount)
    if subject is None:
        as_dataset(shares)  # which warns if the samples look like repeats
    rows = one_each(subjects_of(y, subject), rng_for(seed, "subjects"))
    shares, measurement = shares[rows], measurement.of_rows(rows)
    fit = family.refit if isinstance(family, Model) else family.fit
    prepared = measurement.prepare(shares, family.support, pseudocount or 0.0)
    with threadpool_limits(1):
        fitted = fit(pd.DataFrame(prepared, columns=list(taxa)), rng=rng_for(seed, "fit"))
        return bootstrap(
            fitted, shares, measurement, seed=seed, repeats=repeats, stop_early=stop_early, run=run
        )
