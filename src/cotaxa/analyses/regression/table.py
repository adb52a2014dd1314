"""Every contrast of a design in a few responses, as a table."""

import numpy as np
import pandas as pd

from cotaxa.analyses.regression.fit import Regression
from cotaxa.analyses.regression.levels import levels_of
from cotaxa.study.design import Design
from cotaxa.study.terms import Terms, complete_rows

COLUMNS = ["response", "term", "difference", "ci_low", "ci_high", "p", "standard_error", "freedom"]
COLUMNS += ["is_pairwise"]


def regress(design: Design, responses: pd.DataFrame) -> pd.DataFrame:
    """Estimate every contrast of a design, with the terms and units that `effects` uses.

    Parameters
    ----------
    design : Design
    responses : DataFrame of shape (n_samples, n_responses)
        In the design's order. A sample that lacks any of them, or a column's value, is left out.

    Returns
    -------
    DataFrame
        `response`, `term`, `difference`, `ci_low` and `ci_high` (95%), `p`, `standard_error`, its
        degrees of `freedom`, and whether the term `is_pairwise`: between two levels of which
        neither is the reference. A contrast that cannot be tested has no rows.

    Examples
    --------
    >>> responses = pd.DataFrame({"shannon": [1.0, 2, 3, 5, 6, 7]})
    >>> design = Design.parse(responses, group=list("aaabbb"))
    >>> regress(design, responses)[["term", "difference", "p", "freedom"]].round(3)
           term  difference      p  freedom
    0  group[b]         4.0  0.008      4.0
    """
    rows = complete_rows(design) & responses.notna().all(axis="columns").to_numpy()
    design, values = design.take(rows), responses.to_numpy(np.float64)[rows]
    terms, levels = Terms.of(design), levels_of(design)
    additive, full = (Regression(each, levels, values) for each in (terms.additive, terms.matrix))
    frames = []
    for contrast in terms.contrasts():
        regression = additive if contrast.is_main else full
        if contrast.is_bend or regression.obstacle(contrast.weights):
            continue
        found = regression.estimate(contrast.weights)
        ends = found.values - found.margin, found.values + found.margin
        numbers = found.values, *ends, found.p, np.sqrt(found.variance), found.freedom
        cells = responses.columns, contrast.name(), *numbers, contrast.is_pairwise
        frames.append(pd.DataFrame(dict(zip(COLUMNS, cells, strict=True))))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=COLUMNS)
