"""Diversity and composition by each term of a study's design."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from cotaxa.analyses.arguments import as_dataset
from cotaxa.analyses.community import MOST_SAMPLES, Settings
from cotaxa.analyses.community.composition import composition
from cotaxa.analyses.community.depth import MEASURES, common_depth, diversity, rarefy, reads_of
from cotaxa.analyses.community.distances import gower, principal_coordinates
from cotaxa.analyses.community.permanova import explained, p_values
from cotaxa.analyses.community.result import Community
from cotaxa.analyses.monte_carlo import LEVEL
from cotaxa.analyses.multiple_testing import q_values
from cotaxa.analyses.regression import regress
from cotaxa.arrays import IntArray
from cotaxa.errors import CotaxaError
from cotaxa.seeds import Seed, rng_for, root_seed
from cotaxa.study.dataset import Dataset
from cotaxa.study.design import Column, Design, Subject
from cotaxa.study.subjects import thin
from cotaxa.study.terms import NothingTestedError, Terms, complete_rows
from cotaxa.tables.table import Table
from cotaxa.tables.transforms import refuse_transformed

TEST_COLUMNS = ["term", "r2", "p", "dispersion_p", "freedom", "units", "least_p"]
TEST_COLUMNS += ["verdict", "spread_differs"]
DIVERSITY_COLUMNS = ["measure", "term", "difference", "ci_low", "ci_high", "p", "q", "selected"]


def community(
    counts: Table | pd.DataFrame | ArrayLike,
    covariates: Design | pd.DataFrame | Column | None = None,
    subject: Subject = None,
    rng: Seed = None,
    *,
    group: Column | None = None,
    time: Column | None = None,
    formula: str | None = None,
    reference: Mapping[str, object] | None = None,
    metadata: pd.DataFrame | None = None,
    distance: str = "bray-curtis",
    permutations: int = 999,
) -> Community:
    """Compare diversity and composition by each term of a design.

    Parameters
    ----------
    counts : Table, DataFrame or array of shape (n_samples, n_taxa)
        Counts or proportions, with their rare taxa.
    covariates : DataFrame or Design, optional
        Numbers or categories, matched to `counts` by index. Each is adjusted for the others.
    subject : Series or DataFrame, optional
        Whose sample each is, or a column for each level of grouping, such as cage and mouse.
    rng : int or Generator, optional
        The source of randomness.
    group, time, formula, reference, metadata : optional
        As in `effects`.
    distance : {"bray-curtis", "jaccard", "aitchison"}, default "bray-curtis"
        Between samples.
    permutations : int, default 999
        Rearrangements behind each p-value of `tests`.

    Returns
    -------
    Community
        With `diversity`, `diversity_tests`, `ordination` and `tests`.

    Notes
    -----
    Everything that is tested is measured at a common depth, and whole independent units are
    rearranged. R² is that of the table as given. docs/methods/community.md has the method.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> abundance = rng.lognormal(4, 0.7, (40, 20))
    >>> abundance[20:, :3] *= 4
    >>> whole = community(rng.poisson(abundance), group=["a"] * 20 + ["b"] * 20, rng=0)
    >>> whole.tests[["term", "p"]]
        term      p
    0  group  0.001
    """
    settings = Settings(distance=distance, permutations=permutations)  # type: ignore[arg-type]
    dataset = as_dataset(
        counts,
        covariates=covariates,
        subject=subject,
        group=group,
        time=time,
        formula=formula,
        reference=reference,
        metadata=metadata,
    )
    refuse_transformed(dataset.table.matrix)
    return estimate_community(dataset, settings, root_seed(rng))


def estimate_community(
    dataset: Dataset, settings: Settings, seed: int, unfiltered: Table | None = None
) -> Community:
    """`unfiltered` has the same samples with all their taxa, and is for the diversity."""
    table, design = dataset.table, dataset.design
    reads = reads_of(table)
    totals = reads.sum(axis=1)
    if np.count_nonzero(totals) < 2:
        raise CotaxaError("Comparing communities needs at least 2 samples with reads.")
    every = reads if unfiltered is None else reads_of(unfiltered)
    depth, distance_depth = (common_depth(each.sum(axis=1), design) for each in (every, reads))
    measures = diversity(every, depth, rng_for(seed, "diversity"))
    measures = pd.DataFrame(measures, design.samples, MEASURES)

    rng = rng_for(seed, "community")
    rows = np.flatnonzero(totals > 0)
    rows = rows[thin(design.units[rows], MOST_SAMPLES, rng)]
    deep = rows[totals[rows] >= distance_depth]
    untested, tests = "", pd.DataFrame(columns=TEST_COLUMNS)
    differences = pd.DataFrame(columns=DIVERSITY_COLUMNS)
    try:
        as_given = reads if settings.distance == "aitchison" else table.matrix
        sizes = _explained(as_given, design, rows, settings)
        deep_and_known = deep[complete_rows(design)[deep]]
        terms = Terms.of(own := design.take(deep_and_known))
        differences = _differences(design, measures)
    except NothingTestedError as error:
        untested, terms = str(error) * bool(design.columns.shape[1]), None
    matrix = gower(rarefy(reads[deep], distance_depth, rng), settings.distance)
    places, shares = principal_coordinates(matrix)
    if terms is not None:
        if deep_and_known.size < deep.size:
            known = np.isin(deep, deep_and_known)
            matrix = matrix[np.ix_(known, known)]
        found = p_values(matrix, terms, own, settings.permutations, rng)
        tests = _judged(sizes.join(found)).reset_index(names="term")[TEST_COLUMNS]

    axes = [f"axis_{number}" for number in range(1, len(shares) + 1)]
    ordination = np.full((len(totals), len(axes)), np.nan)
    ordination[deep] = places
    return Community(
        measures,
        differences,
        pd.DataFrame(ordination, design.samples, axes),
        tests,
        composition(table, design),
        pd.Series(shares, axes),
        depth,
        distance_depth,
        table.kind == "counts",
        untested,
        design,
        settings,
    )


def _judged(tests: pd.DataFrame) -> pd.DataFrame:
    """A term is untested if no rearrangement of its units could give a p-value at the level."""
    is_testable = tests["least_p"] <= LEVEL
    verdict = np.select([~is_testable, tests["p"] <= LEVEL], ["untested", "differs"], "not shown")
    return tests.assign(verdict=verdict, spread_differs=tests["dispersion_p"] <= LEVEL)


def _explained(
    values: sparse.csr_array, design: Design, rows: IntArray, settings: Settings
) -> pd.DataFrame:
    rows = rows[complete_rows(design)[rows]]
    terms = Terms.of(design.take(rows))
    return explained(gower(values[rows].toarray().astype(np.float64), settings.distance), terms)


def _differences(design: Design, measures: pd.DataFrame) -> pd.DataFrame:
    """A measure that is the same in all samples, as richness in a dense table, has no test."""
    varying = measures.loc[:, measures.std() > 1e-6 * measures.mean()]
    if varying.empty:
        return pd.DataFrame(columns=DIVERSITY_COLUMNS)
    rows = regress(design, varying).rename(columns={"response": "measure"})
    q = q_values(rows["p"].to_numpy(np.float64))
    return rows.assign(q=q, selected=q <= LEVEL)[DIVERSITY_COLUMNS]
