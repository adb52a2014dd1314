"""Random effects over studies. docs/methods/combine.md derives it."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from cotaxa.analyses.multiple_testing import p_values, sign_q_values
from cotaxa.arrays import Array

_MARGIN = -ndtri(0.025)


def pool(rows: pd.DataFrame, fdr: float) -> pd.DataFrame:
    """A row for each `item` that at least two studies have tested, by that item.

    `rows` has each `study`'s standardised `estimate` with its normal `error`, the `size` that is
    shown, whether that is a `bound`, and whether the study `selected` it.
    """
    rows = rows[rows.duplicated("item", keep=False)]
    (places, items), (columns, names) = pd.factorize(rows["item"]), pd.factorize(rows["study"])

    def wide(values: pd.Series) -> Array:
        cells = np.zeros((len(items), max(len(names), 1)))
        cells[places, columns] = values
        return cells

    estimates, precisions = wide(rows["estimate"]), wide(rows["error"] ** -2.0)
    between, heterogeneity = _between_studies(estimates, precisions)
    weights = precisions / (1 + precisions * between[:, None])
    total = weights.sum(axis=1)
    mean, error = np.vecdot(weights, estimates) / total, total**-0.5

    # The others must show the same sign without the study that adds most to it.
    scores = precisions * estimates
    rest = scores.sum(axis=1, keepdims=True) - scores
    rest /= np.sqrt(precisions.sum(axis=1, keepdims=True) - precisions)
    others_p = ndtr(-(rest * np.sign(mean)[:, None]).min(axis=1))
    q = np.maximum(sign_q_values(mean / error), others_p)

    z, found = estimates * np.sqrt(precisions), wide(rows["selected"]) > 0
    studies = np.count_nonzero(precisions, axis=1)
    clear = -ndtri(0.025 / (studies - 1))
    is_opposed = (found & (z > 0)).any(axis=1) & (z.min(axis=1) < -clear)
    is_opposed |= (found & (z < 0)).any(axis=1) & (z.max(axis=1) > clear)
    cases = {"holds": q <= fdr, "conflict": is_opposed, "one study": found.sum(axis=1) == 1}
    verdict = np.select([*cases.values(), found.any(axis=1)], [*cases, "unsettled"], "")

    # Sizes and estimates have the same sign in each study, so their ratio converts the mean.
    scale = np.vecdot(weights, wide(rows["size"].abs())) / np.vecdot(weights, np.abs(estimates))
    cells = {
        "size": mean * scale,
        "ci_low": (mean - _MARGIN * error) * scale,
        "ci_high": (mean + _MARGIN * error) * scale,
        "p": p_values(mean / error),
        "q": q,
        "selected": q <= fdr,
        "bound": wide(rows["bound"]).any(axis=1),
        "studies": studies,
        "heterogeneity": heterogeneity,
        "verdict": verdict,
        "agreeing": (z * mean[:, None] > 0).sum(axis=1),
        "found_by": found.sum(axis=1),
        "others_p": others_p,
        "standardised": mean,
        "standardised_error": error,
    }
    return pd.DataFrame(cells, items).sort_values(["q", "p"], kind="stable")


def _between_studies(estimates: Array, precisions: Array) -> tuple[Array, Array]:
    """DerSimonian and Laird's variance between studies, and the share I² that it is of all."""
    total = precisions.sum(axis=1)
    mean = np.vecdot(precisions, estimates) / total
    scatter = np.vecdot(precisions, (estimates - mean[:, None]) ** 2)
    excess = np.maximum(scatter - (np.count_nonzero(precisions, axis=1) - 1), 0)
    between = excess / (total - np.vecdot(precisions, precisions) / total)
    return between, excess / np.maximum(scatter, 1)
