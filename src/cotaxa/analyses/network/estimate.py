"""Networks of direct associations between taxa, at a stated false discovery rate."""

from collections.abc import Mapping
from typing import Literal

import pandas as pd
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from cotaxa.analyses.arguments import as_dataset
from cotaxa.analyses.network import Settings
from cotaxa.analyses.network.across import as_one_table, with_tables
from cotaxa.analyses.network.assembly import assemble
from cotaxa.analyses.network.result import Network
from cotaxa.analyses.network.samples import observe
from cotaxa.analyses.network.tasks import network_tasks
from cotaxa.latent.observations import as_frame
from cotaxa.parallel import run_tasks
from cotaxa.seeds import Seed, root_seed
from cotaxa.study.design import Column, Design, Subject, aligned
from cotaxa.tables.table import Table


def network(
    counts: Table | pd.DataFrame | ArrayLike | Mapping[str, pd.DataFrame | ArrayLike],
    covariates: Design | pd.DataFrame | None = None,
    subject: Subject = None,
    fdr: float = 0.05,
    rng: Seed = None,
    *,
    group: Column | None = None,
    time: Column | None = None,
    metadata: pd.DataFrame | None = None,
    gradients: Literal["auto"] | int = "auto",
    splits: int = 5,
    threads: int = 1,
) -> Network:
    """Test every pair of taxa for an association that the other taxa do not explain.

    Parameters
    ----------
    counts : DataFrame or array of shape (n_samples, n_taxa)
        Counts or proportions. A dict of such tables by name, such as bacteria and fungi, gives one
        network of the samples that all have, in which each table has its own scale.
    covariates : DataFrame, optional
        Numbers or categories to adjust for, matched to `counts` by index. Or a whole `Design`.
    subject : Series or DataFrame, optional
        Marks repeated samples, with a column for each level, such as cage and mouse.
    fdr : float, default 0.05
        The false discovery rate of `selected`.
    rng : int or Generator, optional
        Draws only the halves behind the stabilities.
    group : Series, optional
        Adds a network for each group, and their comparisons and differences.
    time : Series, optional
        Numbers, dates or labels such as "week 3". Adds the networks `within` and `between`
        subjects and the `lagged` one. Without `subject`, the table is one series.
    metadata : DataFrame, optional
        Any columns, matched to `counts` by index. They name the gradients, and are searched for
        subjects and batches that were not declared.
    gradients : "auto" or int, default "auto"
        How many hidden gradients, such as batches or habitats, to adjust for. By default each of
        the leading components is adjusted for as far as it stands out.
    splits : int, default 5
        How often the subjects are split into halves.
    threads : int, default 1
        Workers. They change no result.

    Returns
    -------
    Network
        Its `edges` has a row for each pair of taxa, and its `nodes` one for each taxon.

    Notes
    -----
    The model is a Gaussian copula on latent abundances. Each sample's scale is unknown, and a zero
    is an abundance too low for that sample's depth. Each taxon is regressed on all the others and
    on their leading components. A coefficient is drawn from a narrow normal or from a wide one,
    and is tested against the narrow one. If the taxa have lineages, relatives have a prior of their
    own. `docs/methods/networks.md` derives the test.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(1)
    >>> logs = rng.normal(size=(200, 10))
    >>> logs[:, 1] += logs[:, 0]
    >>> found = network(rng.poisson(5 * np.exp(logs)), rng=0)
    >>> found.selected[["taxon_a", "taxon_b", "stability"]].to_numpy().tolist()
    [[0.0, 1.0, 1.0]]
    """
    settings = Settings(fdr=fdr, gradients=gradients, splits=splits)
    given, tables = as_one_table(counts.data if isinstance(counts, Table) else counts)
    frame = as_frame(given)
    dataset = as_dataset(
        counts if isinstance(counts, Table) else given,
        covariates=covariates,
        subject=subject,
        group=group,
        time=time,
        metadata=metadata,
    )
    if metadata is not None:
        metadata = aligned(metadata, frame.index, isinstance(given, pd.DataFrame), "metadata")
    elif isinstance(counts, Table):
        metadata = counts.metadata
    every, notes = observe(frame, dataset.design, tables)
    taxa = dataset.table.taxa.set_axis(frame.columns)
    tasks = network_tasks(every, taxa, settings, root_seed(rng))
    results = run_tasks(tasks, "Network", threads=threads)
    with threadpool_limits(1):
        return with_tables(assemble(every, notes, results, fdr, metadata), tables)
